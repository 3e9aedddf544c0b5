"""A VAE whose classifier is denied the dimensions that bias it most."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from fairproj.nn.downstream import Downstream, TwoStageVAE
from fairproj.nn.model import Batch, Networks, Task
from fairproj.nn.variational import UNSUPERVISED_LEAST_VALUES

# Of the variance of y that the code explains. A VAE's axes are arbitrary, and the one that tells
# most of an attribute may also hold nearly all that tells of y.
_LEAST_SHARE_KEPT = 0.4
_FLOOR = 1e-8


class DroppingVAE(TwoStageVAE):
    """Chooses the dimensions while its classifier trains; one epoch settles the choice."""

    least_values = UNSUPERVISED_LEAST_VALUES
    dropped: Tensor
    moments: Tensor  # the products of [1, y, s] with [1, y, s, code], summed over the rows seen

    def __init__(
        self, networks: Networks, *, latent_dim: int, task: dict[str, Any], n_dropped: int
    ) -> None:
        super().__init__(networks, [latent_dim])
        self.downstream = Downstream(self.blocks, Task(**task), networks.generator)
        known = 1 + task["n_classes"] + len(task["indicators"])
        self.register_buffer("dropped", torch.arange(n_dropped))
        self.register_buffer("moments", torch.zeros(known, known + latent_dim))

    def parts(self, code: Tensor) -> tuple[Tensor, Tensor]:
        return code.index_fill(1, self.dropped, 0), code[:, :0]

    def represent(self, code: Tensor) -> Tensor:
        is_dropped = torch.zeros_like(code[0]).index_fill(0, self.dropped, 1)
        return code[:, is_dropped.argsort(stable=True)[: code.shape[1] - len(self.dropped)]]

    def downstream_code(self, batch: Batch) -> Tensor:
        if self.training and len(self.dropped):
            with_y, with_s = self._correlations(batch).tensor_split([batch.y.shape[1]])
            self.dropped = most_biasing(with_y, with_s, len(self.dropped))
        return super().downstream_code(batch)

    def _correlations(self, batch: Batch) -> Tensor:
        """Return r between the columns of [y, s] and the code's draws, on all rows so far."""
        known = torch.cat([batch.y.new_ones(len(batch.y), 1), batch.y, batch.s], 1)
        self.moments += known.T @ torch.cat([known, batch.x], 1)
        means = self.moments / self.moments[0, 0]
        covariances = means[1:, 1:] - means[1:, :1] * means[:1, 1:]
        # The prior holds the draws near unit variance. The means' own variance would not do: it
        # is near zero where the VAE does not use a dimension.
        spreads = covariances.diagonal().clamp(min=_FLOOR).sqrt()
        return covariances[:, len(spreads) :] / spreads[:, None]


def most_biasing(with_y: Tensor, with_s: Tensor, count: int) -> Tensor:
    """Return, one by one, the dimensions without which a linear score correlates least with s.

    The arguments are a white code's correlations, as (columns of y or of s, dimensions).
    """
    explained, shared = with_y.square().sum(0), with_y[:, None] * with_s
    kept, chosen = torch.ones_like(explained), []
    for _ in range(count):
        left = explained @ kept - explained
        bias = ((shared @ kept)[..., None] - shared).square().sum((0, 1)) / left.clamp(min=_FLOOR)
        costly = left < _LEAST_SHARE_KEPT * explained.sum()
        cost = torch.where(costly, bias.max() + 1 + explained, bias)
        chosen.append(cost.masked_fill(kept == 0, torch.inf).argmin(0, keepdim=True))
        kept = kept.index_fill(0, chosen[-1], 0)
    return torch.cat(chosen)
