"""Who is selected: by the model's own `predict`, above a threshold, or in a top share."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Cutoff:
    threshold: float | None
    rate: float | None

    def __post_init__(self) -> None:
        if self.threshold is not None and self.rate is not None:
            raise ValueError("Pass threshold or selection_rate, not both: each sets the cut-off.")
        if not (self.threshold is None or _is_inside(self.threshold, -np.inf, np.inf)):
            raise ValueError(f"threshold must be None or a finite number; got {self.threshold!r}.")
        if not (self.rate is None or _is_inside(self.rate, 0, 1)):
            raise ValueError(
                "selection_rate must be None or a share between 0 and 1, such as 0.1; got "
                f"{self.rate!r}."
            )

    @property
    def is_given(self) -> bool:
        return self.threshold is not None or self.rate is not None

    def lowest_selected(self, scores: np.ndarray, weights: np.ndarray) -> float:
        """Return the score at and above which a row is selected."""
        if self.threshold is not None:
            return float(self.threshold)
        # Rows with the same score are selected together, or their order would decide.
        distinct, places = np.unique(-scores, return_inverse=True)
        shares = np.bincount(places, weights).cumsum() / weights.sum()
        return float(-distinct[np.abs(shares - self.rate).argmin()])


def _is_inside(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low < float(value) < high
