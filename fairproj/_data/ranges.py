"""Numbers that lie far from the rest: in training rows, and in new ones."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fairproj._data.containers import has_index
from fairproj._data.frames import preview
from fairproj.exceptions import FairnessWarning

_MARGIN = 0.5  # of the training range's width
_THIN_MARGIN = 4.0  # the same, where a single row makes that range
_TAIL = 0.01  # the share of rows, at each end, that is left out of a column's core
# A stray lies this many widths of the core beyond it, if strays make this share of the variance.
_ALONE, _TOGETHER = (3, 1 / 3), (10, 1 / 2)


def learn_fences(numbers: np.ndarray) -> np.ndarray:
    """Return the least and the greatest number to believe, for each column."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    return _fences(low, high, np.minimum((numbers > low).sum(0), (numbers < high).sum(0)))


def learn_sparse_fences(X: csr_array) -> np.ndarray:
    """The same, without making X dense. The columns that are mostly zero share their fences."""
    low, high = (np.ravel(end.toarray()) for end in (X.nanmin(0), X.nanmax(0)))
    counts = np.bincount(X.indices, minlength=X.shape[1])
    # One word's few counts or weights say less of its next than all the words' do.
    if (thin := 2 * counts < X.shape[0]).any():
        low[thin], high[thin], counts[thin] = low[thin].min(), high[thin].max(), counts[thin].sum()
    return _fences(low, high, counts)


def core_fences(values: np.ndarray) -> tuple[float, float]:
    """Return the ends beyond which a value is a stray, which no stray itself can move."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    reach = _ALONE[0] * (high - low) or np.inf
    return low - reach, high + reach


def find_far(numbers: np.ndarray, fences: np.ndarray, names: Sequence[Hashable]) -> np.ndarray:
    """Mark the numbers that are beyond their column's fences, and warn of them."""
    far = (numbers < fences[0]) | (numbers > fences[1])
    if far.any():
        rows, columns = far.nonzero()
        _warn_of_far(rows, columns, names)
    return far


def without_far(X: csr_array, fences: np.ndarray, fill: np.ndarray, names: Sequence) -> csr_array:
    """Return X with its column's `fill` for each number that is beyond the fences."""
    far = np.flatnonzero((X.data < fences[0, X.indices]) | (X.data > fences[1, X.indices]))
    never_zero = np.flatnonzero((fences[0] > 0) | (fences[1] < 0))
    rows, places = np.nonzero(X[:, never_zero].toarray() == 0)
    if not (far.size or rows.size):
        return X
    columns = never_zero[places]
    _warn_of_far(
        np.append(X.indptr.searchsorted(far, "right") - 1, rows),
        np.append(X.indices[far], columns),
        names,
    )
    X = X.copy()
    X.data[far] = fill[X.indices[far]]
    return X + csr_array((fill[columns], (rows, columns)), X.shape)


def warn_of_strays(numbers: np.ndarray, names: Sequence[str], rows: Any) -> None:
    """Warn of training rows that are so far out that a column's scale is theirs alone."""
    found = []
    for position in np.flatnonzero(_may_have_strays(numbers)).tolist():
        if (row := _worst_stray(numbers[:, position])) is not None:
            found.append(f"row {preview([rows[row]])} of {names[position]}")
    if found:
        warnings.warn(
            f"Some values are so far from the rest that they can spoil the fit: "
            f"{'; '.join(found[:5])}{'; ...' * (len(found) > 5)}. Correct or drop those rows if "
            "they are mistakes. If the tail is real, take a logarithm or clip it.",
            FairnessWarning,
            stacklevel=3,
        )


def row_names(data: Any, positions: np.ndarray | None, n_rows: int) -> Any:
    """Return what the user knows the rows by: their index, or else their positions as given."""
    if has_index(data):
        return data.index
    return range(n_rows) if positions is None else positions


def _fences(low: np.ndarray, high: np.ndarray, n_varying: np.ndarray) -> np.ndarray:
    # A range that few rows make, such as a rare count's, says little of the next row.
    margin = (high - low) * np.maximum(_MARGIN, _THIN_MARGIN / np.sqrt(n_varying.clip(1)))
    # Nothing was learned from a constant or an empty column.
    return np.where(high > low, [low - margin, high + margin], [[-np.inf], [np.inf]])


def _warn_of_far(rows: np.ndarray, columns: np.ndarray, names: Sequence[Hashable]) -> None:
    warnings.warn(
        f"Column {preview(names[position] for position in np.unique(columns))} has values far "
        f"outside the range of the training rows, in {len(np.unique(rows))} row(s), first in row "
        f"{rows.min()}. fairproj's own steps read them as missing. Check them for placeholders "
        "and other units; if they are real, fit again with rows like them.",
        FairnessWarning,
        stacklevel=4,
    )


def _may_have_strays(numbers: np.ndarray) -> np.ndarray:
    """Rule out, with no sorting, the columns that have no value four deviations out."""
    known = ~np.isnan(numbers)
    counts = known.sum(0).clip(1)
    squares = np.where(known, numbers - numbers.sum(0, where=known) / counts, 0) ** 2
    return squares.max(0) > 16 * squares.sum(0) / counts


def _worst_stray(column: np.ndarray) -> int | None:
    ordered = np.sort(column[~np.isnan(column)])
    tail = int(np.ceil(_TAIL * len(ordered)))
    low, high = ordered[tail], ordered[-1 - tail]
    if low == high:  # a rare flag or count
        return None
    beyond = np.nan_to_num(np.maximum(low - column, column - high) / (high - low))
    squares = np.nan_to_num(column - ordered.mean()) ** 2
    worst, shares = beyond.argmax(), squares / squares.sum()
    is_alone = beyond[worst] > _ALONE[0] and shares[worst] > _ALONE[1]
    return int(worst) if is_alone or shares[beyond > _TOGETHER[0]].sum() > _TOGETHER[1] else None
