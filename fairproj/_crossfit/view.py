"""The part of X that we can read ourselves, for the default models and the linear view."""

from __future__ import annotations

import warnings
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from fairproj._crossfit.columns import columns_read
from fairproj._data.blocks import by_blocks
from fairproj._data.columns import learn_levels, read_numbers
from fairproj._data.table import Encoding, as_table, parse

_MAX_LINEAR = 2000  # values in a row; the solve's time grows as the cube of this
_MAX_CATEGORIES = 255  # that boosting takes as such


@dataclass(frozen=True)
class View:
    """Some of a table's columns, by position. They may be none at all."""

    columns: list[int]
    encoding: Encoding | None = None
    scale: float = 0.0  # of the linear view; 0 if there is none
    is_whole: bool = False  # whether it has every column that the model reads

    @classmethod
    def learn(cls, X: Any, y: np.ndarray, model: Any) -> Self:
        """With no `model` of the user's, all of X must be a table."""
        if model is None:
            frame = pd.DataFrame(as_table(X))
            used = columns = list(range(frame.shape[1]))
        elif issparse(X) or len(getattr(X, "shape", None) or np.shape(X[:1])) != 2:
            return cls([])
        else:
            frame = pd.DataFrame(as_table(X))
            used = sorted(columns_read(model, frame))
            columns = [position for position in used if _is_readable(frame.iloc[:, position])]
        if not columns:
            return cls([])
        table = frame.iloc[:, columns]
        encoding, scale = Encoding.learn(table), 0.0
        if encoding.width <= _MAX_LINEAR:
            scale = encoding.view_scale(encoding.reader(*parse(table, encoding.levels)), y)
        return cls(columns, encoding, scale, columns == used)

    def save(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Self:
        encoding = saved["encoding"] and Encoding(**saved["encoding"])
        return cls(saved["columns"], encoding, saved["scale"], saved["is_whole"])

    @property
    def categorical(self) -> list[bool]:
        """Which columns of the matrix boosting is to take as categories."""
        levels = self.encoding.levels if self.encoding else []
        sizes = [len(own) for own in levels if own is not None]
        return [False] * (len(levels) - len(sizes)) + [size <= _MAX_CATEGORIES for size in sizes]

    def read(self, X: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers and the levels' codes as a matrix for trees, and the linear view."""
        if self.encoding is None:
            return np.empty((n_rows, 0)), np.empty((n_rows, 0))
        numbers, codes = parse(
            pd.DataFrame(as_table(X)).iloc[:, self.columns], self.encoding.levels
        )
        matrix = np.hstack([numbers, np.where(codes < 0, np.nan, codes)])
        if not self.scale:
            return matrix, matrix[:, :0]
        linear = by_blocks(self.encoding.reader(numbers, codes), n_rows, self.encoding.width)
        linear *= self.scale
        return matrix, linear


def _is_readable(column: pd.Series) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):  # `Encoding.learn` will give them
            if learn_levels(column.name, column) is None:
                read_numbers(column.name, column)
    except (TypeError, ValueError):  # free text, dates, IDs: the user's model knows them better
        return False
    return True
