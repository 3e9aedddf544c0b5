"""A model for each fold, of y or of one attribute, and their outputs as features for a solve."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.parallel import Parallel, delayed

from fairproj._cloning import cloned
from fairproj._crossfit.habits import with_habits
from fairproj._crossfit.models import is_frozen
from fairproj._crossfit.outputs import Members, mean_of
from fairproj._crossfit.routes import Route
from fairproj._crossfit.validation import is_for_validation
from fairproj._crossfit.view import Screened
from fairproj._data.containers import take_rows
from fairproj._data.labels import Labels
from fairproj._data.moments import is_lower
from fairproj._learners import HeldOut, Learner, Sample, TrainingData
from fairproj._limits.start import Start

_ANY = -np.inf, np.inf
_NOISELESS = 0.01  # of y's variance; errors below that leave nothing to memorise


@dataclass(frozen=True)
class Task:
    """Something to predict from X, on the rows where it is `known`."""

    route: Route
    truth: np.ndarray
    known: np.ndarray
    on_matrix: bool
    is_target: bool = False
    is_start: bool = False  # whether the solve starts from this model's own output

    @property
    def estimator(self) -> Any:
        return self.route.estimator

    def members(self, models: list[Any]) -> Members:
        return Members(
            models=models,
            classes=np.unique(self.truth[self.known]) if is_classifier(self.estimator) else None,
            on_matrix=self.on_matrix,
            is_target=self.is_target,
            reads_votes=True,
        )


@dataclass(frozen=True, eq=False)
class Models(Learner):
    """The model of y, and then those of the attributes."""

    tasks: Sequence[Task] = ()
    n_jobs: int | None = None
    members: Sequence[Members] = ()

    name, saved = "models", ("members",)

    def fit(self, data: TrainingData, known: HeldOut | None = None) -> Self:
        X, matrix = data.sample.X, data.sample.read(slice(None))
        folds = [data.folds.each[: 1 if is_frozen(task.estimator) else None] for task in self.tasks]
        models = iter(
            Parallel(self.n_jobs)(
                delayed(fit_task)(task, matrix if task.on_matrix else X, rows)
                for task, own in zip(self.tasks, folds, strict=True)
                for rows, _ in own
            )
        )
        members = [
            task.members([next(models) for _ in own])
            for task, own in zip(self.tasks, folds, strict=True)
        ]
        if (task := self.tasks[0]).is_start:
            everyone, held_out = np.arange(data.sample.n_rows), [b for _, b in data.folds.each]
            rows = [everyone] if is_frozen(task.estimator) else held_out
            members[0] = with_habits(members[0], X, rows, task.truth)
        return type(self)(members=members)

    def predict(self, sample: Sample) -> np.ndarray:
        """Return the mean of the folds' outputs."""
        inputs = sample.X, sample.read(slice(None))
        return np.hstack(
            [mean_of(m, inputs[m["on_matrix"]]).clip(*m.get("fences", _ANY)) for m in self.members]
        )

    def by_fold(self, sample: Sample) -> Iterator[np.ndarray]:
        return (self.of_fold(k).predict(sample) for k in range(self.n_folds))

    @property
    def start(self) -> Start | None:
        return Start(*self.members[0]["start"]) if "start" in self.members[0] else None

    def as_given(self, sample: Sample, outputs: np.ndarray) -> np.ndarray | None:
        """Return the user's model's own outputs, if far values make them differ from these."""
        own = self.members[0]
        if self.start and isinstance(sample, Screened):
            return mean_of(own, sample.as_given)
        return (
            mean_of(own, sample.X) if np.isin(outputs[:, 0], own.get("fences", ())).any() else None
        )

    @property
    def n_folds(self) -> int:
        return max(len(members["models"]) for members in self.members)

    def seems_trained_on(self, sample: Sample, labels: Labels) -> bool:
        """Compare each row's median fold with its oddest, which would be the one that held it out.

        Of k normal draws, the median has a variance of π / 2k and the oddest under 2 ln k. A fold's
        variance is at most that of y's noise (Cover and Hart, 1967), which bounds their ratio.
        """
        if (k := len(self.members[0]["models"])) < 3:
            return False
        scores = np.array([own[:, 0] for own in self.of_target().by_fold(sample)])
        y = labels.y[:, int(labels.y.shape[1] == 2)] if labels.numbers is None else labels.numbers
        median = np.median(scores, axis=0)
        oddest = scores[np.abs(scores - median).argmax(0), np.arange(len(y))]
        own = (median - y) ** 2 + _NOISELESS * y.var()
        ratio = (1 + np.pi / 2 / k) / (1 + 2 * np.log(k))
        return is_lower(own, ratio * (oddest - y) ** 2, labels.weights, labels.groups)

    def of_fold(self, k: int) -> Self:
        own = [m | {"models": [m["models"][k % len(m["models"])]]} for m in self.members]
        return type(self)(members=own)

    def of_target(self) -> Self:
        return type(self)(members=self.members[:1])


def rows_of(params: dict[str, Any], rows: np.ndarray, n_rows: int) -> dict[str, Any]:
    """Take some rows of those parameters of a fit that have a value for each row."""
    by_row = (k for k, v in params.items() if _is_by_row(v, n_rows) and not is_for_validation(k))
    return params | {name: take_rows(params[name], rows) for name in by_row}


def fit_task(task: Task, X: Any, rows: np.ndarray) -> Any:
    if is_frozen(task.estimator):
        return task.estimator
    rows = rows[task.known[rows]]
    if len(pd.unique(task.truth[rows])) < 2:  # which most models refuse
        dummy = DummyClassifier() if is_classifier(task.estimator) else DummyRegressor()
        truth = task.truth[rows if len(rows) else task.known]
        return dummy.fit(np.zeros((len(truth), 1)), truth)
    x = take_rows(X, rows)
    if task.on_matrix:
        x[:, np.isnan(x).all(0)] = 0  # boosting cannot bin an empty column
    params = rows_of(task.route.params, rows, len(task.truth))
    with config_context(enable_metadata_routing=task.route.is_routed):
        return cloned(task.estimator).fit(x, task.truth[rows], **params)


def _is_by_row(value: Any, n_rows: int) -> bool:
    shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
    return tuple(shape[:1]) == (n_rows,)
