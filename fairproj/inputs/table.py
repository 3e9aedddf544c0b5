"""Rows of named or unnamed columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.sparse import issparse
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import check_array
from torch import Generator, nn

from fairproj._data.columns import learn_levels, read_levels, read_numbers
from fairproj.inputs._kind import InputKind, Pace, Reader, check_size, check_widths, ridge_scale
from fairproj.nn.dense import DenseDecoder, DenseEncoder

_PENALTY = 10.0
_MAX_STEPS = 48
_MAX_VALUES = 100_000
_MAX_TREE_ROWS = 100_000


class Table(InputKind):
    """An array or a DataFrame as it comes: strings, categories, booleans, gaps, any scale.

    Numbers are standardised, and a missing one becomes its column's mean with an indicator beside
    it. Other columns get an indicator a level; a level first seen in ``predict`` counts as the
    average of the known ones.

    Parameters
    ----------
    hidden_channels : sequence of int, default=(64, 64)
        Widths of the encoder's hidden layers. The decoder has one, as wide as the first.

    Attributes
    ----------
    levels_ : list
        For each column its levels, or None if it holds numbers.
    """

    _fields = (
        "columns_",
        "levels_",
        "empty_",
        "gaps_",
        "mean_",
        "scale_",
        "frequencies_",
        "n_values_",
        "step_columns_",
        "step_thresholds_",
        "view_scale_",
    )

    def __init__(self, *, hidden_channels: Sequence[int] = (64, 64)) -> None:
        self.hidden_channels = hidden_channels

    @property
    def _cross_fits(self) -> bool:
        return True

    def _accept(self, X: Any) -> Any:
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

    def _learn(self, X: Any, y: np.ndarray, rng: np.random.Generator) -> None:
        frame = pd.DataFrame(X)
        self.columns_ = frame.columns.tolist() if isinstance(X, pd.DataFrame) else None
        remedy = "Select or merge some first"
        check_size(frame.shape[1], _MAX_VALUES, "columns", remedy)
        self.levels_ = [learn_levels(name, column) for name, column in frame.items()]
        width = sum(len(levels or [None]) for levels in self.levels_)
        check_size(width, _MAX_VALUES, "numeric columns and levels", remedy)
        numbers, codes = self._parse(X)

        missing = np.isnan(numbers)
        self.empty_ = missing.all(0)
        self.gaps_ = np.flatnonzero(missing.any(0) & ~self.empty_)
        self.mean_, self.scale_ = np.zeros((2, numbers.shape[1]))
        if numbers.size:
            scaler = StandardScaler().fit(np.where(self.empty_, 0, numbers))
            self.mean_ = scaler.mean_
            # Zero for a constant column, which then stays silent whatever it holds later.
            self.scale_ = np.where(np.isclose(scaler.scale_**2, scaler.var_), scaler.scale_, 0)
        sizes = [len(levels) for levels in self.levels_ if levels is not None]
        counts = [np.bincount(c, minlength=size) for c, size in zip(codes.T, sizes, strict=True)]
        self.frequencies_ = np.concatenate([missing[:, self.gaps_].sum(0), *counts]) / len(frame)
        self.n_values_ = len(self.mean_) + len(self.frequencies_)
        self._learn_steps(self._scale(numbers), y, rng)
        self.view_scale_ = _PENALTY**-0.5
        if 2 * self.n_values_ > np.isfinite(y).all(1).sum():  # wide enough to interpolate
            x = self._read(X)(slice(None))
            self.view_scale_ = ridge_scale(x, y, _PENALTY * np.logspace(0, 5, 11))

    def _learn_steps(self, numbers: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        """Find where y jumps along each numeric column."""
        rows = rng.permutation(np.flatnonzero(np.isfinite(y).all(1)))[:_MAX_TREE_ROWS]
        leaves = min(_MAX_STEPS, len(rows) // (100 * max(numbers.shape[1], 1)))
        thresholds = []
        for column in numbers.T if leaves > 1 and y.shape[1] else []:
            tree = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=10, random_state=0)
            nodes = tree.fit(column[rows, None], y[rows]).tree_
            thresholds.append(np.sort(nodes.threshold[nodes.feature == 0]))
        self.step_columns_ = np.repeat(np.arange(len(thresholds)), list(map(len, thresholds)))
        self.step_thresholds_ = np.concatenate([[], *thresholds])

    def _parse(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the numeric columns, and the positions of the other columns' levels."""
        numbers, codes = [], []
        for (name, column), levels in zip(pd.DataFrame(X).items(), self.levels_, strict=True):
            if levels is None:
                numbers.append(read_numbers(name, column))
            else:
                codes.append(read_levels(column, levels))
        shape = (-1, len(X))
        return np.reshape(numbers, shape).T, np.array(codes, dtype=int).reshape(shape).T

    def _scale(self, numbers: np.ndarray) -> np.ndarray:
        known = ~np.isnan(numbers) & (self.scale_ > 0)
        return np.divide(numbers - self.mean_, self.scale_, np.zeros(numbers.shape), where=known)

    def _level_spans(self) -> list[slice]:
        """Return where each categorical column lies in `frequencies_`."""
        sizes = [len(levels) for levels in self.levels_ if levels is not None]
        ends = len(self.gaps_) + np.cumsum(sizes, dtype=int)
        return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]

    def _read(self, X: Any) -> Reader:
        numbers, codes = self._parse(X)

        def read(rows: slice | np.ndarray) -> np.ndarray:
            indicators = np.zeros((len(numbers[rows]), len(self.frequencies_)))
            indicators[:, : len(self.gaps_)] = np.isnan(numbers[rows][:, self.gaps_])
            for span, positions in zip(self._level_spans(), codes[rows].T, strict=True):
                indicators[np.arange(len(positions)), span.start + positions.clip(0)] = 1
                indicators[positions < 0, span] = self.frequencies_[span]
            return np.hstack([self._scale(numbers[rows]), indicators - self.frequencies_])

        return read

    def _split(self, x: np.ndarray) -> list[np.ndarray]:
        """Return each numeric column in its own units, and each other one as its levels' shares."""
        numbers, indicators = np.hsplit(x, [len(self.mean_)])
        numbers = iter((numbers * self.scale_ + self.mean_).T)
        shares = ((indicators + self.frequencies_)[:, span] for span in self._level_spans())
        return [next(numbers if levels is None else shares) for levels in self.levels_]

    def _restore(self, x: np.ndarray) -> Any:
        frame = pd.DataFrame(
            {
                index: values if levels is None else [levels[i] for i in values.argmax(1)]
                for index, (values, levels) in enumerate(
                    zip(self._split(x), self.levels_, strict=True)
                )
            }
        )
        return frame.to_numpy() if self.columns_ is None else frame.set_axis(self.columns_, axis=1)

    def _difference(self, x: np.ndarray) -> Any:
        changes = []
        for (first, last), levels in zip(self._split(x), self.levels_, strict=True):
            change = last - first
            if levels is not None:
                # Levels cannot be subtracted: give the second's gain, or the share that moves.
                binary = len(levels) - (None in levels) == 2
                change = change[1] if binary else np.abs(change).sum() / 2
            changes.append(change)
        return np.array(changes) if self.columns_ is None else pd.Series(changes, self.columns_)

    def _linear_view(self, x: np.ndarray) -> np.ndarray:
        return x * self.view_scale_

    def _encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        return DenseEncoder(
            [self.n_values_, *check_widths(self.hidden_channels), width],
            torch.tensor(self.step_columns_, dtype=torch.long),
            torch.tensor(self.step_thresholds_, dtype=torch.float32),
            members,
            generator,
        )

    def _decoder(self, width: int, generator: Generator) -> nn.Module:
        hidden = check_widths(self.hidden_channels)[0]
        return DenseDecoder([width, hidden, self.n_values_], generator)

    def _pace(self, n_rows: int) -> Pace:
        return Pace(
            batch_size=int(np.clip(n_rows // 32, 32, 256)),
            learning_rate=5e-3,
            weight_decay=0.05,
            steps=1000,
            patience=150,
        )
