"""Intervals from reweighted rows, and what chance gives from shuffled ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

Row = dict[str, Any]


@dataclass(frozen=True)
class Resampler:
    n_draws: int
    confidence: float
    rng: np.random.Generator

    def bootstrap(self, statistic: Callable[[np.ndarray], Any], weights: np.ndarray) -> list[Row]:
        """Return each value of a statistic of the rows' weights, with its interval.

        The draws are Rubin's Bayesian bootstrap, which never leaves a small group empty.
        """
        draws = [
            np.ravel(statistic(weights * self.rng.standard_exponential(len(weights))))
            for _ in range(self.n_draws)
        ]
        return self.intervals(np.ravel(statistic(weights)), np.array(draws))

    def intervals(self, estimates: np.ndarray, draws: np.ndarray) -> list[Row]:
        tail = (1 - self.confidence) / 2
        lows, highs = np.quantile(draws, [tail, 1 - tail], axis=0)
        return [
            {"estimate": estimate, "low": min(low, estimate), "high": max(high, estimate)}
            for estimate, low, high in zip(estimates, lows, highs, strict=True)
        ]

    def shuffles(self, strata: np.ndarray) -> Iterator[np.ndarray]:
        """Yield orders of the rows that keep each row within its stratum."""
        groups = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
        for _ in range(self.n_draws):
            order = np.empty(len(strata), dtype=np.intp)
            for rows in groups:
                order[rows] = self.rng.permutation(rows)
            yield order

    def chance(self, null: np.ndarray) -> float:
        """Return the value that a fair model stays under, at the level of the intervals."""
        return float(np.quantile(null, self.confidence))


def p_value(observed: float, null: np.ndarray, *, two_sided: bool = False) -> float:
    """Return the share of the null's draws that are as extreme.

    A normal tail takes over where the draws run out, or no p could pass a correction for many.
    """
    if two_sided:
        observed, null = abs(observed), np.concatenate([null, -null])
    tail = ndtr((null.mean() - observed) / null.std()) if null.std() > 1e-12 else 1.0
    return float(min(max(np.mean(null >= observed - 1e-12), tail) * (1 + two_sided), 1))
