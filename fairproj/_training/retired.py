"""The learner of images in model formats 2 and 3. No fit now makes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fairproj._learners import HeldOut, Learner, Sample, TrainingData
from fairproj._training.global_state import plain_torch
from fairproj.nn.textures import Textures


@dataclass(frozen=True, eq=False)
class TextureRegressions(Learner):
    """Its outputs are those of each fold's regression on the images' textures, in turn."""

    pictures: Callable[[np.ndarray], list[np.ndarray]]  # those in some rows, at unit variance
    filters: Sequence[dict[str, Any]] = ()  # for each of the pictures
    centre: Any = None
    slopes: Any = None  # (folds, textures, outputs)

    name, saved = "textures", ("filters", "centre", "slopes")
    wording, is_scaled, is_optional = "from the images' textures", True, True

    def fit(self, data: TrainingData, known: HeldOut) -> None:
        return None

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
        measures = []
        for arrays, images in zip(self.filters, self.pictures(x), strict=True):
            layer = Textures(images.shape[1:], **arrays).double()
            flat = torch.from_numpy(images).flatten(1)
            amounts = torch.add(*layer.means(flat).chunk(2, dim=2)).sqrt()  # of either sign
            measures += [layer.by_cells(amounts), layer.colours(flat)]
        return np.hstack((torch.cat(measures, 1).numpy() - self.centre) @ self.slopes)
