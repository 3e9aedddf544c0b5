"""How much of some learned textures there is in each part of an image (Coates et al., 2011)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fairproj.geometry.pyramids import triangles
from fairproj.nn.layers import Fixed

_SIDE, GRID, _CHANNELS = 64, 8, 4  # at most: pixels and cells along a side, and channels
_THRESHOLD = 0.5  # in standard deviations of a filter's response
_SLIGHT = 0.01  # a response: without it, the faintest would have the steepest roots
_CACHED_IMAGES = 4  # the patches of more would fall out of the processor's cache


class Textures(Fixed):
    """A convolution, rectified and pooled. It takes flat images of about unit variance."""

    floor: Tensor  # is added to each patch's variance
    filters: Tensor  # (values in a patch, filters)
    axes: Tensor  # (cells, 2 × filters, components)

    def __init__(self, shape: Sequence[int], **learned: np.ndarray | float) -> None:
        super().__init__(**learned)
        self.shape = list(shape)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return what each cell holds, and then each filter's mean and peak over all the cells."""
        amounts = self.amounts(x)
        return self.by_cells(amounts), torch.cat([amounts.mean(1), amounts.amax(1)], 1)

    def by_cells(self, amounts: Tensor) -> Tensor:
        return torch.einsum("ncf,cfk->nck", amounts, self.axes).flatten(1)

    def amounts(self, x: Tensor) -> Tensor:
        """Return the roots of the `means`, whose spreads are more alike."""
        return (self.means(x) + _SLIGHT).sqrt()

    def means(self, x: Tensor) -> Tensor:
        """Return (batch, cells, 2 × filters): each filter's positive part, then its negative."""
        return torch.cat([*map(self._means, x.split(_CACHED_IMAGES))])

    def patches(self, x: Tensor) -> Tensor:
        """Return a view, (batch, down, across, height, width, channels), of overlapping patches."""
        x = self.small(x)
        for axis in (1, 2):
            side = min(x.shape[axis], max(x.shape[axis] // GRID, 3))
            x = x.unfold(axis, side, max(side // 4, 1))
        return x.movedim(3, 5)

    def small(self, x: Tensor) -> Tensor:
        """Return (batch, height, width, channels), at the size at which textures are read."""
        return pool(x.unflatten(1, self.shape), _SIDE) @ _weights(self.shape[2], _CHANNELS, x).T

    def _means(self, x: Tensor) -> Tensor:
        patches = self.patches(x).flatten(3)
        squares = torch.linalg.vector_norm(patches, dim=3, keepdim=True) ** 2 / patches.shape[3]
        inverse = (squares - patches.mean(3, keepdim=True) ** 2 + self.floor).rsqrt()
        responses = (patches * inverse) @ self.filters
        signs = (responses - _THRESHOLD).relu_(), (-_THRESHOLD - responses).relu_()
        return torch.cat([pool(own, GRID) for own in signs], 3).flatten(1, 2)


def pool(maps: Tensor, side: int) -> Tensor:
    """Average (batch, height, width, k) down to at most `side` places each way."""
    _, height, width, _ = maps.shape
    if max(height, width) <= side:
        return maps
    lower = (_weights(height, side, maps) @ maps.flatten(2)).unflatten(2, (width, -1))
    return _weights(width, side, maps) @ lower


def _weights(n_places: int, most: int, like: Tensor) -> Tensor:
    return torch.from_numpy(triangles(n_places, most)).to(like)
