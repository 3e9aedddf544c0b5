"""The learners of model formats 2 and 3 that no fit now makes. They only predict."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Generator, Tensor, nn

from fairproj._learners import HeldOut, Learner, Sample, TrainingData
from fairproj._training.global_state import plain_torch
from fairproj._training.network import Network
from fairproj.nn import textures
from fairproj.nn.layers import Linear, perceptron


class _Retired(Learner):
    is_scaled = is_optional = True

    def fit(self, data: TrainingData, known: HeldOut) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Sizes(_Retired):
    """Predicts from the sizes of the linear view's scores along a few directions."""

    network: Any = None

    name, wording = "sizes", "from X and the sizes of some deformations"

    def predict(self, sample: Sample) -> np.ndarray:
        return self.network.pool(nn.Identity(), sample.view)

    def by_fold(self, sample: Sample) -> Iterator[np.ndarray]:
        return iter(np.hsplit(self.network.each(nn.Identity(), sample.view), self.network.members))

    def save(self) -> dict[str, Any]:
        return super().save() | self.network.save()

    @plain_torch(gradients=False)
    def load(self, saved: dict[str, Any]) -> Self:
        model: Any = _Magnitudes(saved["members"], **saved["design"])
        return replace(self, network=Network.around(model, saved, saved["design"]["n_features"]))


class _Magnitudes(nn.Module):
    scale: Tensor

    def __init__(
        self, members: int, n_features: int, n_directions: int, n_targets: int, n_attributes: int
    ) -> None:
        super().__init__()
        self.members = members
        self.register_buffer("scale", torch.ones(n_features))
        self.directions = Linear(n_features, n_directions, Generator(), members=members)
        self.target, self.attributes = (
            perceptron([n_directions, 32, width], Generator(), members=members)
            for width in (n_targets, n_attributes)
        )

    def encode(self, x: Tensor) -> Tensor:
        sizes = self.directions((x * self.scale).unflatten(0, (self.members, -1))).abs()
        return torch.cat([self.target(sizes), self.attributes(sizes)], 2).flatten(0, 1)


@dataclass(frozen=True, eq=False)
class Textures(_Retired):
    """Its outputs are those of each fold's regression on the images' textures, in turn."""

    pictures: Callable[[np.ndarray], list[np.ndarray]]  # those in some rows, at unit variance
    filters: Sequence[dict[str, Any]] = ()  # for each of the pictures
    centre: Any = None
    slopes: Any = None  # (folds, textures, outputs)

    name, saved = "textures", ("filters", "centre", "slopes")
    wording = "from the images' textures"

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
            floor = {"floor": np.array(arrays["floor"])}
            layer = textures.Textures(images.shape[1:], **arrays | floor).double()
            flat = torch.from_numpy(images).flatten(1)
            amounts = torch.hypot(*layer.amounts(flat).chunk(2, dim=2))  # of either sign
            measures += [layer.by_cells(amounts), layer.colours(flat)]
        return np.hstack((torch.cat(measures, 1).numpy() - self.centre) @ self.slopes)
