"""The learner of images in models of formats 2 and 3, and for checkpoints of format 1."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from sklearn.linear_model import ridge_regression
from torch import Tensor

from fairproj._data.blocks import blocks, by_blocks
from fairproj._data.moments import mean, standardise
from fairproj._learners import HeldOut, Learner, Sample, TrainingData
from fairproj._learners.linear import best_penalty
from fairproj._training.global_state import plain_torch
from fairproj.inputs._textures import cell_axes, learn_filters
from fairproj.nn.textures import GRID, Textures, pool

_FILTER_ROWS, _MOST_ROWS, _KEPT = 1000, 20_000, 32
_PENALTIES = np.logspace(-3, 3, 19)  # for each unit of the textures' total variance


@dataclass(frozen=True, eq=False)
class TextureRegressions(Learner):
    """Its outputs are those of each fold's regression on the images' textures, in turn."""

    pictures: Callable[[np.ndarray], list[np.ndarray]]  # those in some rows, at unit variance
    filters: Sequence[dict[str, Any]] = ()  # for each of the pictures
    centre: Any = None
    slopes: Any = None  # (folds, textures, outputs)

    name, saved = "textures", ("filters", "centre", "slopes")
    wording, is_scaled, is_optional = "from the images' textures", True, True

    @plain_torch(gradients=False)
    def fit(self, data: TrainingData, known: HeldOut) -> Self | None:
        if not data.folds.each:
            return None
        sample, rng = data.sample, np.random.default_rng(data.seed)
        some = np.arange(sample.n_rows)[:: -(-sample.n_rows // _FILTER_ROWS)]
        parts = (self._small(sample.read(some[k])) for k in blocks(len(some), sample.width))
        new = replace(
            self, filters=[_learn(torch.cat(own), rng) for own in zip(*parts, strict=True)]
        )

        rows = np.flatnonzero(data.labels.labelled)
        rows = rows[:: -(-len(rows) // _MOST_ROWS)]
        x = by_blocks(lambda some: new._measure(sample.read(rows[some])), len(rows), sample.width)
        weights = (labels := data.labels.take(rows)).weights
        truth = standardise(np.hstack([labels.y, data.labels.filled_s[rows]]), weights)
        # One centre for all: a fold's own would make its guess of pure noise oppose the truth.
        centre = mean(x, weights)
        x -= centre
        penalty = best_penalty(x, labels, _PENALTIES * (x.var(0).sum() + 1))
        slopes = [
            np.atleast_2d(ridge_regression(x[own], truth[own], penalty, sample_weight=weights[own]))
            for own in (np.isin(rows, train) for train, _ in data.folds.each)
        ]
        return replace(new, centre=centre, slopes=np.stack(slopes).swapaxes(1, 2))

    def predict(self, sample: Sample) -> np.ndarray:
        return sample.map(self._regress)

    def held_out(self, data: TrainingData) -> np.ndarray:
        # The fold that never saw a row stands in for all. A regression weighs such copies alike,
        # and so takes the folds' mean on new rows.
        n_rows, n_folds = data.sample.n_rows, len(self.slopes)
        outputs = self.predict(data.sample).reshape(n_rows, n_folds, -1)
        return np.tile(outputs[np.arange(n_rows), data.folds.numbers(n_rows)], n_folds)

    @plain_torch(gradients=False)
    def _regress(self, x: np.ndarray) -> np.ndarray:
        return np.hstack((self._measure(x) - self.centre) @ self.slopes)

    def _measure(self, x: np.ndarray) -> np.ndarray:
        measures = []
        for arrays, small in zip(self.filters, self._small(x), strict=True):
            layer = Textures(small.shape[1:], **arrays).double()
            measures += [layer.by_cells(_amounts(layer, small)), pool(small, GRID).flatten(1)]
        return torch.cat(measures, 1).numpy()

    def _small(self, x: np.ndarray) -> list[Tensor]:
        each = map(torch.from_numpy, self.pictures(x))
        return [Textures(images.shape[1:]).small(images.flatten(1)) for images in each]


def _learn(small: Tensor, rng: np.random.Generator) -> dict[str, Any]:
    learned = learn_filters([Textures(small.shape[1:]).patches(small.flatten(1))], len(small), rng)
    amounts = _amounts(Textures(small.shape[1:], **learned), small)
    return learned | {"axes": cell_axes(amounts, _KEPT)}


def _amounts(layer: Textures, small: Tensor) -> Tensor:
    """A response of either sign counts alike."""
    return torch.add(*layer.means(small.flatten(1)).chunk(2, dim=2)).sqrt()
