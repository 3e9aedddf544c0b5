"""The part of X that we can read ourselves, for the default models and the linear view."""

from __future__ import annotations

import warnings
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from fairproj._crossfit.columns import columns_read
from fairproj._data.columns import POOLED, learn_column, read_numbers
from fairproj._data.containers import by_position, plain_column, with_numbers
from fairproj._data.frames import count_rows
from fairproj._data.labels import Labels
from fairproj._data.pooling import MOST_RARE, is_narrow
from fairproj._data.ranges import find_far, learn_sparse_fences, without_far
from fairproj._data.table import Encoding, as_table
from fairproj._learners import Sample

_MAX_LINEAR = 2000  # values in a row; the solve's time grows as the cube of this
_MAX_CATEGORIES = 255  # that boosting takes as such


@dataclass(frozen=True)
class Screened(Sample):
    """Rows whose X has had far values replaced."""

    as_given: Any = None


@dataclass(frozen=True)
class View:
    """Some of a table's columns, by position. They may be none at all."""

    columns: list[int]
    encoding: Encoding | None = None
    scale: float = 0.0  # of the linear view: 1, or 0 if there is none. Format 2 stores others
    is_whole: bool = False  # whether it has every column that the model reads
    fills: np.ndarray | None = None  # the numeric columns' means; whole where their values are
    sparse: np.ndarray | None = None  # the two fences and the mean, of an X that stays sparse

    @classmethod
    def learn(cls, X: Any, labels: Labels, model: Any) -> Self:
        """With no `model` of the user's, all of X must be a table."""
        if model is not None and len(getattr(X, "shape", None) or np.shape(X[:1])) != 2:
            return cls([])
        if issparse(table := as_table(X)) and not (model is None and is_narrow(table)):
            sums = np.bincount(table.indices, np.nan_to_num(table.data), table.shape[1])
            return cls([], sparse=np.vstack([learn_sparse_fences(table), sums / table.shape[0]]))
        frame = _as_frame(table)
        used = columns = list(range(frame.shape[1]))
        if model is not None:
            used = sorted(columns_read(model, frame))
            columns = [position for position in used if _is_readable(frame.iloc[:, position])]
        if not columns:
            return cls([])
        encoding, numbers, _ = Encoding.learn(frame.iloc[:, columns], labels.y)
        encoding.warn_of_strays(frame.iloc[:, columns], labels.kept)
        scale = float(encoding.width <= _MAX_LINEAR)
        is_pooled = any(POOLED in levels for levels in encoding.levels if levels)
        fills = np.where((numbers % 1 > 0).any(0), encoding.mean, encoding.mean.round())
        return cls(columns, encoding, scale, columns == used and not is_pooled, fills)

    def save(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Self:
        encoding: Any = saved["encoding"] and Encoding(**saved["encoding"])
        return cls(**saved | {"encoding": encoding})

    @property
    def categorical(self) -> list[bool]:
        """Which columns of the matrix boosting is to take as categories."""
        levels = self.encoding.levels if self.encoding else []
        sizes = [len(own) for own in levels if own is not None]
        return [False] * (len(levels) - len(sizes)) + [size <= _MAX_CATEGORIES for size in sizes]

    def read(self, X: Any, *, for_model: bool) -> Sample:
        """Return rows that read as a matrix for trees: their numbers, and their levels' codes.

        What a solve adds to a model must not follow a number that is far out, so that is read as
        missing. A user's models may take no gaps, so `for_model` puts the column's mean in X.
        """
        n_rows, given = count_rows("X", X), X
        if self.sparse is not None:
            rows = as_table(X if issparse(X) else csr_array(as_table(X)))
            screened = without_far(rows, self.sparse[:2], self.sparse[2], range(rows.shape[1]))
            X = X if screened is rows else type(X)(screened) if issparse(X) else screened
        if (encoding := self.encoding) is None:
            return self._sample(X, given, np.empty((n_rows, 0)))
        frame = _as_frame(as_table(X))
        is_all = len(self.columns) == frame.shape[1]
        numbers, codes, far = encoding.parse(frame if is_all else frame.iloc[:, self.columns])
        if for_model:
            encoding.warn_of_retyped(frame, self.columns)
        if for_model and self.fills is not None and far.any():
            places = np.take(self.columns, encoding.numeric)
            X = with_numbers(
                X.toarray() if issparse(X) else X,
                {int(places[k]): (far[:, k], self.fills[k]) for k in np.flatnonzero(far.any(0))},
            )
        return self._sample(X, given, np.hstack([numbers, np.where(codes < 0, np.nan, codes)]))

    def warn_of_far(self, X: Any) -> None:
        """Give `read`'s warning of far values, without the time that reading all of X takes."""
        if self.encoding and self.encoding.categorical:
            self.encoding.warn_of_retyped(_as_frame(as_table(X)), self.columns)
        if self.sparse is not None:
            self.read(X, for_model=False)
        elif (encoding := self.encoding) and encoding.numeric and encoding.fences is not None:
            frame = _as_frame(as_table(X)).iloc[:, np.take(self.columns, encoding.numeric)]
            is_number = [dtype.kind in "iuf" for dtype in frame.dtypes]
            numbers = frame.loc[:, is_number].to_numpy(np.float64, na_value=np.nan)
            find_far(numbers, encoding.fences[:, is_number], frame.columns[is_number].tolist())

    @property
    def width(self) -> int:
        """Of the linear view."""
        return self.encoding.width if self.encoding and self.scale else 0

    def _sample(self, X: Any, given: Any, matrix: np.ndarray) -> Sample:
        parts = X, matrix.__getitem__, len(matrix), self.width or matrix.shape[1], self._linear
        if X is given:
            return Sample(*parts, in_memory=True)
        return Screened(*parts, in_memory=True, as_given=given)

    def _linear(self, matrix: np.ndarray) -> np.ndarray:
        if not (self.encoding and self.scale):
            return matrix[:, :0]
        numbers, codes = np.hsplit(matrix, [len(self.encoding.numeric)])
        return self.encoding.encode(numbers, np.nan_to_num(codes, nan=-1).astype(int)) * self.scale


def _as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    values = table.toarray() if issparse(table) else table
    return pd.DataFrame(values, by_position(len(values)), copy=False)


def _is_readable(column: pd.Series) -> bool:
    """Whether it holds numbers or a few levels. The user's model knows the rest better."""
    try:
        with warnings.catch_warnings(action="ignore"):  # `Encoding.learn` will give them
            levels, unit = learn_column(column := plain_column(column))
            if levels is None and unit is None:
                read_numbers(column)
    except (TypeError, ValueError):
        return False
    if levels is None:
        return unit is None
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    return len(levels) <= (MOST_RARE if is_declared else np.clip(len(column) / 2, 50, MOST_RARE))
