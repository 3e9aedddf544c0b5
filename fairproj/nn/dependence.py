"""Measures of how much a code depends on the attributes."""

from __future__ import annotations

import math

import torch
from torch import Generator, Tensor, nn

from fairproj.nn.losses import correlations
from fairproj.nn.model import Batch, Terms, Update
from fairproj.nn.variational import small_network

_AVERAGING_RATE = 0.01
_RIDGE = 1e-3  # under a larger one, the code hides an attribute between two nearly equal dimensions
_ROWS_A_DIMENSION = 3


def explained(code: Tensor, labels: Tensor, generator: Generator) -> Tensor:
    """Return the R² of each column of `labels` on the code, summed.

    This is the best linear critic, solved afresh on each batch. An encoder outruns a critic that
    learns: it turns the code until the critic is wrong, and keeps all that it knew.
    """
    if (size := max(len(code) // _ROWS_A_DIMENSION, 1)) < code.shape[1]:
        order = code.new_empty(code.shape[1]).uniform_(generator=generator).argsort()
        code = code.index_select(1, order[:size])
    r = correlations(code, labels)
    return (r * _ridge(correlations(code, code), r)).sum()


def given(values: Tensor, known: Tensor) -> Tensor:
    """Return what a linear regression on the `known` columns leaves of the values."""
    values, known = values - values.mean(0), known - known.mean(0)
    return values - known @ _ridge(known.T @ known, known.T @ values)


def _ridge(products: Tensor, targets: Tensor) -> Tensor:
    penalty = _RIDGE * torch.eye(len(products), dtype=products.dtype, device=products.device)
    return torch.linalg.solve_ex(products + penalty, targets).result  # `solve` waits for a check


def mean_discrepancy(code: Tensor, group: Tensor) -> Tensor:
    """Return the squared MMD between the rows where a 0/1 column is 1 and the others."""
    centred = code - code.mean(0)
    products = centred @ centred.T
    squares = products.diagonal()
    distances = squares[:, None] + squares - 2 * products
    # The bandwidth follows the batch's spread, so that rescaling the code hides nothing.
    kernel = (-distances / (squares.mean() + 1e-8)).exp()
    # 1/n₁ on one group and -1/n₀ on the other; all zero if the batch has only one.
    share = group.mean()
    contrast = (group - share) / (len(group) * share * (1 - share)).clamp(min=1e-8)
    return (contrast.T @ kernel @ contrast).squeeze()


class MutualInformation(nn.Module):
    """MINE's lower bound on the mutual information (Belghazi et al., ICML 2018)."""

    log_average: Tensor

    def __init__(self, width: int, n_columns: int, generator: Generator) -> None:
        super().__init__()
        self.critic = small_network(width + n_columns, 1, generator)
        self.register_buffer("log_average", torch.zeros(()))

    def forward(self, code: Tensor, batch: Batch) -> Tensor:
        batch.kept["code"] = code.detach()
        paired, unpaired = self._judge(code, batch)
        # Below zero the encoder would only be exploiting a critic that has fallen behind.
        return (paired - unpaired).clamp(min=0)

    def update(self) -> Update:
        """Return the critic's update, to follow the one that calls this module."""
        return Update(self._criticise, {"critic": 1}, [self], betas=(0.5, 0.9))

    def _judge(self, code: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return mean T(z, s), and log mean exp T(z, s') with s' from other rows."""
        # A batch is in random order already, so its neighbour is as good as a shuffle.
        pairs = torch.cat([code.repeat(2, 1), torch.cat([batch.s, batch.s.roll(1, 0)])], 1)
        paired, unpaired = self.critic(pairs)[:, 0].chunk(2)
        return paired.mean(), unpaired.logsumexp(0) - math.log(len(code))

    def _criticise(self, batch: Batch) -> Terms:
        paired, unpaired = self._judge(batch.kept["code"], batch)
        held = unpaired.detach()
        if self.training:
            old = self.log_average + math.log1p(-_AVERAGING_RATE)
            self.log_average.copy_(old.logaddexp(held + math.log(_AVERAGING_RATE)))
        # The value is the bound's. The gradient divides by a moving average, not the batch's mean.
        return {"critic": held + (unpaired - held) * (held - self.log_average).exp() - paired}
