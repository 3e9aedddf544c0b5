"""A continuous code, from an autoencoder that is trained to hide the groups."""

from __future__ import annotations

import sys
from typing import TypedDict

import numpy as np
import torch
from scipy.special import expit
from torch import Generator

from fairproj._codes.features import Features, leading_axes
from fairproj._data.moments import inverse_spread, mean
from fairproj._limits.ridge import apply, whiten
from fairproj._training.batches import Data, Split, n_batches
from fairproj._training.global_state import plain_torch
from fairproj._training.stages import Schedule, run_stages
from fairproj.nn.hiding import HidingModel, real_share_of_spreads

_STEPS, _BATCH, _RATE, _DECAY = 150, 512, 5e-3, 0.05
_TESTED_ROWS = 10_000
_FAINT = 0.1  # a small correlation (Cohen, 1988)


class Encoder(TypedDict):
    """Affine maps: from the features to a hidden layer, and from both of those to the code."""

    hidden: np.ndarray
    output: np.ndarray


def encode_continuous(encoder: Encoder, features: Features) -> np.ndarray:
    return apply(encoder["output"], _last_layer(encoder["hidden"], features.stacked))


def fit_continuous(
    features: Features,
    weights: np.ndarray,
    contrasts: np.ndarray,
    width: int,
    rng: np.random.Generator,
    *,
    is_retry: bool,
) -> Encoder | None:
    """Train from the principal components of what the groups' probabilities do not explain.

    Return None if they explain everything. A retry hides even what may be chance.
    """
    values, x, chances = features.values, features.stacked, features.chances
    roots = np.sqrt(weights)[:, None]
    slopes = np.linalg.lstsq(chances * roots, values * roots, rcond=1e-6)[0]
    width = min(width, _room_to_hide(features.content, chances, weights))
    axes, variances = leading_axes(left := values - chances @ slopes, weights, width)
    if not axes.size:
        return None
    start = np.vstack([axes, -slopes @ axes]) / np.sqrt(variances)
    # The decoder may know a row's group, so the code gains nothing by telling it. Only the
    # predicted y must be kept as it is, and so gets whatever leak the bound allows.
    wanted = np.hstack([features.target, left[:, features.target.shape[1] :]])
    # Halfway to a unit spread: the small components are heard, but less than the large.
    scale = np.sqrt(inverse_spread(x, weights))
    scaled_start = start * _inverse(scale)[:, None]
    learned = _train(x * scale, wanted, contrasts, weights, scaled_start, rng, is_retry)

    # The scale and the start are folded into the two layers.
    first, inner = np.vsplit(learned["hidden.weight"], [len(variances)])
    hidden = np.vstack([start @ first + scale[:, None] * inner, learned["hidden.bias"]])
    outer, direct = np.vsplit(learned["output.weight"], [hidden.shape[1]])
    output = np.vstack([outer, start + scale[:, None] * direct])
    layer = _last_layer(hidden, x)
    output = output @ _in_order(layer @ output, values, weights)
    return Encoder(hidden=hidden, output=np.vstack([output, -mean(layer, weights) @ output]))


def _room_to_hide(content: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> int:
    """Leave out a dimension for each that shows a group, or the code could still be inverted."""
    white = content @ whiten(content, weights)
    covariances = white.T * weights @ chances / weights.sum()
    shown = int((np.linalg.eigvalsh(covariances.T @ covariances) > _FAINT**2).sum())
    return max(white.shape[1] - shown, 0) if shown else sys.maxsize


def _inverse(scale: np.ndarray) -> np.ndarray:
    return np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)


def _last_layer(hidden: np.ndarray, x: np.ndarray) -> np.ndarray:
    inner = apply(hidden, x)
    return np.hstack([inner * expit(inner), x])


def _in_order(code: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the map to the principal scores of the decoded values, so that distances are X's."""
    white = whiten(code, weights)
    decoder = ((code - mean(code, weights)) @ white).T * weights @ values / weights.sum()
    axes, _ = leading_axes(decoder, np.ones(len(decoder)), len(decoder))
    return white @ decoder @ axes


def _train(
    x: np.ndarray,
    wanted: np.ndarray,
    contrasts: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray,
    rng: np.random.Generator,
    is_retry: bool,
) -> dict[str, np.ndarray]:
    rows = rng.permutation(len(x))[None, : _STEPS * _BATCH]
    epochs = -(-_STEPS // n_batches(rows.size, _BATCH))
    split, generator = Split(rows, rows[:, :0], rows[:, :0]), Generator()
    generator.manual_seed(int(rng.integers(2**63)))
    with plain_torch(gradients=True):
        data = Data.in_memory(x, wanted, contrasts, weights, split, rng, generator)
        first, some = torch.from_numpy(start).float(), rows[0, :_TESTED_ROWS]
        # Hiding what only chance gives would bend the code for nothing. Half real counts in full.
        real = 1.0 if is_retry else real_share_of_spreads(data.x.take(some) @ first, data.s[some])
        model = HidingModel(first, contrasts.shape[1], min(2 * real, 1), generator).float()
        run_stages(model, data, Schedule(epochs, _BATCH, _RATE, _DECAY, patience=None), [])
    return {name: weight.detach().double().numpy() for name, weight in model.named_parameters()}
