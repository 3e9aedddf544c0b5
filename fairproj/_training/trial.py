"""Ending the training of a costly network that gains nothing over its linear start."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch.nn.functional import mse_loss

from fairproj._data.folds import Split
from fairproj._data.labels import Labels
from fairproj._data.moments import correlations, mean
from fairproj._limits.ridge import Ridge, apply
from fairproj._training.batches import Data
from fairproj.nn.model import Model

_BUDGET, _STEPS = 2e7, (16, 100)  # values that a trial may read, and its fewest and most steps
_DECODED_ROWS, _JUDGED_ROWS = 128, 2000
_LEAST_GAIN = 0.002  # of the squared error of reconstruction
_CHANCE = 3  # standard errors


class Baseline(NamedTuple):
    """What is predicted of y with no network, and what that leaves, on the validation rows."""

    predicted: np.ndarray
    left: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, labels: Labels, split: Split) -> Self:
        (train,), (valid,) = split.train, split.valid
        weights = labels.weights[train] / labels.weights[train].mean()
        y = labels.y - mean(labels.y[train], weights)
        predicted = apply(Ridge(features[train], weights).regress(y[train]), features[valid])
        return cls(predicted, y[valid] - predicted)


class Trial:
    """After a few steps, the network must reconstruct better or tell of what the baseline leaves.

    It is made while the model is still at its start.
    """

    def __init__(
        self, model: Model, data: Data, baseline: Baseline | None, batch_size: int
    ) -> None:
        self.model, self.data, self.baseline = model, data, baseline
        self.steps = int(np.clip(_BUDGET // (batch_size * data.x.width), *_STEPS))
        self.start_error = self._reconstruction_error()

    def is_passed(self) -> bool:
        wanted = (1 - _LEAST_GAIN) * self.start_error
        return self._tells_more() or self._reconstruction_error() < wanted

    @torch.no_grad()
    def _tells_more(self) -> bool:
        if self.baseline is None:
            return False
        model: Any = self.model
        rows = self.data.split.valid[0][:_JUDGED_ROWS]
        blocks = np.array_split(rows, -(-len(rows) // _DECODED_ROWS))
        outputs = torch.cat([model.heads(model.encode(self.data.x.take(b))) for b in blocks])
        # A head knows y less well than the baseline does, so only their difference is news.
        predicted, left = (values[:_JUDGED_ROWS] for values in self.baseline)
        score = outputs[:, : model.task.n_scores].double().cpu().numpy()
        known = np.column_stack([predicted, np.ones(len(rows))])
        news = score - known @ np.linalg.lstsq(known, score, rcond=None)[0]
        r = correlations(news, left[:, -score.shape[1] :], np.ones(len(rows))).diagonal()
        return bool(r.max() * np.sqrt(len(rows)) > _CHANCE)

    @torch.no_grad()
    def _reconstruction_error(self) -> float:
        rows = self.data.split.valid[0]
        x = self.data.x.take(rows[:: -(-len(rows) // _DECODED_ROWS)])
        return mse_loss(self.model.eval().decoder(self.model.encode(x)), x).item()
