"""Who is selected: by the model's own `predict`, above a threshold, or in a top share."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

import numpy as np

from fairproj._arguments import check_selection_rate


@dataclass(frozen=True)
class Cutoff:
    threshold: float | None
    rate: float | None

    def __post_init__(self) -> None:
        if self.threshold is not None and self.rate is not None:
            raise ValueError("Pass threshold or selection_rate, not both: each sets the cut-off.")
        is_number = isinstance(self.threshold, Real) and not isinstance(self.threshold, bool)
        if not (self.threshold is None or (is_number and np.isfinite(float(self.threshold)))):
            raise ValueError(f"threshold must be None or a finite number; got {self.threshold!r}.")
        check_selection_rate(self.rate)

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
