"""An autoencoder whose code is alike in every group."""

from __future__ import annotations

import torch
from torch import Generator, Tensor, nn

from fairproj.nn.layers import Linear, perceptron
from fairproj.nn.model import Batch, Model, Stage, Terms, Update

_HIDDEN = 64
_JITTER = 1e-3  # of a unit variance, so that a code with a dead dimension can be whitened
_SQUASH = 3.0  # standard deviations; beyond them a row adds no more to a covariance
_CRITIC_RATE = 4.0  # times the encoder's, so that it keeps up


class HidingModel(Model):
    """The encoder starts as a given linear map, and the decoder is solved afresh on each batch.

    The groups' means and covariances measure a leak in a way that the encoder cannot outrun. A
    small critic finds what they miss, such as a skew or a rare value. All but the means count by
    `beyond_means`, from 0 to 1.

    `batch.y` is what to reconstruct. `batch.s` has a contrast for each group, scaled so that
    the sum of their squared covariances with a white code is the price of its leak.
    """

    start: Tensor

    def __init__(
        self, start: Tensor, n_groups: int, beyond_means: float, generator: Generator
    ) -> None:
        super().__init__()
        n_values, width = start.shape
        self.register_buffer("start", start)
        self.hidden = Linear(width + n_values, _HIDDEN, generator)
        self.output = Linear(_HIDDEN + n_values, width, generator)
        nn.init.zeros_(self.output.weight)
        self.critic = perceptron([width, _HIDDEN, n_groups], generator)
        self.critic[1] = nn.ReLU()  # it finds an edge sooner than a smooth one does
        # A normal's divergence counts a gap in covariance half as much as one in the mean.
        self.weights = {"explained": -1.0, "means": 1.0}
        self.weights |= dict.fromkeys(["spreads", "found"], beyond_means / 2)

    def encode(self, x: Tensor) -> Tensor:
        linear = x @ self.start
        hidden = nn.functional.silu(self.hidden(torch.cat([linear, x], 1)))
        return linear + self.output(torch.cat([hidden, x], 1))

    def stages(self) -> list[Stage]:
        hiding = Update(self._hide, self.weights, [self.hidden, self.output])
        finding = Update(self._find, {"critic": 1}, [self.critic], rate=_CRITIC_RATE)
        return [Stage([hiding, finding], monitor=())]

    def _hide(self, batch: Batch) -> Terms:
        code, contrasts = _white(self.encode(batch.x)), batch.s - batch.s.mean(0)
        batch.kept["code"], guess = code.detach(), _standard(self.critic(code))
        return {
            # For a white code, these covariances are the least-squares decoder.
            "explained": (code.T @ batch.y / len(code)).square().sum(),
            "means": (code.T @ contrasts / len(code)).square().sum(),
            "spreads": torch.sub(*_spread_gaps(code, contrasts)),
            # Squared, so that the encoder gains nothing by making the critic wrong.
            "found": (guess * contrasts).mean(0).square().sum(),
        }

    def _find(self, batch: Batch) -> Terms:
        errors = self.critic(batch.kept["code"]) - _standard(batch.s)
        return {"critic": errors.square().sum(1).mean()}


def real_share_of_spreads(code: Tensor, contrasts: Tensor) -> float:
    """Return the share of the gaps in the groups' covariances that is not chance (James-Stein)."""
    gaps, chance = _spread_gaps(_white(code), contrasts - contrasts.mean(0))
    return float((1 - chance / gaps).nan_to_num().clamp(0, 1))


def _spread_gaps(code: Tensor, contrasts: Tensor) -> tuple[Tensor, Tensor]:
    """Return the squared gaps between the groups' covariances, and what chance gives of them."""
    squashed, contrasts = _SQUASH * torch.tanh(code / _SQUASH), contrasts / len(code)
    gaps = (contrasts.T[:, :, None] * squashed).mT @ squashed
    return gaps.square().sum(), contrasts.square().sum(1) @ squashed.square().sum(1).square()


def _white(code: Tensor) -> Tensor:
    """Whiten the code, or the encoder would hide a group in a direction of small variance."""
    code = code - code.mean(0)
    jitter = _JITTER * torch.eye(code.shape[1], dtype=code.dtype)
    root = torch.linalg.cholesky_ex(code.T @ code / len(code) + jitter).L
    return torch.linalg.solve_triangular(root.T, code, upper=True, left=False)


def _standard(values: Tensor) -> Tensor:
    centred = values - values.mean(0)
    return centred * (centred.square().mean(0) + 1e-8).rsqrt()
