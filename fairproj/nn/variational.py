"""The pieces that variational autoencoders share."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import softplus

from fairproj.nn.layers import Linear, perceptron
from fairproj.nn.model import Batch, Terms, Update

_HIDDEN = 64
_FIRST_LOG_VARIANCE = -3.0  # noise as wide as the prior would drown a code that starts from PCA


def small_network(n_in: int, n_out: int, generator: Generator) -> nn.Module:
    """Return the perceptron that serves as classifier, adversary and discriminator."""
    return perceptron([n_in, _HIDDEN, n_out], generator)


def reconstruction_error(decoded: Tensor, x: Tensor) -> Tensor:
    """Return the negative log-likelihood under unit Gaussian noise, summed over a row."""
    return nn.functional.mse_loss(decoded, x) * (x.shape[1] / 2)


class Posterior(nn.Module):
    """A Gaussian about an encoder's features, with a variance that depends on them."""

    def __init__(self, width: int, generator: Generator) -> None:
        super().__init__()
        self.log_variance = Linear(width, width, generator)

    def forward(self, mean: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        """Return a draw, or outside training the mean, and the log-variance."""
        log_variance = (self.log_variance(mean) + _FIRST_LOG_VARIANCE).clamp(-20, 10)
        if not self.training:
            return mean, log_variance
        noise = torch.empty_like(mean).normal_(generator=generator)
        return mean + noise * (log_variance / 2).exp(), log_variance


class TotalCorrelation(nn.Module):
    """The dependence between blocks of a code, as a discriminator's log density ratio."""

    def __init__(self, blocks: Sequence[int], generator: Generator) -> None:
        super().__init__()
        self.blocks = list(blocks)
        self.discriminator = small_network(sum(blocks), 1, generator)

    def forward(self, code: Tensor, batch: Batch) -> Tensor:
        batch.kept["code"] = code.detach()
        return self.discriminator(code).mean()

    def update(self) -> Update:
        """Return the discriminator's update, to follow the one that calls this module."""
        return Update(self._discriminate, {"discriminator": 1}, [self], betas=(0.5, 0.9))

    def _discriminate(self, batch: Batch) -> Terms:
        """Tell real codes from those whose blocks come from different rows."""
        real = batch.kept["code"]
        shuffled = [
            block[torch.randperm(len(block), generator=batch.generator, device=block.device)]
            for block in real.split(self.blocks, dim=1)
        ]
        on_real, on_fake = self.discriminator(torch.cat([real, torch.cat(shuffled, 1)])).chunk(2)
        return {"discriminator": (softplus(-on_real) + softplus(on_fake)).mean()}
