"""Intervals from reweighted rows. The rows of one group are reweighted together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairproj._data.weights import renumber

Row = dict[str, Any]

LEAST_FOR_AN_INTERVAL = 10  # rows or groups; fewer say little of their own spread


@dataclass(frozen=True)
class Resampler:
    n_draws: int
    confidence: float
    rng: np.random.Generator

    def draw(
        self, statistic: Callable[[np.ndarray], Any], weights: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray | None:
        """Return draws of a statistic of the rows' weights, or None if the rows are too few.

        They are Rubin's Bayesian bootstrap, which never leaves a small group empty.
        """
        units = renumber(groups, len(weights))
        if (count := units.max() + 1) < LEAST_FOR_AN_INTERVAL:
            return None
        factors = (self.rng.standard_exponential(count)[units] for _ in range(self.n_draws))
        return np.array([np.ravel(statistic(weights * factor)) for factor in factors])

    def bootstrap(
        self, statistic: Callable[[np.ndarray], Any], weights: np.ndarray, groups: np.ndarray | None
    ) -> list[Row]:
        """Return each value of a statistic of the rows' weights, with its interval."""
        return self.intervals(np.ravel(statistic(weights)), self.draw(statistic, weights, groups))

    def intervals(self, estimates: np.ndarray, draws: np.ndarray | None) -> list[Row]:
        if draws is None:
            return [{"estimate": estimate} for estimate in estimates]
        lows, highs = np.quantile(draws, [self.tail, 1 - self.tail], axis=0)
        return [
            {"estimate": estimate, "low": min(low, estimate), "high": max(high, estimate)}
            for estimate, low, high in zip(estimates, lows, highs, strict=True)
        ]

    def distance_interval(self, estimate: float, added: np.ndarray, hidden: np.ndarray) -> Row:
        """Return the interval of a figure from 0 to 1 that measures how far apart groups are.

        Noise only widens a distance of zero, so percentiles would never reach the truth there.
        The draws are of the most that noise can have `added`, and of what it can have `hidden`.
        """
        return {
            "low": max(estimate - self.chance(added), 0),
            "high": min(estimate + max(np.quantile(hidden, 1 - self.tail), 0), 1),
        }

    @property
    def tail(self) -> float:
        return (1 - self.confidence) / 2

    def chance(self, null: np.ndarray) -> float:
        """Return the value that a fair model stays under, at the level of the intervals."""
        return float(np.quantile(null, self.confidence))
