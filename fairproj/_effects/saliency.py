"""How strongly each value of a row moves that row's own prediction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairproj._learners import Learner, Sample, predict_all

_STEP = 1e-6  # of a feature, for a central difference in float64


@dataclass(frozen=True)
class Saliency:
    learners: Sequence[Learner]
    score: Callable[[np.ndarray], np.ndarray]  # of their outputs, side by side
    columns: Sequence[np.ndarray]  # the positions in a row of each column of a table
    first_fold: bool

    def __call__(self, sample: Sample) -> np.ndarray:
        """Return the size of each slope or, for a column, of its difference from the average.

        A slope would miss a column's steps, and means nothing for its levels.
        """
        x, each = sample.read(slice(None)), [self._outputs([k], sample) for k in self.learners]
        features, result = np.hstack(each), np.zeros(x.shape)
        if sum(map(len, self.columns)) < sample.width:
            ends = np.cumsum([own.shape[1] for own in each])[:-1]
            for k, own in zip(self.learners, np.hsplit(self._slopes(features), ends), strict=True):
                result += k.pull_back(sample, own, first_fold=self.first_fold)
        for positions in self.columns:
            average = x.copy()
            average[:, positions] = 0
            without = self._outputs(self.learners, replace(sample, read=average.__getitem__))
            result[:, positions] = (self.score(features) - self.score(without))[:, None]
        return np.abs(result)

    def _outputs(self, learners: Sequence[Learner], sample: Sample) -> np.ndarray:
        return predict_all(learners, sample, first_fold=self.first_fold)

    def _slopes(self, features: np.ndarray) -> np.ndarray:
        steps = (_STEP * (np.arange(features.shape[1]) == k) for k in range(features.shape[1]))
        changes = [self.score(features + step) - self.score(features - step) for step in steps]
        return np.column_stack(changes) / (2 * _STEP)
