"""An autoencoder whose code is alike in every group."""

from __future__ import annotations

import torch
from torch import Generator, Tensor, nn

from fairproj.nn.layers import Linear, perceptron
from fairproj.nn.model import Batch, Model, Stage, Terms, Update

_HIDDEN = 64
_JITTER = 1e-3  # of a unit variance, so that a code with a dead dimension can be whitened
_SQUASH = 3.0  # standard deviations; beyond them a row adds no more to a covariance
_CRITIC_WEIGHT, _CRITIC_RATE = 0.5, 4.0


class HidingModel(Model):
    """The encoder starts as a given linear map, and the decoder is solved afresh on each batch.

    A leak is measured twice. The groups' means and covariances give a measure that the encoder
    cannot outrun, and a small critic finds what they miss, such as a skew or a rare value.

    `batch.y` is what to reconstruct. `batch.s` has a contrast for each group, scaled so that
    the sum of their squared covariances with a white code is the price of its leak.
    """

    start: Tensor

    def __init__(self, start: Tensor, n_groups: int, generator: Generator) -> None:
        super().__init__()
        n_values, width = start.shape
        self.register_buffer("start", start)
        self.hidden = Linear(width + n_values, _HIDDEN, generator)
        self.output = Linear(_HIDDEN + n_values, width, generator)
        nn.init.zeros_(self.output.weight)
        self.critic = perceptron([width, _HIDDEN, n_groups], generator)
        self.critic[1] = nn.ReLU()  # it finds an edge sooner than a smooth one does

    def encode(self, x: Tensor) -> Tensor:
        linear = x @ self.start
        hidden = nn.functional.silu(self.hidden(torch.cat([linear, x], 1)))
        return linear + self.output(torch.cat([hidden, x], 1))

    def stages(self) -> list[Stage]:
        weights = {"explained": -1, "moments": 1, "found": _CRITIC_WEIGHT}
        hiding = Update(self._hide, weights, [self.hidden, self.output])
        finding = Update(self._find, {"critic": 1}, [self.critic], rate=_CRITIC_RATE)
        return [Stage([hiding, finding], monitor=())]

    def _hide(self, batch: Batch) -> Terms:
        code, contrasts = _white(self.encode(batch.x)), batch.s - batch.s.mean(0)
        batch.kept["code"], guess = code.detach(), _standard(self.critic(code))
        return {
            # For a white code, these covariances are the least-squares decoder.
            "explained": (code.T @ batch.y / len(code)).square().sum(),
            "moments": _moment_gaps(code, contrasts / len(code)),
            # Squared, so that the encoder gains nothing by making the critic wrong.
            "found": (guess * contrasts).mean(0).square().sum(),
        }

    def _find(self, batch: Batch) -> Terms:
        return {
            "critic": (self.critic(batch.kept["code"]) - _standard(batch.s)).square().sum(1).mean()
        }


def _standard(values: Tensor) -> Tensor:
    centred = values - values.mean(0)
    return centred * (centred.square().mean(0) + 1e-8).rsqrt()


def _white(code: Tensor) -> Tensor:
    """Whiten the code, or the encoder would hide a group in a direction of small variance."""
    code = code - code.mean(0)
    jitter = _JITTER * torch.eye(code.shape[1], dtype=code.dtype)
    root = torch.linalg.cholesky_ex(code.T @ code / len(code) + jitter).L
    return torch.linalg.solve_triangular(root.T, code, upper=True, left=False)


def _moment_gaps(code: Tensor, contrasts: Tensor) -> Tensor:
    """Return how far the groups' means and covariances differ, less what chance gives."""
    squashed = _SQUASH * torch.tanh(code / _SQUASH)
    means = (contrasts.T @ code).square().sum()
    spreads = ((contrasts.T[:, :, None] * squashed).mT @ squashed).square().sum()
    # Each row's product with itself is noise, which a code would otherwise be shaped to lower.
    own = code.square().sum(1) + squashed.square().sum(1).square() / 2
    return means + spreads / 2 - contrasts.square().sum(1) @ own
