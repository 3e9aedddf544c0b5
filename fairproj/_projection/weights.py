"""Row weights: positive, with a mean of 1 over all rows. None weighs the rows equally."""

from __future__ import annotations

import numpy as np


def or_equal(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    return np.ones(n_rows) if weights is None else weights


def mean(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return each column's mean. The weights may have any scale, as a subset of them has."""
    return values.mean(0) if weights is None else weights @ values / weights.sum()


def effective_size(weights: np.ndarray) -> float:
    """Return how many equal rows would give a mean that is as precise (Kish)."""
    return weights.sum() ** 2 / (weights @ weights)
