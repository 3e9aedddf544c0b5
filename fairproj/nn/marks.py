"""Convolutions that find a mark wherever it lies.

Their filters are the same at every place, and are pooled over all places before any dense layer.
Values are (batch, places, channels).
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fairproj.geometry.pyramids import Rung
from fairproj.nn.layers import Fixed
from fairproj.nn.sparse import SparseMatrix

# Both are in units of a map's usual spread.
_SHARPNESS = 3.0  # of the soft maximum
_KNEE = 0.25  # pooled responses above it are on a logarithmic scale


class Heights(Fixed):
    """How far each vertex lies along its normal. A move along the surface changes no shape."""

    normals: Tensor

    def forward(self, x: Tensor) -> Tensor:
        # An axis at a time, which is several times as fast as a sum over so short a dimension.
        first, *others = (x[:, axis::3] * normal for axis, normal in enumerate(self.normals.T))
        return sum(others, first)


class Unusual(Fixed):
    """What is left of flat rows once their usual variation is taken out.

    Components that were fitted to a row absorb part of its mark, so training rows would look
    smoother than new ones. There are therefore several sets, each fitted without some of the rows.
    A row gets the set that explains least of it, which is the one that never saw it.
    """

    components: Tensor  # (sets, components, values)
    shares: Tensor  # (sets, components): how much of each score is taken out

    def forward(self, x: Tensor) -> Tensor:
        scores = (x @ self.components.flatten(0, 1).T).unflatten(1, self.shares.shape)
        chosen = scores.square().sum(2).argmin(1, keepdim=True)
        is_chosen = chosen == torch.arange(len(self.shares), device=x.device)
        usual = (scores * self.shares * is_chosen[:, :, None]).flatten(1)
        return x - usual @ self.components.flatten(0, 1)


class Pyramid(Fixed):
    """Filter values at every scale, and pool each map by its energy, its peak and its trough."""

    # Each is (places of all the maps, channels), so that a noisy region hides nothing elsewhere.
    mean: Tensor
    spread: Tensor

    def __init__(self, rungs: Sequence[Rung], **usual: np.ndarray) -> None:
        super().__init__(**usual)
        self.blurs, self.shrinks = (
            nn.ModuleList(SparseMatrix(matrix, 1) for matrix in own)
            for own in zip(*rungs, strict=True)
        )
        self.n_places = rungs[0].blur.shape[0]

    def maps(self, x: Tensor) -> Iterator[Tensor]:
        """Yield each level's values, blur, detail and roughness, as (places, batch, channels)."""
        shape = len(x), -1
        x = x.unflatten(1, (self.n_places, -1)).transpose(0, 1).reshape(1, self.n_places, -1)
        for blur, shrink in zip(self.blurs, self.shrinks, strict=True):
            detail = x - (blurred := blur(x))
            roughness = shrink(blur(detail.abs()))
            yield from (own[0].unflatten(1, shape) for own in (x, blurred, detail, roughness))
            x = shrink(x)

    def forward(self, x: Tensor) -> Tensor:
        pooled, start = [], 0
        for own in self.maps(x):
            places = slice(start, start := start + len(own))
            scaled = (own - self.mean[places, None]) / self.spread[places, None]
            energy = (scaled.square().mean(0) + 1e-12).sqrt()
            pooled += [energy, _peak(scaled), _peak(-scaled)]
        return (torch.cat(pooled, 1) / _KNEE).asinh()


def _peak(values: Tensor) -> Tensor:
    """A soft maximum, so that a map with no mark on it singles out no place."""
    return ((_SHARPNESS * values).logsumexp(0) - math.log(len(values))) / _SHARPNESS
