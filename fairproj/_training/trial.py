"""Ending the training of a costly network that gains nothing over its linear start."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import Callback
from torch import Tensor
from torch.nn.functional import mse_loss

from fairproj._data.folds import Split
from fairproj._data.labels import Labels
from fairproj._data.moments import correlations, mean
from fairproj._limits.ridge import Ridge, apply
from fairproj._training.batches import Data
from fairproj._training.callbacks import StopTraining
from fairproj.nn.model import Model
from fairproj.nn.residual import return_to_pca

NO_GAIN = "no_gain"

_STEPS = 50
_DECODED_ROWS = 128
_LEAST_GAIN = 0.01  # of the squared error of reconstruction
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


class Trial(Callback):
    """After some steps, the network must reconstruct better or tell of what the baseline leaves.

    It is made while the model is still at its start.
    """

    def __init__(self, model: Model, data: Data, baseline: Baseline | None) -> None:
        self.baseline, self.start_error = baseline, _reconstruction_error(model, data)
        self.has_failed = False

    def on_epoch_begin(self, net: NeuralNet, **_: Any) -> None:
        done = [row["train_batch_count"] for row in net.history[:-1]]
        if sum(done[:-1]) < _STEPS <= sum(done):
            with net.averaged():
                has_gained = self._tells_more(net.module_, net.data) or (
                    _reconstruction_error(net.module_, net.data)
                    < (1 - _LEAST_GAIN) * self.start_error
                )
            if not has_gained:
                self.has_failed = True
                raise StopTraining(NO_GAIN)

    def on_train_end(self, net: NeuralNet, **_: Any) -> None:
        if self.has_failed:
            return_to_pca(net.module_)

    @torch.no_grad()
    def _tells_more(self, model: Any, data: Data) -> bool:
        if self.baseline is None:
            return False
        rows = data.split.valid[0]
        blocks = np.array_split(rows, -(-len(rows) // _DECODED_ROWS))
        outputs: Tensor = torch.cat([model.heads(model.encode(data.x.take(b))) for b in blocks])
        # A head knows y less well than the baseline does, so only their difference is news.
        predicted, left = self.baseline
        score = outputs[:, : model.task.n_scores].double().cpu().numpy()
        known = np.column_stack([predicted, np.ones(len(rows))])
        news = score - known @ np.linalg.lstsq(known, score, rcond=None)[0]
        r = correlations(news, left[:, -score.shape[1] :], np.ones(len(rows))).diagonal()
        return bool(r.max() * np.sqrt(len(rows)) > _CHANCE)


@torch.no_grad()
def _reconstruction_error(model: Model, data: Data) -> float:
    rows = data.split.valid[0]
    x = data.x.take(rows[:: -(-len(rows) // _DECODED_ROWS)])
    return mse_loss(model.eval().decoder(model.encode(x)), x).item()
