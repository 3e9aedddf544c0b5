"""Dense layers that draw their weights from a given generator, never from torch's global one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Generator, Tensor, nn


class Linear(nn.Module):
    """An affine map or, with `members`, that many of them on (members, rows, features)."""

    def __init__(
        self, n_in: int, n_out: int, generator: Generator, *, members: int | None = None
    ) -> None:
        super().__init__()
        stack = () if members is None else (members,)
        bound = max(n_in, 1) ** -0.5
        self.weight = uniform((*stack, n_in, n_out), bound, generator)
        self.bias = nn.Parameter(torch.zeros(*stack, 1, n_out))

    def forward(self, x: Tensor) -> Tensor:
        product = torch.addmm if self.weight.ndim == 2 else torch.baddbmm
        return product(self.bias, x, self.weight)


class Fixed(nn.Module):
    """A layer whose arrays were learned beforehand, and are saved by whoever learned them."""

    def __init__(self, **arrays: np.ndarray | float) -> None:
        super().__init__()
        for name, values in arrays.items():
            self.register_buffer(name, torch.from_numpy(np.array(values)), persistent=False)


def uniform(shape: Sequence[int], bound: float, generator: Generator) -> nn.Parameter:
    weight = torch.empty(*shape, dtype=torch.float32)
    return nn.Parameter(weight.uniform_(-bound, bound, generator=generator))


def perceptron(
    widths: Sequence[int], generator: Generator, *, members: int | None = None
) -> nn.Sequential:
    """Return linear layers through the given widths, with SiLU between them."""
    layers: list[nn.Module] = []
    for n_in, n_out in pairwise(widths):
        layers += [Linear(n_in, n_out, generator, members=members), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


class SideBySide(nn.Module):
    """Split the input into `widths`, and join the networks' outputs. Each part may be rescaled."""

    def __init__(
        self,
        networks: Sequence[nn.Module],
        widths: Sequence[int],
        scales: Sequence[tuple[float, float]],
    ) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.widths, self.scales = list(widths), list(scales)

    def forward(self, x: Tensor) -> Tensor:
        parts = zip(self.networks, x.split(self.widths, dim=1), self.scales, strict=True)
        return torch.cat([net(part * before) * after for net, part, (before, after) in parts], 1)
