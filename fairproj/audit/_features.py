"""X as a matrix of numbers, in which repeated rows can be noticed."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from fairproj._data.containers import plain
from fairproj._data.moments import standardise

_MOST_CELLS = 5_000_000
_LEVELS = ("string", "categorical", "boolean", "datetime64")


def cheap_matrix(X: Any) -> np.ndarray:
    """Return standardised columns, or none if X is large or is not a plain array or table."""
    nothing = np.empty((0, 0))
    if not isinstance(X := plain(X), np.ndarray | pd.DataFrame) or X.size > _MOST_CELLS:
        return nothing
    if X.size == len(X):  # one column, such as a rounded score, repeats by itself
        return nothing
    if isinstance(X, np.ndarray):
        if X.dtype.kind not in "biuf":
            return nothing
        numbers = np.array(X, dtype=np.float64).reshape(len(X), -1)
    else:
        numbers = np.empty(X.shape)
        for place, (_, column) in enumerate(X.items()):
            if column.dtype.kind in "biuf":
                numbers[:, place] = column.to_numpy(np.float64, na_value=np.nan)
            elif pd.api.types.infer_dtype(column) in _LEVELS:
                numbers[:, place] = column.factorize()[0]
            else:
                return nothing
    known = np.isfinite(numbers)
    means = numbers.sum(0, where=known) / known.sum(0).clip(1)
    return standardise(np.where(known, numbers, means))
