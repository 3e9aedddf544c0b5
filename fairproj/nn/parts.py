"""Networks side by side, each on its own columns."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn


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
