"""How much each row counts, and which rows count as one, such as a person's visits."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from fairproj._data.containers import plain
from fairproj._data.frames import as_frame, check_aligned, has_missing, holds_numbers, preview


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> NDArray[np.float64] | None:
    """Check the weights and return them as a new array; None stays None."""
    if sample_weight is None:
        return None
    given = np.asarray(plain(sample_weight))
    if given.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {given.shape}, but there are {n_rows} rows. Pass one weight "
            f"a row, with shape ({n_rows},)."
        )
    present = pd.Series(given).dropna()
    if not holds_numbers(present):
        raise ValueError(
            f"sample_weight must hold numbers; got {preview(present.unique()[:6])}. Convert it "
            "with pd.to_numeric."
        )
    weights = present.astype(np.float64).reindex(range(n_rows)).to_numpy(copy=True)
    if n_bad := (~np.isfinite(weights)).sum():
        raise ValueError(
            f"sample_weight is NaN or infinite in {n_bad} of {n_rows} rows. Give those rows a "
            "finite weight, or 0 to leave them out."
        )
    if n_negative := (weights < 0).sum():
        raise ValueError(
            f"Negative values in sample_weight: {n_negative} of {n_rows} rows. A weight says how "
            "often a row counts, so use 0 to leave one out."
        )
    if not weights.any():
        raise ValueError(
            "Every weight in sample_weight is zero, so no row counts. Give at least one row a "
            "positive weight."
        )
    return weights


def weighted_rows(
    sample_weight: ArrayLike | None, **named: Any
) -> tuple[NDArray[np.float64] | None, list[Any]]:
    """Return the positive weights, and their rows of each argument that is not None.

    Rows are dropped before anything reads them, so that a weightless row cannot add a class or a
    group, or change an attribute's kind.
    """
    if sample_weight is None:
        return None, list(named.values())
    check_aligned(**named)
    frames = [None if data is None else as_frame(data, name) for name, data in named.items()]
    weights = read_weights(sample_weight, max(len(f) for f in frames if f is not None))
    assert weights is not None
    check_aligned(**named, sample_weight=sample_weight)
    kept = weights > 0
    # Only ratios matter, and this scale keeps sums from overflowing.
    return weights[kept] / weights.max(), [None if f is None else f.iloc[kept] for f in frames]


def read_groups(groups: Any) -> np.ndarray | None:
    """Return a code from 0 for each row's group; None stays None."""
    if groups is None:
        return None
    frame = as_frame(groups, "groups")
    if frame.shape[1] != 1:
        raise ValueError(
            f"groups has {frame.shape[1]} columns. Pass one label a row, such as a person's ID."
        )
    if n_missing := has_missing(frame).sum():
        raise ValueError(
            f"groups is missing in {n_missing} of {len(frame)} rows. Give a row that belongs with "
            "no other a label of its own."
        )
    codes, labels = frame.iloc[:, 0].factorize()
    if len(labels) < 2:
        raise ValueError(
            "Every row is in one of groups: all have the same label, so no group can be held out "
            "for validation. Label the rows by person or family, or leave groups out."
        )
    return codes


def renumber(groups: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Return codes from 0 with none unused. With no groups, each row is its own."""
    return np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]


def totals(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Sum the rows of each group."""
    return csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ values
