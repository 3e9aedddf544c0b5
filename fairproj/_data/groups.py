"""Rows that belong together, such as the visits of one person."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fairproj._data.frames import as_frame, has_missing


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
            "Every row is in one of groups, so none can be held out from another. Label the rows "
            "by person or family, or leave groups out."
        )
    return codes


def renumber(groups: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Return codes from 0 with none unused. With no groups, each row is its own."""
    return np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]


def totals(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Sum the rows of each group."""
    return csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ values
