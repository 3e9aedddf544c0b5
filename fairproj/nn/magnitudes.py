"""A network for what shows in the size of a deformation, whichever way it goes."""

from __future__ import annotations

import torch
from torch import Generator, Tensor
from torch.nn.functional import mse_loss

from fairproj.nn.layers import Linear, perceptron
from fairproj.nn.model import Batch, Model, Stage, Terms, Update

_HIDDEN = 32


class Magnitudes(Model):
    """Predict y and the attributes from the sizes of the scores along a few directions.

    The rows come as equal blocks, one for each member. The "code" is the predictions themselves.
    """

    scale: Tensor

    def __init__(
        self,
        generator: Generator,
        *,
        members: int,
        n_features: int,
        n_directions: int,
        n_targets: int,
        n_attributes: int,
    ) -> None:
        super().__init__()
        self.members, self.widths = members, [n_targets, n_attributes]
        self.register_buffer("scale", torch.ones(n_features))
        self.directions = Linear(n_features, n_directions, generator, members=members)
        self.target, self.attributes = (
            perceptron([n_directions, _HIDDEN, width], generator, members=members)
            for width in self.widths
        )

    def encode(self, x: Tensor) -> Tensor:
        sizes = self.directions((x * self.scale).unflatten(0, (self.members, -1))).abs()
        # Only y may turn the directions. The attributes would add their own noise to memorise.
        fixed = sizes.detach() if self.training else sizes
        return torch.cat([self.target(sizes), self.attributes(fixed)], 2).flatten(0, 1)

    def stages(self) -> list[Stage]:
        weights = {"target": 1.0, "attributes": 1.0}
        return [Stage([Update(self._errors, weights, [self])], ["target"])]

    def _errors(self, batch: Batch) -> Terms:
        y, s = self.encode(batch.x).split(self.widths, dim=1)
        return {"target": mse_loss(y, batch.y), "attributes": (s - batch.s).square().sum(1).mean()}

    @torch.no_grad()
    def start_from(self, scale: Tensor, directions: Tensor) -> None:
        self.scale.copy_(scale)
        self.directions.weight.copy_(directions)
