"""The audit's level of confidence, and the intervals of its figures at that level."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairproj._data.intervals import Noise
from fairproj._data.weights import renumber

Row = dict[str, Any]
Figures = tuple[np.ndarray, np.ndarray]  # estimates, and a column of the rows' influences on each

LEAST_FOR_AN_INTERVAL = 10  # rows or groups; fewer say little of their own spread


@dataclass(frozen=True)
class Inference:
    n_draws: int  # of what chance gives, where that has no closed form
    confidence: float
    rng: np.random.Generator

    @property
    def tail(self) -> float:
        return (1 - self.confidence) / 2

    def intervals(
        self,
        figures: Figures,
        groups: np.ndarray | None,
        span: tuple[float, float] = (-np.inf, np.inf),
    ) -> list[Row]:
        """Return each estimate with its interval, which stays in the `span` of possible values."""
        estimates, influence = figures
        if renumber(groups, len(influence)).max() + 1 < LEAST_FOR_AN_INTERVAL:
            return [{"estimate": estimate} for estimate in estimates]
        reach = Noise.of(influence, groups).reach(self.tail)
        return with_ends(estimates, *np.clip([estimates - reach, estimates + reach], *span))

    def chance(self, null: np.ndarray) -> float:
        """Return the value that a fair model stays under, at the level of the intervals."""
        return float(np.quantile(null, self.confidence))


def with_ends(estimates: Any, lows: Any, highs: Any) -> list[Row]:
    return [
        {"estimate": estimate, "low": min(low, estimate), "high": max(high, estimate)}
        for estimate, low, high in zip(estimates, lows, highs, strict=True)
    ]
