"""The pieces that variational autoencoders share."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import mse_loss, softplus

from fairproj.nn.layers import Linear, perceptron
from fairproj.nn.losses import gaussian_divergence
from fairproj.nn.model import Batch, Networks, Predictor, Terms, Update

BOUND = ("reconstruction", "divergence")  # the terms of the evidence lower bound

# Under unit noise a VAE keeps only the principal components of variance above β, and a narrow
# standardised table may have none. That is fatal where no label trains the code.
UNSUPERVISED_LEAST_VALUES = 256

_HIDDEN = 64
_FIRST_LOG_VARIANCE = -3.0  # noise as wide as the prior would drown a code that starts from PCA


def small_network(n_in: int, n_out: int, generator: Generator) -> nn.Module:
    """Return the perceptron that serves as classifier, adversary and discriminator."""
    return perceptron([n_in, _HIDDEN, n_out], generator)


def draw(mean: Tensor, log_variance: Tensor, generator: Generator) -> Tensor:
    """Return a draw from a Gaussian, through which gradients reach its parameters."""
    return mean + torch.empty_like(mean).normal_(generator=generator) * (log_variance / 2).exp()


class Posterior(nn.Module):
    """A Gaussian about an encoder's features, with a variance that depends on them."""

    def __init__(self, width: int, generator: Generator) -> None:
        super().__init__()
        self.log_variance = Linear(width, width, generator)

    def forward(self, mean: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        """Return a draw, or outside training the mean, and the log-variance."""
        log_variance = (self.log_variance(mean) + _FIRST_LOG_VARIANCE).clamp(-20, 10)
        return draw(mean, log_variance, generator) if self.training else mean, log_variance


class VAE(Predictor):
    """An encoder of the posterior's mean, and a decoder with Gaussian noise."""

    least_values = 0  # a shorter row weighs as much as one with this many values

    def __init__(self, networks: Networks, width: int) -> None:
        super().__init__()
        self.encoder = networks.encoder(width)
        self.posterior = Posterior(width, networks.generator)
        self.decoder = networks.decoder(width)
        self.code_cost = networks.code_cost

    def bound(self, beta: float = 1.0, **others: float) -> dict[str, float]:
        """Return the weights of the lower bound, and of other terms that count the code's nats."""
        nats = {"divergence": beta, **others}
        return {"reconstruction": 1.0} | {name: self.code_cost * w for name, w in nats.items()}

    def reconstruction_error(self, code: Tensor, x: Tensor) -> Tensor:
        """Return the negative log-likelihood under unit noise, summed over a row."""
        return mse_loss(self.decoder(code), x) * (max(x.shape[1], self.least_values) / 2)

    def sample(self, batch: Batch) -> tuple[Tensor, Tensor, Terms]:
        """Return the posterior's mean, a draw from it, and the negated evidence lower bound."""
        mean = self.encoder(batch.seen)
        code, log_variance = self.posterior(mean, batch.generator)
        terms = {
            "reconstruction": self.reconstruction_error(code, batch.x),
            "divergence": gaussian_divergence(mean, log_variance),
        }
        return mean, code, terms

    def unlabelled(self, batch: Batch) -> Terms:
        return self.sample(batch)[2]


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
        fake = self._shuffle(real, batch.generator)
        on_real, on_fake = self.discriminator(torch.cat([real, fake])).chunk(2)
        return {"discriminator": (softplus(-on_real) + softplus(on_fake)).mean()}

    def _shuffle(self, code: Tensor, generator: Generator) -> Tensor:
        shuffled = [
            block[torch.randperm(len(block), generator=generator, device=block.device)]
            for block in code.split(self.blocks, dim=1)
        ]
        return torch.cat(shuffled, 1)


class DimensionCorrelation(TotalCorrelation):
    """The total correlation with every dimension as a block, all shuffled in one operation."""

    def __init__(self, width: int, generator: Generator) -> None:
        super().__init__([1] * width, generator)

    def _shuffle(self, code: Tensor, generator: Generator) -> Tensor:
        return code.gather(0, torch.empty_like(code).uniform_(generator=generator).argsort(0))
