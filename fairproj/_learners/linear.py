"""The linear view of X, and ridge regressions that are judged on held-out groups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fairproj._data.folds import deal
from fairproj._data.labels import Labels
from fairproj._data.moments import effective_size, mean
from fairproj._learners import HeldOut, Learner, Sample, TrainingData

TABLE_PENALTY = 10.0  # the least for standardised columns: a prior that is worth ten rows

_STEPS = np.logspace(0, 8, 33)  # the penalties that are tried, in multiples of the least
_ROWS_A_FEATURE = 50  # with more, no penalty can save over a fiftieth of the squared error
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class LinearView(Learner):
    """The solve regresses on X itself, so all there is to learn is how hard to shrink that."""

    parts: Sequence[tuple[int, float]]  # for each part of X, its features and its least penalty
    scale: np.ndarray = field(default_factory=lambda: np.ones(1))

    name, saved, wording, is_scaled = "linear", ("scale",), "linear in X", True

    def fit(self, data: TrainingData, known: HeldOut | None = None) -> Self:
        rows, widths = np.flatnonzero(data.labels.labelled), [width for width, _ in self.parts]
        labels, penalties = data.labels.take(rows), []
        size = effective_size(labels.weights, labels.groups)
        for end, (width, least) in zip(np.cumsum(widths), self.parts, strict=True):
            if size <= _ROWS_A_FEATURE * width:
                view = data.sample.view[rows, end - width : end]
                least = best_penalty(view, labels, least * _STEPS)
            penalties.append(least)
        return replace(self, scale=np.repeat(penalties, widths) ** -0.5)

    def predict(self, sample: Sample) -> np.ndarray:
        return sample.view * self.scale

    def pull_back(self, sample: Sample, slopes: np.ndarray, *, first_fold: bool) -> np.ndarray:
        return sample.from_view(slopes * self.scale)


def best_penalty(x: np.ndarray, labels: Labels, penalties: np.ndarray) -> float:
    """Return the penalty under which x best predicts y in groups that were held out."""
    errors = np.zeros(len(penalties))
    for test, predicted in cross_validate(x.astype(np.float32), labels.y, labels, penalties):
        errors += labels.weights[test] @ ((predicted - labels.y[test, None]) ** 2).sum(2)
    return float(penalties[errors.argmin()])


def cross_validate(
    x: np.ndarray, y: np.ndarray, labels: Labels, penalties: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each fold's rows, and their predictions as (rows, penalties, columns of y).

    One eigenproblem serves every penalty, where `RidgeCV` with folds would solve each afresh.
    """
    if x.shape[1] > len(x):  # the same inner products, in no more columns than rows
        squares, axes = np.linalg.eigh(x @ x.T)
        x = axes * np.sqrt(squares.clip(0))
    for train, test in deal(labels, np.random.default_rng(0), _FOLDS).each:
        weights = labels.weights[train].astype(x.dtype)
        centre, middle = mean(x[train], weights), mean(y[train], weights)
        rooted = (x[train] - centre) * np.sqrt(weights)[:, None]
        squares, axes = np.linalg.eigh(rooted.T @ rooted)
        products = axes.T @ (rooted.T @ ((y[train] - middle) * np.sqrt(weights)[:, None]))
        slopes = products[:, None] / (squares.clip(0)[:, None] + penalties)[:, :, None]
        yield test, np.tensordot((x[test] - centre) @ axes, slopes, 1) + middle
