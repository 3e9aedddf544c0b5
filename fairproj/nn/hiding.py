"""An autoencoder whose code is alike in every group."""

from __future__ import annotations

import torch
from torch import Generator, Tensor, nn

from fairproj.nn.layers import Linear
from fairproj.nn.model import Batch, Model, Stage, Terms, Update

_HIDDEN = 64
_JITTER = 1e-3  # of a unit variance, so that a code with a dead dimension can be whitened
_SQUASH = 3.0  # standard deviations; beyond them a row adds no more to a covariance
_SPREADS = 0.25  # of their weight in a normal's divergence, since they are mostly noise


class HidingModel(Model):
    """The encoder starts as a given linear map, and the decoder is solved afresh on each batch.

    `batch.y` is what to reconstruct. `batch.s` has a contrast for each group, scaled so that
    the sum of their squared covariances with a white code is the price of its leak.
    """

    start: Tensor

    def __init__(self, start: Tensor, generator: Generator) -> None:
        super().__init__()
        n_values, width = start.shape
        self.register_buffer("start", start)
        self.hidden = Linear(width + n_values, _HIDDEN, generator)
        self.output = Linear(_HIDDEN + n_values, width, generator)
        nn.init.zeros_(self.output.weight)

    def encode(self, x: Tensor) -> Tensor:
        linear = x @ self.start
        hidden = nn.functional.silu(self.hidden(torch.cat([linear, x], 1)))
        return linear + self.output(torch.cat([hidden, x], 1))

    def stages(self) -> list[Stage]:
        return [Stage([Update(self._terms, {"explained": -1, "leak": 1}, [self])], monitor=())]

    def _terms(self, batch: Batch) -> Terms:
        code = _white(self.encode(batch.x))
        # For a white code, these covariances are the least-squares decoder.
        decoder = code.T @ batch.y / len(code)
        return {"explained": decoder.square().sum(), "leak": _leak(code, batch.s)}


def _white(code: Tensor) -> Tensor:
    """Whiten the code, or the encoder would hide a group in a direction of small variance."""
    code = code - code.mean(0)
    jitter = _JITTER * torch.eye(code.shape[1], dtype=code.dtype)
    root = torch.linalg.cholesky_ex(code.T @ code / len(code) + jitter).L
    return torch.linalg.solve_triangular(root.T, code, upper=True, left=False)


def _leak(code: Tensor, contrasts: Tensor) -> Tensor:
    """Return how far the groups' means and covariances differ, less what chance gives."""
    contrasts = (contrasts - contrasts.mean(0)) / len(code)
    squashed = _SQUASH * torch.tanh(code / _SQUASH)
    means = (contrasts.T @ code).square().sum()
    spreads = ((contrasts.T[:, :, None] * squashed).mT @ squashed).square().sum()
    # Each row's product with itself is noise, which a code would otherwise be shaped to lower.
    own = code.square().sum(1) + _SPREADS / 2 * squashed.square().sum(1).square()
    return means + _SPREADS / 2 * spreads - contrasts.square().sum(1) @ own
