"""Rows that are equal, and so many that a rule must take them or leave them together."""

from __future__ import annotations

import numpy as np

from fairproj._data.weights import renumber


def row_keys(values: np.ndarray) -> np.ndarray:
    """Return a number that equal rows share."""
    # In single precision, since a product need not give the same bits for the same row twice.
    return (values @ np.cos(np.arange(values.shape[1]) + 1)).astype(np.float32)


def tied_blocks(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return the number of each row's block, or -1 if few others equal it.

    Splitting a block of m rows errs by up to m / n in a share, and fitting to it by far less.
    So a block counts once it holds a share's standard error of the rows, which is 1 / 2√n.
    """
    blocks, units = renumber(row_keys(values), len(values)), renumber(groups, len(values))
    sizes = np.bincount(np.unique(blocks * len(units) + units) // len(units))
    return np.where(sizes[blocks] >= max(np.sqrt(units.max() + 1) / 2, 2), blocks, -1)
