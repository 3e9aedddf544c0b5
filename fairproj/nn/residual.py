"""Networks that start as PCA and learn what it misses."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from fairproj.nn.kernels import linear

# At a rate that suits the heads, these networks saturate and stay at PCA.
_ENCODER_RATE, _DECODER_RATE = 0.1, 0.2


class _BesidePCA(nn.Module):
    """A fixed linear map, plus a network whose last layer starts at zero."""

    matrix: Tensor

    def __init__(
        self, matrix: Tensor, network: nn.Module, last_layer: nn.Module, rate: float
    ) -> None:
        super().__init__()
        self.relative_rate = rate
        self.register_buffer("matrix", matrix.contiguous(), persistent=False)
        self.network = network
        self.last = list(last_layer.parameters())  # a list, or they would be saved twice
        nn.init.zeros_(last_layer.get_parameter("weight"))

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training or any(weight.any() for weight in self.last)):
            return linear(x, self.matrix)
        return linear(x, self.matrix) + self.network(x)


def return_to_pca(model: nn.Module) -> None:
    """Silence a model's networks, which then cost nothing to run."""
    for module in model.modules():
        if isinstance(module, _BesidePCA):
            for weight in module.last:
                nn.init.zeros_(weight)


def encoder_beside(
    components: Tensor, spreads: Tensor, width: int, network: nn.Module, last_layer: nn.Module
) -> nn.Module:
    """Add the leading principal scores, at unit variance, to a network's `width` outputs."""
    return _BesidePCA(
        _leading(components / spreads[:, None], width), network, last_layer, _ENCODER_RATE
    )


def decoder_beside(
    components: Tensor,
    spreads: Tensor,
    width: int,
    network: nn.Module,
    last_layer: nn.Module,
    pace: float = 1.0,
) -> nn.Module:
    """Add the rows that `width` such scores stand for to a network's outputs.

    The network learns at `pace` times its usual rate.
    """
    return _BesidePCA(
        _leading(components * spreads[:, None], width).T, network, last_layer, pace * _DECODER_RATE
    )


def _leading(rows: Tensor, count: int) -> Tensor:
    return torch.cat([rows[:count], rows.new_zeros(max(count - len(rows), 0), rows.shape[1])])
