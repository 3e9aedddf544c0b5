"""The encoder and decoder for rows of unrelated columns."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn

from fairproj.nn.layers import Linear, perceptron


class DenseEncoder(nn.Module):
    """`members` perceptrons in one batched computation.

    The rows come as that many equal blocks, one for each member. Beside its inputs a member sees
    step indicators, because a small smooth network is slow to learn a jump.
    """

    step_columns: Tensor
    step_thresholds: Tensor

    def __init__(
        self,
        widths: Sequence[int],
        step_columns: Tensor,
        step_thresholds: Tensor,
        members: int,
        generator: Generator,
    ) -> None:
        super().__init__()
        self.members = members
        self.register_buffer("step_columns", step_columns, persistent=False)
        self.register_buffer("step_thresholds", step_thresholds, persistent=False)
        widths = [widths[0] + len(step_columns), *widths[1:]]
        self.layers = perceptron(widths, generator, members=members)

    @classmethod
    def plain(cls, widths: Sequence[int], members: int, generator: Generator) -> DenseEncoder:
        """Return one with no steps."""
        return cls(widths, torch.empty(0, dtype=torch.long), torch.empty(0), members, generator)

    def forward(self, x: Tensor) -> Tensor:
        # Each step is zero at its column's mean, which keeps the steps nearly centred.
        above = x.gather(1, self.step_columns.expand(len(x), -1)).gt_(self.step_thresholds)
        steps = above.sub_((self.step_thresholds < 0).to(x.dtype))
        blocks = torch.cat([x, steps], 1).unflatten(0, (self.members, -1))
        return self.layers(blocks).flatten(0, 1)


class DenseDecoder(nn.Module):
    """A linear map plus a perceptron."""

    def __init__(self, widths: Sequence[int], generator: Generator) -> None:
        super().__init__()
        self.linear = Linear(widths[0], widths[-1], generator)
        self.layers = perceptron(widths, generator)

    def forward(self, code: Tensor) -> Tensor:
        return self.linear(code).add_(self.layers(code))
