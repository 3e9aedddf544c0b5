"""Rows of named or unnamed columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.tree import DecisionTreeRegressor
from torch import Generator, nn

from fairproj._data.table import Encoding, Reader, as_table, parse
from fairproj.inputs._kind import InputKind, Pace, check_widths
from fairproj.nn.dense import DenseDecoder, DenseEncoder

_MAX_STEPS = 48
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
        "empty_",  # of format 1, and no longer read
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
        return as_table(X)

    def _learn(self, X: Any, y: np.ndarray, rng: np.random.Generator) -> None:
        self.columns_ = X.columns.tolist() if isinstance(X, pd.DataFrame) else None
        encoding = Encoding.learn(X)
        self.levels_, self.gaps_, self.mean_, self.scale_, self.frequencies_ = astuple(encoding)
        self.n_values_ = encoding.width
        numbers, codes = parse(X, self.levels_)
        self._learn_steps(encoding.standardise(numbers), y, rng)
        self.view_scale_ = encoding.view_scale(encoding.reader(numbers, codes), y)

    @property
    def _encoding(self) -> Encoding:
        return Encoding(self.levels_, self.gaps_, self.mean_, self.scale_, self.frequencies_)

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

    def _read(self, X: Any) -> Reader:
        return self._encoding.reader(*parse(X, self.levels_))

    def _split(self, x: np.ndarray) -> list[np.ndarray]:
        """Return each numeric column in its own units, and each other one as its levels' shares."""
        numbers, indicators = np.hsplit(x, [len(self.mean_)])
        numbers = iter((numbers * self.scale_ + self.mean_).T)
        shares = ((indicators + self.frequencies_)[:, span] for span in self._encoding.spans)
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
