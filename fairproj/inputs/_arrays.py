"""X with an array for each row, however it was put together."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from fairproj._data.containers import plain, unmasked


def stack_rows(X: Any, remedy_for_shapes: str) -> np.ndarray:
    """Return one array of numbers, which is X itself if X was one. Masked values become NaN."""
    if issparse(X):
        raise TypeError("Sparse input is not supported. Use X.toarray().")
    if isinstance(X := plain(X), pd.DataFrame) and X.shape[1] == 1:
        X = X.iloc[:, 0]
    holds_objects = isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype == object
    if holds_objects or isinstance(X, list | tuple | pd.Series):
        X = [unmasked(array) for array in X]
        for row, array in enumerate(X):
            if np.shape(array) != np.shape(X[0]):
                raise ValueError(
                    f"Row {row} of X has shape {np.shape(array)}, but row 0 has {np.shape(X[0])}. "
                    f"{remedy_for_shapes}, and drop the rows that have none."
                )
    try:
        rows = np.asarray(X)
        if rows.dtype.kind not in "biuf":
            rows = np.where(pd.isna(rows), np.nan, rows.astype(object)).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "X must hold numbers only; if it holds paths, read the files first. For a DataFrame "
            "with arrays in one column and other data beside it, use inputs=Combined({name: kind})."
        ) from error
    return rows
