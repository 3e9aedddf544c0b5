"""A method's network, as one of the learners that feed a rule."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fairproj._learners import HeldOut, Learner, Sample, TrainingData
from fairproj._training.network import Network


@dataclass(frozen=True, eq=False)
class NetworkOutputs(Learner):
    """A model's own score and, for a solve, its heads. The estimator keeps the network itself."""

    for_solve: bool
    network: Any = None
    train: Callable[[TrainingData, HeldOut], Network] | None = None

    name, saved = "network", ("for_solve",)

    @property
    def is_optional(self) -> bool:
        # With one member, it leaves the solve only the rows that it held out.
        return self.for_solve and self.network.members == 1

    def fit(self, data: TrainingData, known: HeldOut) -> Self:
        assert self.train
        return replace(self, network=self.train(data, known), train=None)

    def predict(self, sample: Sample) -> np.ndarray:
        return sample.map(self._pooled)

    def held_out(self, data: TrainingData) -> np.ndarray:
        if not self.for_solve:  # the papers fit their last step to the training rows
            return self.predict(data.sample)
        folds = data.folds.each if self.network.members > 1 else [data.folds.holdout]
        return self.network.out_of_fold(self._of_code, folds, data.sample.read, data.sample.n_rows)

    def _pooled(self, x: np.ndarray) -> np.ndarray:
        return self.network.pool(self._of_code, x)

    def _of_code(self, code: Tensor) -> Tensor:
        heads, score = getattr(self.network.model, "heads", None), self.network.model.score(code)
        if not self.for_solve:
            return score
        # A model that was trained by its paper's method, and solved afterwards, has no heads.
        return torch.cat([code if heads is None else heads(code), score], 1)
