"""Losses on a batch. None of them reads a value back from the device."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

from fairproj.nn.model import Task

# Keeps a column that is constant in one batch, such as a rare level, at a correlation of zero.
_VARIANCE_FLOOR = 1e-8


def correlations(a: Tensor, b: Tensor) -> Tensor:
    """Return Pearson's r between each column of `a` and each column of `b`."""
    return _unit(a - a.mean(0)).T @ _unit(b - b.mean(0))


def attribute_correlation(z: Tensor, y: Tensor, s: Tensor, task: Task) -> Tensor:
    """Return |r| summed over the attribute columns, and averaged over the columns of `z`."""
    if not task.within_target:
        sizes = correlations(z, s).abs()
    elif task.n_classes:
        within = _unit(_centre_by_class(z, y)).mT @ _unit(_centre_by_class(s, y))
        sizes = torch.tensordot(y.mean(0), within.abs(), dims=1)
    else:
        target = _unit(y - y.mean(0))
        sizes = correlations(z - target @ (target.T @ z), s - target @ (target.T @ s)).abs()
    return sizes.sum(1).mean()


def target_loss(score: Tensor, y: Tensor) -> Tensor:
    """Return the squared error for a number, and the cross-entropy for classes."""
    if y.shape[1] == 1:
        return mse_loss(score, y)
    if y.shape[1] == 2:
        return binary_cross_entropy_with_logits(score, y[:, 1:])
    return cross_entropy(score, y)


def attribute_loss(guess: Tensor, s: Tensor, indicators: Tensor, known: Tensor | None) -> Tensor:
    """Return the negative log-likelihood, summed over the attribute columns."""
    binary = binary_cross_entropy_with_logits(guess, s, reduction="none")
    losses = torch.where(indicators, binary, (guess - s).square() / 2)
    if known is None:
        return losses.mean(0).sum()
    # Over all rows, not the known ones: a few labels must not be heard, and memorised, the louder.
    return (losses * known).mean(0).sum()


def gaussian_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return the KL divergence from the standard normal, summed over the code."""
    return (mean.square() + log_variance.exp() - log_variance - 1).sum(1).mean() / 2


def reverse_gradient(x: Tensor, weight: float) -> Tensor:
    """Return `x`, with its gradient multiplied by `-weight`."""
    return x.detach().lerp(x, -weight)


def _unit(centred: Tensor) -> Tensor:
    return centred * (centred.square().sum(-2, keepdim=True) + _VARIANCE_FLOOR).rsqrt()


def _centre_by_class(values: Tensor, y: Tensor) -> Tensor:
    """Return (classes, rows, columns), with zeros on the rows of the other classes."""
    means = y.T @ values / y.sum(0).clamp(min=1)[:, None]
    return (values - y @ means) * y.T[:, :, None]
