"""Finding a trait that a linear view holds, but not linearly.

A swelling on the left and one on the right cancel, so a linear model sees nothing, and a large
network that starts from that model overfits before it finds the trait. This one has only as many
directions as the held-out rows pay for, and starts them where y curves.

They are not in the encoder, where a size would take the place of a principal score in the code.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Generator, nn

from fairproj._data.moments import inverse_spread, mean
from fairproj._learners import HeldOut, Learner, Sample, TrainingData
from fairproj._learners.selection import tells_more, unexplained
from fairproj._training.batches import Data, Split, n_batches
from fairproj._training.global_state import plain_torch
from fairproj._training.network import Network
from fairproj._training.stages import Schedule, run_stages
from fairproj.nn.magnitudes import Magnitudes

_SIZES = (1, 2, 4, 8)
_LEAST_ROWS, _MOST_FEATURES = 100, 512
_STEPS, _BATCH, _PATIENCE = 400, 128, 60
_TEMPER = 0.25  # of a score's spread is kept, as a power: large components are the likelier


@dataclass(frozen=True, eq=False)
class Sizes(Learner):
    """Predicts what earlier learners leave, from the sizes of a few directions in the view."""

    network: Any = None

    name, wording = "sizes", "from X and the sizes of some deformations"
    is_scaled = is_optional = True

    def fit(self, data: TrainingData, known: HeldOut) -> Self | None:
        labels, view = data.labels, data.sample.view
        if not data.folds.each or labels.labelled.sum() < _LEAST_ROWS or not view.size:
            return None
        y, s = (
            np.nan_to_num(unexplained(known.scaled, values, labels))
            * inverse_spread(values[labels.labelled])
            for values in (labels.y, labels.filled_s)
        )
        split, rng = Split.of(data.folds.each, np.empty(0)), np.random.default_rng(data.seed)
        each = (
            replace(self, network=own)
            for own in _candidates(view, y, s, labels.weights, split, rng)
        )
        best = next(each)
        for larger in each:
            one, other = (known.adding(own, data).scaled for own in (larger, best))
            if not tells_more(one, other, labels):
                break
            best = larger
        return best

    def predict(self, sample: Sample) -> np.ndarray:
        return self.network.pool(nn.Identity(), sample.view)

    def by_fold(self, sample: Sample) -> Iterator[np.ndarray]:
        return iter(np.hsplit(self.network.each(nn.Identity(), sample.view), self.network.members))

    def pull_back(self, sample: Sample, slopes: np.ndarray, *, first_fold: bool) -> np.ndarray:
        return sample.from_view(
            self.network.pull_back(nn.Identity(), sample.view, slopes, first_fold=first_fold)
        )

    def save(self) -> dict[str, Any]:
        return super().save() | self.network.save()

    @plain_torch(gradients=False)
    def load(self, saved: dict[str, Any]) -> Self:
        model = Magnitudes(Generator(), members=saved["members"], **saved["design"])
        return replace(self, network=Network.around(model, saved, saved["design"]["n_features"]))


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
    generator = Generator().manual_seed(int(rng.integers(2**63)))
    for size in (size for size in _SIZES if size <= len(kept)):
        design = {"n_features": len(scale), "n_directions": size}
        design |= {"n_targets": y.shape[1], "n_attributes": s.shape[1]}
        with plain_torch(gradients=True):
            data = Data.in_memory(view, y, s, weights, split, rng, generator)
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
