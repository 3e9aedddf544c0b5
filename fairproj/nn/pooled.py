"""The first and last layers of a network that pools its convolutions before anything is dense."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fairproj.nn.layers import Fixed


class Filters(Fixed):
    """The pooled responses of several convolutions, side by side, centred and scaled."""

    mean: Tensor
    scale: Tensor

    def __init__(self, layers: Sequence[nn.Module], mean: np.ndarray, scale: np.ndarray) -> None:
        super().__init__(mean=mean, scale=scale)
        self.layers = nn.ModuleList(layers)

    def groups(self, x: Tensor) -> list[Tensor]:
        outputs = (layer(x) for layer in self.layers)
        return [own for each in outputs for own in (each if isinstance(each, tuple) else [each])]

    def forward(self, x: Tensor) -> Tensor:
        return (torch.cat(self.groups(x), 1) - self.mean) * self.scale


class Affine(Fixed):
    scale: Tensor
    shift: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale + self.shift


class ScoresAndFilters(Fixed):
    """A row's principal scores, which hold what has a fixed place, and then what has none."""

    components: Tensor
    centre: Tensor

    def __init__(self, components: np.ndarray, centre: np.ndarray, filters: Filters) -> None:
        super().__init__(components=components, centre=centre)
        self.filters = filters

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([(x - self.centre) @ self.components.T, self.filters(x)], 1)


class FromScores(nn.Module):
    def __init__(self, scores: ScoresAndFilters) -> None:
        super().__init__()
        self.scores = scores

    def forward(self, scores: Tensor) -> Tensor:
        return scores @ self.scores.components + self.scores.centre
