"""A table as it comes, turned into standardised numbers and centred indicators."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

from fairproj._data.columns import learn_levels, read_levels, read_numbers

# Gives the chosen rows flat and standardised, which is all that a network ever sees.
Reader = Callable[[slice | np.ndarray], np.ndarray]

_MAX_VALUES = 100_000
_PENALTY = 10.0
_ROWS_A_VALUE = 50  # with more, the penalty hardly matters


@dataclass(frozen=True)
class Encoding:
    """What was learned of a table's columns."""

    levels: list[list[Any] | None]  # for each column; None if it holds numbers
    gaps: np.ndarray  # the numeric columns that get an indicator of being missing
    mean: np.ndarray
    scale: np.ndarray  # zero for a constant column, which then stays silent whatever it holds
    frequencies: np.ndarray  # of those gaps, and then of the levels

    @classmethod
    def learn(cls, X: Any) -> Self:
        frame, remedy = pd.DataFrame(X), "Select or merge some first"
        check_size(frame.shape[1], _MAX_VALUES, "columns", remedy)
        levels = [learn_levels(name, column) for name, column in frame.items()]
        width = sum(len(own or [None]) for own in levels)
        check_size(width, _MAX_VALUES, "numeric columns and levels", remedy)
        numbers, codes = parse(frame, levels)

        missing = np.isnan(numbers)
        gaps = np.flatnonzero(missing.any(0) & ~missing.all(0))
        mean, scale = np.zeros((2, numbers.shape[1]))
        if numbers.size:
            scaler = StandardScaler().fit(np.where(missing.all(0), 0, numbers))
            mean = scaler.mean_
            scale = np.where(np.isclose(scaler.scale_**2, scaler.var_), scaler.scale_, 0)
        sizes = [len(own) for own in levels if own is not None]
        counts = [np.bincount(c, minlength=size) for c, size in zip(codes.T, sizes, strict=True)]
        frequencies = np.concatenate([missing[:, gaps].sum(0), *counts]) / len(frame)
        return cls(levels, gaps, mean, scale, frequencies)

    @property
    def width(self) -> int:
        return len(self.mean) + len(self.frequencies)

    @property
    def spans(self) -> list[slice]:
        """Where each categorical column lies in `frequencies`."""
        sizes = [len(levels) for levels in self.levels if levels is not None]
        ends = len(self.gaps) + np.cumsum(sizes, dtype=int)
        return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]

    def standardise(self, numbers: np.ndarray) -> np.ndarray:
        known = ~np.isnan(numbers) & (self.scale > 0)
        return np.divide(numbers - self.mean, self.scale, np.zeros(numbers.shape), where=known)

    def reader(self, numbers: np.ndarray, codes: np.ndarray) -> Reader:
        """Return a reader of what `parse` gave."""

        def read(rows: slice | np.ndarray) -> np.ndarray:
            indicators = np.zeros((len(numbers[rows]), len(self.frequencies)))
            indicators[:, : len(self.gaps)] = np.isnan(numbers[rows][:, self.gaps])
            for span, positions in zip(self.spans, codes[rows].T, strict=True):
                indicators[np.arange(len(positions)), span.start + positions.clip(0)] = 1
                indicators[positions < 0, span] = self.frequencies[span]
            return np.hstack([self.standardise(numbers[rows]), indicators - self.frequencies])

        return read

    def view_scale(self, read: Reader, y: np.ndarray) -> float:
        """Return the scale at which these columns suit a unit ridge penalty."""
        if np.isfinite(y).all(1).sum() > _ROWS_A_VALUE * self.width:
            return _PENALTY**-0.5
        return ridge_scale(read(slice(None)), y, _PENALTY * np.logspace(0, 5, 11))


def as_table(X: Any) -> Any:
    """Return X as a frame or a two-dimensional array, or refuse its form."""
    if isinstance(X, pd.DataFrame):
        if X.empty:
            raise ValueError(f"X has shape {X.shape}; it needs a row and a feature column.")
        return X
    if issparse(X):
        raise TypeError(
            "Sparse input is not supported. Use X.toarray(), or pass the categories as they "
            "are: a Table encodes them itself."
        )
    if hasattr(X, "columns") and hasattr(X, "to_dict"):  # another library's frame
        return pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
    # Without dtype=object, one string in a list would turn its numbers into text.
    X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
    X = check_array(X, dtype=None, ensure_all_finite=False, allow_nd=True, input_name="X")
    if X.ndim > 2:
        raise ValueError(
            f"X has shape {X.shape}, but a table has two dimensions. "
            "Say what it holds: inputs=Mesh(faces) or inputs=Image()."
        )
    return X


def parse(X: Any, levels: list[list[Any] | None]) -> tuple[np.ndarray, np.ndarray]:
    """Return the numeric columns, and the positions of the other columns' levels."""
    numbers, codes = [], []
    for (name, column), own in zip(pd.DataFrame(X).items(), levels, strict=True):
        if own is None:
            numbers.append(read_numbers(name, column))
        else:
            codes.append(read_levels(column, own))
    shape = (-1, len(X))
    return np.reshape(numbers, shape).T, np.array(codes, dtype=int).reshape(shape).T


def ridge_scale(features: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> float:
    """Return the scale at which a unit penalty is the one that best predicts left-out rows."""
    rows = np.isfinite(y).all(1)
    if not (features.size and y.size):
        return 1.0
    return float(RidgeCV(penalties).fit(features[rows], y[rows]).alpha_ ** -0.5)


def check_size(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise ValueError(f"X has {count:,} {what}, and at most {limit:,} are supported. {remedy}.")
