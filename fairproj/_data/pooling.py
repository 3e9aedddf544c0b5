"""Keeping a table narrow: which rare levels, and which columns of a sparse matrix, are read."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fairproj._data.columns import POOLED
from fairproj._data.frames import preview
from fairproj._data.moments import standardise
from fairproj._data.weights import totals
from fairproj.exceptions import FairnessWarning

MOST_RARE = 1000  # levels in a table
_RARE = 0.02  # of the rows
_LEAST_ROWS = 10  # to learn anything of a level or a column
_TELLING = 5.0  # standard errors, so that the choice shows the folds next to nothing of y
_DENSE_CELLS, _DENSE_COLUMNS = 20_000_000, (250, 2000)


def pool_levels(
    names: Sequence[Hashable], levels: list[list[Any]], codes: np.ndarray, y: np.ndarray
) -> list[list[Any]]:
    """Return each column's levels. If too many are rare, one stands for most of those."""
    counts = [np.bincount(c, minlength=len(own)) for c, own in zip(codes.T, levels, strict=True)]
    count, owner = np.concatenate([[], *counts]), np.repeat(range(len(levels)), [*map(len, levels)])
    is_gap = np.array([level is None for own in levels for level in own], dtype=bool)
    rare = (count < _RARE * len(codes)) & ~is_gap
    if rare.sum() <= MOST_RARE:
        return levels
    known, y = _known(y)
    telling = np.array([_tells(column[known], y) for column in codes.T])[owner]
    wanted = np.flatnonzero(rare & (count >= _LEAST_ROWS))
    chosen, left = np.split(wanted[np.lexsort([-count[wanted], ~telling[wanted]])], [MOST_RARE])
    if lost := [names[position] for position in np.unique(owner[left[telling[left]]])]:
        warnings.warn(
            f"Column {preview(lost)} tells of y (it helps to predict it), but X has more levels "
            f"than the {MOST_RARE:,} rare ones that are kept, so some of its levels are read as "
            "one and that information is lost. Merge them by their meaning, or encode the column "
            "first, for instance with TargetEncoder.",
            FairnessWarning,
            stacklevel=2,
        )
    kept = ~rare
    kept[chosen] = True
    return [_pooled(own, kept[owner == position]) for position, own in enumerate(levels)]


def is_narrow(X: csr_array) -> bool:
    """Whether a sparse matrix is small enough to be read as its dense form."""
    return X.shape[1] <= _most_columns(X)


def choose_columns(X: csr_array, y: np.ndarray) -> np.ndarray:
    """Return the columns of a wide sparse matrix that plainly go with y, and then the fullest."""
    count = np.bincount(X.indices, minlength=X.shape[1])
    known, y = _known(y)
    x = X[np.flatnonzero(known)]
    x.data = np.nan_to_num(x.data)
    # Bernstein's bound, since a few rows of a rare class reach any z-score by chance.
    sums, squares = np.abs(x.T @ y).T, np.bincount(x.indices, x.data**2, X.shape[1])
    largest = np.abs(y).max(0, initial=0)[:, None] * np.ravel(abs(x).max(0).toarray())
    telling = (sums**2 > _TELLING**2 * (squares + largest * sums / 3)).any(0)
    chosen, left = np.split(np.lexsort([-count, ~telling]), [_most_columns(X)])
    if (count[left] >= _LEAST_ROWS).any():
        warnings.warn(
            f"X is sparse, and only {len(chosen):,} of its {X.shape[1]:,} columns are read, "
            "because the network needs dense input. They are those most clearly associated with "
            "y, and then those with the most non-zero values. To use them all, reduce X with "
            "TruncatedSVD first, or fit a FairClassifier or a FairRegressor.",
            FairnessWarning,
            stacklevel=2,
        )
    return np.sort(chosen)


def _most_columns(X: csr_array) -> int:
    return int(np.clip(_DENSE_CELLS // X.shape[0], *_DENSE_COLUMNS))


def _known(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = np.isfinite(y).all(1)
    return known, standardise(y[known])


def _tells(codes: np.ndarray, y: np.ndarray) -> bool:
    """Whether the levels' means of y differ by more than chance would make them."""
    _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    explained = (totals(y, codes) ** 2 / counts[:, None]).sum(0)
    return bool((explained > len(counts) + _TELLING * np.sqrt(2 * len(counts))).any())


def _pooled(levels: list[Any], kept: np.ndarray) -> list[Any]:
    if kept.all():
        return levels
    own = [level for level, keep in zip(levels, kept, strict=True) if keep]
    return (
        [level for level in own if level not in (None, POOLED)] + [POOLED] + [None] * (None in own)
    )
