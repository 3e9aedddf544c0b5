"""Rows of named or unnamed columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array, issparse
from sklearn.tree import DecisionTreeRegressor
from torch import Generator, nn

from fairproj._data.pooling import choose_columns, is_narrow
from fairproj._data.table import Encoding, Reader, as_table, fences_of
from fairproj._data.times import from_days
from fairproj._training.kind import InputKind, Pace, check_widths
from fairproj.nn.dense import DenseDecoder, DenseEncoder

_MAX_STEPS = 48
_MAX_TREE_ROWS = 100_000


class Table(InputKind):
    """An array, a sparse matrix or a frame as it comes: text, categories, dates, gaps, any scale.

    Numbers, dates and durations are standardised. A missing one becomes its column's mean with an
    indicator beside it, and so does one far outside the training range, with a warning. Other
    columns get an indicator a level; a level first seen in ``predict`` counts as the average of
    the known ones, with a warning if a column has several levels and none is known. The number 1
    is read as the level "01", since a CSV file drops the zero. Where there are over 1,000 rare
    levels, most are pooled.

    Parameters
    ----------
    hidden_channels : sequence of int, default=(64, 64)
        Widths of the encoder's hidden layers. The decoder has one, as wide as the first.

    Attributes
    ----------
    levels_ : list
        For each column that is read, its levels, or None if it holds numbers. The level
        ``"<rare>"`` stands for the pooled ones.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairproj.methods import Autoencoder
    >>> X = pd.DataFrame({"age": [31, None, 58, 44], "town": ["Ayr", "Ely", "Ayr", None]})
    >>> Autoencoder(inputs=Table(hidden_channels=(8,)), max_epochs=1).fit(X).inputs_.levels_
    [None, ['Ayr', 'Ely', None]]
    """

    _input_tags: ClassVar = {"sparse": True, "categorical": True}
    _fields = (
        "columns_",
        "levels_",
        "empty_",  # format 1 stores it, and nothing reads it
        "gaps_",
        "mean_",
        "scale_",
        "frequencies_",
        "n_values_",
        "step_columns_",
        "step_thresholds_",
        "view_scale_",  # of formats 1 and 2, for their migration
        "_fences",
        "_units",
        "_chosen",
        "_n_columns",
    )

    _fences: np.ndarray | None = None
    _units: list[str | None] | None = None
    _chosen: np.ndarray | None = None  # the columns that are read, of a wide sparse matrix
    _n_columns = 0

    def __init__(self, *, hidden_channels: Sequence[int] = (64, 64)) -> None:
        self.hidden_channels = hidden_channels

    @property
    def _cross_fits(self) -> bool:
        return True

    def _accept(self, X: Any) -> Any:
        return as_table(X)

    def _learn(self, X: Any, y: np.ndarray, rng: np.random.Generator) -> None:
        self.columns_ = X.columns.tolist() if isinstance(X, pd.DataFrame) else None
        self._n_columns = X.shape[1]
        self._chosen = choose_columns(X, y) if issparse(X) and not is_narrow(X) else None
        encoding, numbers, _ = Encoding.learn(self._dense(X), y)
        self.levels_, self._units, self.gaps_ = encoding.levels, encoding.units, encoding.gaps
        self.mean_, self.scale_, self._fences = encoding.mean, encoding.scale, encoding.fences
        self.frequencies_, self.n_values_ = encoding.frequencies, encoding.width
        self._learn_steps(encoding.standardise(numbers), y, rng)

    def _admit(self, X: Any) -> None:
        self._fences = None
        self._fences = fences_of(self._encoding.parse(self._dense(X))[0], self.scale_)

    def _warn_of_strays(self, X: Any, positions: np.ndarray | None) -> None:
        self._encoding.warn_of_strays(self._dense(X), positions)

    @property
    def _encoding(self) -> Encoding:
        learned = self.levels_, self.gaps_, self.mean_, self.scale_, self.frequencies_
        return Encoding(*learned, self._fences, self._units)

    def _dense(self, X: Any) -> Any:
        """Return the columns that are read, under the names that they have in X."""
        if self._chosen is None:
            return X.toarray(order="F") if issparse(X) else X
        if issparse(X):
            return pd.DataFrame(X[:, self._chosen].toarray("F"), columns=self._chosen, copy=False)
        return pd.DataFrame(X).iloc[:, self._chosen]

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
        encoding = self._encoding
        if not issparse(X) or encoding.spans or any(self._units or []):
            return encoding.reader(*encoding.parse(self._dense(X))[:2])
        if self._chosen is None:
            return encoding.sparse_reader(X, np.arange(X.shape[1]))
        return encoding.sparse_reader(X[:, self._chosen], self._chosen)

    def _split(self, x: np.ndarray) -> list[np.ndarray]:
        """Return each numeric column in its own units, and each other one as its levels' shares."""
        numbers, indicators = np.hsplit(x, [len(self.mean_)])
        numbers = iter((numbers * self.scale_ + self.mean_).T)
        shares = ((indicators + self.frequencies_)[:, span] for span in self._encoding.spans)
        return [next(numbers if levels is None else shares) for levels in self.levels_]

    def _restore(self, x: np.ndarray) -> Any:
        columns: dict[int, Any] = {}
        units = self._units or [None] * len(self.levels_)
        for index, values in enumerate(self._split(x)):
            if (levels := self.levels_[index]) is not None:
                columns[index] = [levels[position] for position in values.argmax(1)]
            else:
                columns[index] = from_days(values, unit) if (unit := units[index]) else values
        frame = pd.DataFrame(columns)
        if self._chosen is not None:
            return csr_array(frame.to_numpy()) @ self._placing
        return frame.to_numpy() if self.columns_ is None else frame.set_axis(self.columns_, axis=1)

    @property
    def _placing(self) -> csr_array:
        """The matrix that puts the chosen columns back in their places."""
        count = len(self.levels_)
        return csr_array((np.ones(count), (range(count), self._chosen)), (count, self._n_columns))

    def _difference(self, x: np.ndarray) -> Any:
        changes = []
        for (first, last), levels in zip(self._split(x), self.levels_, strict=True):
            change = last - first
            if levels is not None:
                # Levels cannot be subtracted: give the second's gain, or the share that moves.
                binary = len(levels) - (None in levels) == 2
                change = change[1] if binary else np.abs(change).sum() / 2
            changes.append(change)
        if self._chosen is not None:
            return np.array(changes) @ self._placing
        return np.array(changes) if self.columns_ is None else pd.Series(changes, self.columns_)

    @property
    def _columns(self) -> list[np.ndarray]:
        start = len(self.mean_)
        numbers = (np.append(k, start + np.flatnonzero(self.gaps_ == k)) for k in range(start))
        levels = (start + np.r_[span] for span in self._encoding.spans)
        return [next(numbers if own is None else levels) for own in self.levels_]

    def _as_saliency(self, slopes: np.ndarray, X: Any) -> Any:
        changes = np.column_stack([slopes[:, own].max(1, initial=0) for own in self._columns])
        if self._chosen is not None:
            return csr_array(changes) @ self._placing
        return changes if self.columns_ is None else pd.DataFrame(changes, columns=self.columns_)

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
