"""Finding a trait that a linear view holds, but not linearly.

Its slope is zero at a linear start, so a large network memorises its rows before it finds one.
This one has only as many directions as the held-out rows pay for, and starts them where y curves.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Generator, nn

from fairproj._data.folds import Split
from fairproj._data.labels import Labels
from fairproj._data.moments import inverse_spread, mean
from fairproj._limits.ridge import Ridge, apply
from fairproj._limits.trust import is_lower
from fairproj._training.batches import Data, n_batches
from fairproj._training.global_state import plain_torch
from fairproj._training.network import Network
from fairproj._training.rows import Rows
from fairproj._training.stages import Schedule, run_stages
from fairproj.nn.magnitudes import Magnitudes

_SIZES = (1, 2, 4, 8)
_LEAST_ROWS, _MOST_FEATURES = 100, 512
_STEPS, _BATCH, _PATIENCE = 400, 128, 60
_TEMPER = 0.25  # of a score's spread is kept, as a power: large components are the likelier


def find_magnitudes(view: np.ndarray, labels: Labels, split: Split, seed: int) -> Network | None:
    """Return the cross-fitted network that adds the most to a regression on `view`, if any does."""
    rows = np.flatnonzero(labels.labelled)
    if split.members < 2 or len(rows) < _LEAST_ROWS or not view.size:
        return None
    weights = labels.weights[rows] / labels.weights[rows].mean()
    y, s = (_unexplained(view, values, rows, weights) for values in (labels.y, labels.filled_s))
    best, least = None, (y**2).sum(1)
    for network in _candidates(view, y, s, labels.weights, split, np.random.default_rng(seed)):
        found = with_sizes(view, network, split)[:, view.shape[1] :]
        errors = ((y - found[:, : y.shape[1]]) ** 2).sum(1)
        if is_lower(errors[rows], least[rows], weights):
            best, least = network, errors
        elif network.design["n_directions"] > 1:  # a product of two traits needs two at once
            break
    return best


def with_sizes(view: np.ndarray, network: Network, split: Split) -> np.ndarray:
    """Return the training rows' view beside the network's outputs, out of fold."""
    pooled = network.map(network.encode, view.__getitem__, len(view))
    return np.hstack(
        [view, network.out_of_fold(nn.Identity(), split.valid, view.__getitem__, pooled)]
    )


def load_magnitudes(saved: dict[str, Any]) -> Network:
    with plain_torch(gradients=False):
        model = Magnitudes(Generator(), members=saved["members"], **saved["design"])
        return Network.around(model, saved, saved["design"]["n_features"])


def _unexplained(
    view: np.ndarray, values: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return what a ridge regression on some rows leaves of every row's values."""
    values = np.nan_to_num(values - mean(values[rows], weights))
    left = values - apply(Ridge(view[rows], weights).regress(values[rows]), view)
    return left * inverse_spread(values[rows], weights)


def _candidates(
    view: np.ndarray,
    y: np.ndarray,
    s: np.ndarray,
    weights: np.ndarray,
    split: Split,
    rng: np.random.Generator,
) -> Iterator[Network]:
    inverse = inverse_spread(view)
    kept = np.argsort(np.where(inverse > 0, inverse, np.inf))[:_MOST_FEATURES]
    scale = np.zeros_like(inverse)
    scale[kept] = inverse[kept] ** (1 - _TEMPER)
    scale /= np.sqrt((view * scale)[:, kept].var(0).mean()) or 1
    starts = np.zeros((split.members, len(scale), len(kept)))
    for start, own in zip(starts, split.train, strict=True):
        start[kept] = _curving_directions((view[own] * scale)[:, kept], y[own], weights[own])

    steps = n_batches(split.train.shape[1], _BATCH)
    schedule = Schedule(-(-_STEPS // steps), _BATCH, 1e-2, 0.1, patience=-(-_PATIENCE // steps))
    generator, cpu = Generator().manual_seed(int(rng.integers(2**63))), torch.device("cpu")
    labelled = Split(split.train, split.valid, split.unlabelled[:, :0])
    for size in (size for size in _SIZES if size <= len(kept)):
        design = {"n_features": len(scale), "n_directions": size}
        design |= {"n_targets": y.shape[1], "n_attributes": s.shape[1]}
        with plain_torch(gradients=True):
            x, *known = (torch.from_numpy(values).float() for values in (view, y, s))
            held = Rows(view.__getitem__, nn.Identity(), len(view), len(scale), cpu, x)
            drawn = weights if np.ptp(weights) else None
            data = Data(held, known[0], known[1], None, drawn, labelled, rng, generator, None)
            model = Magnitudes(generator, members=split.members, **design).float()
            model.start_from(torch.from_numpy(scale), torch.from_numpy(starts[:, :, :size]))
            run_stages(model, data, schedule, [])
        yield Network(model, design, split.members, len(scale))


def _curving_directions(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the principal Hessian directions (Li, 1992) as columns, the most curved first."""
    bounded = np.tanh(y * inverse_spread(y, weights))  # or a few rows would decide them
    bounded -= mean(bounded, weights)
    hessians = [(x.T * (column * weights)) @ x for column in bounded.T]
    return np.linalg.eigh(sum(hessian @ hessian for hessian in hessians))[1][:, ::-1]
