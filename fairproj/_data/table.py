"""A table as it comes, turned into standardised numbers and centred indicators."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

from fairproj._data.columns import (
    POOLED,
    check_finite,
    learn_column,
    read_levels,
    read_numbers,
    warn_of_lost_levels,
    warn_of_retyped,
)
from fairproj._data.containers import plain, plain_column
from fairproj._data.pooling import MOST_RARE, pool_levels
from fairproj._data.ranges import find_far, learn_fences, row_names, warn_of_strays, without_far
from fairproj._data.times import read_days

# Gives the chosen rows flat and standardised, which is all that a network ever sees.
Reader = Callable[[slice | np.ndarray], np.ndarray]

_MAX_VALUES = 100_000


@dataclass(frozen=True)
class Encoding:
    """What was learned of a table's columns. A saved model may lack the last two fields."""

    levels: list[list[Any] | None]  # for each column; None if it holds numbers
    gaps: np.ndarray  # the numeric columns that get an indicator of being missing
    mean: np.ndarray
    scale: np.ndarray  # zero for a constant column, which then stays silent whatever it holds
    frequencies: np.ndarray  # of those gaps, and then of the levels
    fences: np.ndarray | None = None  # a number beyond them is read as missing
    units: list[str | None] | None = None  # for each column: "dates", "durations" or None

    @classmethod
    def learn(cls, X: Any, y: np.ndarray) -> tuple[Self, np.ndarray, np.ndarray]:
        """Return the encoding, and what its `parse` gives for these rows."""
        remedy = "Select or merge some first"
        check_size(X.shape[1], _MAX_VALUES, "columns", remedy)
        learned = [(None, None)] * X.shape[1] if _is_numeric(X) else map(learn_column, _columns(X))
        levels, units = map(list, zip(*learned, strict=True))
        numbers, codes = _parse(X, levels, units)

        named = [name for name, own in zip(_names(X), levels, strict=True) if own is not None]
        every = [own for own in levels if own is not None]
        if (kept := pool_levels(named, every, codes, y)) != every:
            pooled = iter(kept)
            levels = [None if own is None else next(pooled) for own in levels]
            numbers, codes = _parse(X, levels, units)
        width = numbers.shape[1] + sum(map(len, kept))
        check_size(width, _MAX_VALUES, "numeric columns and levels", remedy)

        missing = np.isnan(numbers)
        gaps = np.flatnonzero(missing.any(0) & ~missing.all(0))
        mean, scale = np.zeros((2, numbers.shape[1]))
        if numbers.size:
            scaler = StandardScaler().fit(np.where(missing.all(0), 0, numbers))
            mean = scaler.mean_
            scale = np.where(np.isclose(scaler.scale_**2, scaler.var_), scaler.scale_, 0)
        counts = [np.bincount(c, minlength=len(own)) for c, own in zip(codes.T, kept, strict=True)]
        frequencies = np.concatenate([missing[:, gaps].sum(0), *counts]) / len(numbers)
        fences = fences_of(numbers, scale)
        return cls(levels, gaps, mean, scale, frequencies, fences, units), numbers, codes

    @property
    def width(self) -> int:
        return len(self.mean) + len(self.frequencies)

    @cached_property
    def spans(self) -> list[slice]:
        """Where each categorical column lies in `frequencies`."""
        sizes = [len(levels) for levels in self.levels if levels is not None]
        ends = len(self.gaps) + np.cumsum(sizes, dtype=int)
        return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]

    @cached_property
    def numeric(self) -> list[int]:
        """The positions of the columns that are read as numbers."""
        return [position for position, levels in enumerate(self.levels) if levels is None]

    @cached_property
    def categorical(self) -> list[tuple[int, list[Any]]]:
        """The positions of the other columns, and their levels."""
        return [(position, own) for position, own in enumerate(self.levels) if own is not None]

    def warn_of_retyped(self, X: pd.DataFrame, positions: list[int]) -> None:
        """Check the types of X's levels. `positions` are those of the encoded columns in X."""
        for position, levels in self.categorical:
            warn_of_retyped(_column(X, positions[position]), levels)

    def parse(self, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the numbers, the positions of the levels, and which numbers were too far out."""
        numbers, codes = _parse(X, self.levels, self.units)
        for (position, levels), own, span in zip(
            self.categorical, codes.T, self.spans, strict=True
        ):
            if own.min() < 0 or POOLED in levels:
                warn_of_lost_levels(_column(X, position), levels, own, self.frequencies[span])
        if self.fences is None:
            return numbers, codes, np.zeros(numbers.shape, dtype=bool)
        far = find_far(numbers, self.fences, _names(X)[self.numeric])
        return np.where(far, np.nan, numbers) if far.any() else numbers, codes, far

    def standardise(self, numbers: np.ndarray) -> np.ndarray:
        standardised = numbers - self.mean
        standardised /= np.where(self.scale > 0, self.scale, 1)
        standardised[np.isnan(numbers) | (self.scale == 0)] = 0
        return standardised

    def reader(self, numbers: np.ndarray, codes: np.ndarray) -> Reader:
        """Return a reader of what `parse` gave."""
        return lambda rows: self.encode(numbers[rows], codes[rows])

    def sparse_reader(self, X: csr_array, names: np.ndarray) -> Reader:
        """Return a reader that makes only its own rows dense. Every column must be numeric."""
        if self.fences is not None:
            X = without_far(X, self.fences, np.full(X.shape[1], np.nan), names.tolist())
        codes = np.empty((X.shape[0], 0), dtype=int)
        return lambda rows: self.encode(X[rows].toarray(), codes[rows])

    def warn_of_strays(self, X: Any, positions: np.ndarray | None) -> None:
        """Warn of training rows that lie far out. Their `positions` are as the user gave them."""
        numeric = self.numeric
        table = X.iloc[:, numeric] if isinstance(X, pd.DataFrame) else X[:, numeric]
        units = self.units and [self.units[position] for position in numeric]
        numbers = _parse(table, [None] * len(numeric), units)[0]
        names = [f"column {name!r}" for name in _names(X)[numeric].tolist()]
        warn_of_strays(numbers, names, row_names(X, positions, len(numbers)))

    def encode(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        x, first = np.empty((len(numbers), self.width)), len(self.mean)
        x[:, :first] = self.standardise(numbers)
        indicators = x[:, first:]
        indicators[:] = 0 - self.frequencies
        indicators[:, : len(self.gaps)] += np.isnan(numbers[:, self.gaps])
        places = codes.clip(0) + np.array([span.start for span in self.spans], dtype=int)
        np.put_along_axis(indicators, places, (1 - self.frequencies)[places], 1)
        for column in np.flatnonzero((codes < 0).any(0)):  # a new level is the average one
            indicators[codes[:, column] < 0, self.spans[column]] = 0
        return x


def fences_of(numbers: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.where(scale > 0, learn_fences(numbers), [[-np.inf], [np.inf]])


def as_table(X: Any) -> Any:
    """Return X as a pandas frame, a two-dimensional array or sparse rows, or refuse its form."""
    if isinstance(X := plain(X), pd.DataFrame):
        if X.empty:
            raise ValueError(f"X has shape {X.shape}; it needs a row and a feature column.")
        return X
    if issparse(X):
        return _as_sparse_rows(X)
    # Without dtype=object, one string in a list would turn its numbers into text.
    X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
    X = check_array(X, dtype=None, ensure_all_finite=False, allow_nd=True, input_name="X")
    if X.ndim > 2:
        raise ValueError(
            f"X has shape {X.shape}, but a table has two dimensions. "
            "Say what it holds: inputs=Mesh(faces) or inputs=Image()."
        )
    return X


def read_code(code: Any) -> np.ndarray:
    """Return what any transformer gave as numbers, in which rows that differ still do."""
    if issparse(code := plain(code)):
        code = code.toarray()
    elif not isinstance(code, pd.DataFrame):
        code = np.asarray(code, dtype=object if isinstance(code, list | tuple) else None)
        code = code.reshape(len(code), -1)
    encoding, numbers, codes = Encoding.learn(as_table(code), np.empty((len(code), 0)))
    if any(POOLED in levels for levels in encoding.levels if levels):
        raise ValueError(
            f"The code (the transformer's output) has over {MOST_RARE:,} rare levels, which is "
            "more than the models that measure leakage can examine. Leave out any ID, or encode "
            "such columns as numbers."
        )
    # Not scaled, since that would take a slight enough difference for none.
    x = encoding.encode(numbers, codes)
    x[:, : numbers.shape[1]] = np.where(np.isnan(numbers), encoding.mean, numbers)
    return x


def check_size(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise ValueError(f"X has {count:,} {what}, and at most {limit:,} are supported. {remedy}.")


def _as_sparse_rows(X: Any) -> csr_array:
    X = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    X = csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    if (infinite := np.isinf(X.data)).any():
        first = infinite.argmax()
        check_finite(int(X.indices[first]), X[:, [X.indices[first]]].toarray().ravel())
    return X


def _parse(X: Any, levels: list, units: list | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the numeric columns, and the positions of the other columns' levels."""
    n_numeric, units = levels.count(None), units or [None] * len(levels)
    if n_numeric == len(levels) and not any(units) and _is_numeric(X):
        numbers = np.asfortranarray(X, dtype=np.float64)
        for position in np.flatnonzero(np.isinf(numbers).any(0)):
            check_finite(_names(X).tolist()[position], numbers[:, position])
        return numbers, np.empty((len(X), 0), dtype=int)
    numbers = np.empty((len(X), n_numeric), order="F")
    codes = np.empty((len(X), len(levels) - n_numeric), dtype=int, order="F")
    next_numbers, next_codes = iter(numbers.T), iter(codes.T)
    for column, own, unit in zip(_columns(X), levels, units, strict=True):
        if own is not None:
            next(next_codes)[:] = read_levels(column, own)
        elif unit:
            next(next_numbers)[:] = read_days(column.name, column, unit)
        else:
            next(next_numbers)[:] = read_numbers(column)
    return numbers, codes


def _is_numeric(X: Any) -> bool:
    dtypes = set(X.dtypes) if isinstance(X, pd.DataFrame) else {X.dtype}
    return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)


def _names(X: Any) -> pd.Index:
    return X.columns if isinstance(X, pd.DataFrame) else pd.RangeIndex(X.shape[1])


def _column(X: Any, position: int) -> pd.Series:
    return plain_column((X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)).iloc[:, position])


def _columns(X: Any) -> list[pd.Series]:
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    return [plain_column(column) for _, column in frame.items()]
