"""The encoder and decoder for images, which come flat as (height, width, channels)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from fairproj.nn.layers import Linear
from fairproj.nn.precision import lowered

_SMALLEST_SIDE = 4
_HIDDEN = 256


class ImageEncoder(nn.Module):
    """Strided convolutions down to a few pixels, then two dense layers."""

    def __init__(
        self,
        shape: Sequence[int],
        hidden_channels: Sequence[int],
        width: int,
        gain: float,
        generator: Generator,
    ) -> None:
        super().__init__()
        self.shape, self.gain = list(shape), gain
        levels = _levels(shape, hidden_channels)
        self.layers = nn.ModuleList(_Halve(a[2], b[2], generator) for a, b in pairwise(levels))
        self.hidden = Linear(math.prod(levels[-1]), _HIDDEN, generator)
        self.output = Linear(_HIDDEN, width, generator)

    def forward(self, x: Tensor) -> Tensor:
        # Only a view: the values stay channels-last, which is also the fastest on a CPU.
        maps = (x * self.gain).unflatten(1, self.shape).permute(0, 3, 1, 2)
        with lowered(x):
            for layer in self.layers:
                maps = layer(maps)
        return self.output(self.hidden(_flatten(maps).to(x.dtype)).relu_())


class ImageDecoder(nn.Module):
    """The encoder's mirror, half as wide: at full width it would take most of a step's time."""

    def __init__(
        self,
        shape: Sequence[int],
        hidden_channels: Sequence[int],
        width: int,
        gain: float,
        generator: Generator,
    ) -> None:
        super().__init__()
        halves = [-(-channels // 2) for channels in hidden_channels]
        self.levels, self.gain = _levels(shape, halves)[::-1], gain
        self.hidden = Linear(width, _HIDDEN, generator)
        self.spread = Linear(_HIDDEN, math.prod(self.levels[0]), generator)
        self.layers = nn.ModuleList(
            _Double(a[2], b[2], generator) for a, b in pairwise(self.levels)
        )

    def forward(self, code: Tensor) -> Tensor:
        x = self.spread(self.hidden(code).relu_()).unflatten(1, self.levels[0]).permute(0, 3, 1, 2)
        with lowered(code):
            for layer, (height, width, _) in zip(self.layers, self.levels[1:], strict=True):
                x = layer(x.relu())[:, :, :height, :width]
        return _flatten(x).to(code.dtype) * self.gain


class _Halve(nn.Module):
    mean: Tensor
    variance: Tensor

    def __init__(self, n_in: int, n_out: int, generator: Generator) -> None:
        super().__init__()
        # The norm undoes the kernel's scale, and a smaller kernel turns faster under Adam.
        self.weight = _kernel((n_out, n_in, 3, 3), 6 * 9 * n_in, generator)
        self.scale, self.bias = nn.Parameter(torch.ones(n_out)), nn.Parameter(torch.zeros(n_out))
        self.register_buffer("mean", torch.zeros(n_out))
        self.register_buffer("variance", torch.ones(n_out))

    def forward(self, x: Tensor) -> Tensor:
        x = functional.conv2d(x, self.weight, stride=2, padding=1)
        by_batch = self.training and len(x) > 1
        x = functional.batch_norm(x, self.mean, self.variance, self.scale, self.bias, by_batch)
        return x.relu_()


class _Double(nn.Module):
    def __init__(self, n_in: int, n_out: int, generator: Generator) -> None:
        super().__init__()
        self.weight = _kernel((n_in, n_out, 4, 4), 8 * n_in, generator)
        self.bias = nn.Parameter(torch.zeros(n_out))

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv_transpose2d(x, self.weight, self.bias, stride=2, padding=1)


def _flatten(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1)


def _kernel(shape: Sequence[int], fan_in: int, generator: Generator) -> nn.Parameter:
    draws = torch.randn(*shape, generator=generator, dtype=torch.float32)
    return nn.Parameter(draws * math.sqrt(2 / fan_in))


def _levels(shape: Sequence[int], hidden_channels: Sequence[int]) -> list[tuple[int, ...]]:
    """Return (height, width, channels) from the image down. The last channel count repeats."""
    levels = [tuple(shape)]
    while len(levels) == 1 or max(levels[-1][:2]) > _SMALLEST_SIDE:
        height, width, _ = levels[-1]
        channels = hidden_channels[min(len(levels), len(hidden_channels)) - 1]
        levels.append((-(-height // 2), -(-width // 2), channels))
    return levels
