"""A model fitted to each fold and to all the rows, and what that shows of the last one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from fairproj._crossfit.habits import own_fences
from fairproj._crossfit.members import Task, fit_task
from fairproj._crossfit.outputs import outputs_of
from fairproj._data.moments import mean
from fairproj._learners import TrainingData
from fairproj._learners.deployed import safe_to_judge

_ROUNDING = 1e-5  # a hundred times float32's, which adds up over a model's trees


@dataclass(frozen=True)
class Fits:
    """The final model has seen every row, so its outputs there hold what it has memorised.

    So do those of the folds that trained on a row, and the fold that held it out shows how much.
    The final model's outputs less that much stand for its outputs on new rows (Burman, 1989).
    Where it can have memorised nothing that matters, they are taken as they are.
    """

    model: Any  # the final one, which has the last row in the arrays below
    scores: np.ndarray  # of each model on every row: the prediction, or the second class's chance
    parts: np.ndarray  # what each of those counts for, in the corrected output of its row
    level: float  # the weighted mean of the final model's outputs

    @classmethod
    def of(cls, tasks: Sequence[Task], data: TrainingData, n_jobs: int | None) -> Self:
        """Fit a task for each fold, and the last to all the rows."""
        X, trains = data.sample.X, _training_rows(data)
        found = Parallel(n_jobs)(map(delayed(_fit), tasks, [X] * len(tasks), trains))
        models, scores = [model for model, _ in found], np.array([own for _, own in found])
        level = float(mean(scores[-1], data.labels.weights))
        if data.labels.numbers is not None:
            scores = scores.clip(*own_fences(scores[-1], data.labels.numbers))
        return cls(models[-1], scores, _parts(scores, data), level)

    def corrected(self, response: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """Return what the final model would give each row, had it not seen it."""
        return (self.parts * response(self.scores)).sum(0)

    def cutoff_for(self, share: float, weights: np.ndarray) -> float:
        """Return the cut-off that has this share of new rows above it, or the nearest."""
        counted = self.parts != 0
        order = self.scores[counted].argsort()
        ordered = self.scores[counted][order]
        above = 1 - (self.parts * weights)[counted][order].cumsum() / weights.sum()
        # In a gap that rounding does not cross, so that an export makes the same decisions.
        gaps = np.flatnonzero(np.diff(ordered) > _ROUNDING * ordered[1:])
        if not gaps.size:
            return 0.5
        nearest = gaps[np.abs(above[gaps] - share).argmin()]
        return float(ordered[nearest : nearest + 2].mean())


def _training_rows(data: TrainingData) -> list[np.ndarray]:
    return [*(train for train, _ in data.folds.each), np.arange(data.sample.n_rows)]


def _parts(scores: np.ndarray, data: TrainingData) -> np.ndarray:
    parts, rows = np.zeros_like(scores), np.arange(data.sample.n_rows)
    for part, (train, _) in zip(parts, data.folds.each, strict=False):
        part[train] = -1
    n_seen, own = -parts.sum(0), (data.folds.numbers(len(rows)), rows)
    parts /= n_seen.clip(1)
    parts[-1], parts[own] = n_seen > 0, 1
    each = scores[:, :, None]
    is_safe = safe_to_judge(each, each[own], each[-1], data.labels)[:, 0]
    parts[:, is_safe] = np.eye(len(parts))[:, [-1]]
    return parts


def _fit(task: Task, X: Any, rows: np.ndarray) -> tuple[Any, np.ndarray]:
    model = fit_task(task, X, rows)
    return model, outputs_of(task.members([model]), model, X)[:, 0]
