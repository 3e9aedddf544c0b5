"""Cross-fitted regressions of y and the attributes on the textures of images.

A convolutional network is too costly to cross-fit, which leaves its solve the held-out rows alone.
These give it every row.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.linear_model import ridge_regression

from fairproj._data.blocks import blocks, by_blocks
from fairproj._data.moments import mean, standardise
from fairproj._learners import HeldOut, Learner, Sample, TrainingData
from fairproj._learners.linear import best_penalty
from fairproj._learners.texture_filters import Filters, learn_textures, measure_textures, shrink

_FILTER_ROWS = 1000  # are enough to learn the filters from
_MOST_ROWS = 20_000  # bounds the memory, which the images themselves may not take
_PENALTIES = np.logspace(-3, 3, 19)  # for each unit of the textures' total variance


@dataclass(frozen=True, eq=False)
class Textures(Learner):
    """Its outputs are those of each fold's regression in turn."""

    pictures: Callable[[np.ndarray], list[np.ndarray]]  # those in some rows, at unit variance
    filters: Sequence[Filters] = ()  # for each of the pictures
    centre: Any = None
    slopes: Any = None  # (folds, textures, outputs)

    name, saved = "textures", ("filters", "centre", "slopes")
    wording, is_scaled, is_optional = "from the images' textures", True, True

    def fit(self, data: TrainingData, known: HeldOut) -> Self | None:
        if not data.folds.each:
            return None
        sample, rng = data.sample, np.random.default_rng(data.seed)
        some = np.arange(sample.n_rows)[:: -(-sample.n_rows // _FILTER_ROWS)]
        parts = (self.pictures(sample.read(some[k])) for k in blocks(len(some), sample.width))
        small = zip(*([*map(shrink, part)] for part in parts), strict=True)
        new = replace(self, filters=[learn_textures(np.concatenate(own), rng) for own in small])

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

    def _measure(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([*map(measure_textures, self.filters, map(shrink, self.pictures(x)))])

    def _regress(self, x: np.ndarray) -> np.ndarray:
        return np.hstack((self._measure(x) - self.centre) @ self.slopes)
