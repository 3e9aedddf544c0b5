"""The pooled networks of meshes and images: fixed convolutions, and dense layers for each fold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Generator, nn

from fairproj._training.examples import Examples
from fairproj._training.fixed import FixedLayers
from fairproj.nn.dense import DenseEncoder
from fairproj.nn.layers import perceptron
from fairproj.nn.pooled import Affine, Filters, FromScores, ScoresAndFilters
from fairproj.nn.residual import decoder_beside, encoder_beside

COMPONENT_ROWS, FILTER_ROWS = 4000, 1000  # are enough to learn these from

_STEADIEST = 1e-4  # a variance of pooled responses, below which they are not magnified further
# The total variances with which features enter a dense layer, which set how fast it learns them.
_GROUP_VARIANCE = 400
_SCORES_VARIANCE = 5  # the linear path has these already
_FAINT_START = 0.1  # random weights outlast a short training, as noise in the code and the saliency


def pools(end_to_end: object, *, solves: bool) -> bool:
    """Whether a kind with this parameter gets the pooled networks."""
    if not isinstance(end_to_end, bool | np.bool_ | None):
        raise ValueError(f"end_to_end must be True, False or None; got {end_to_end!r}.")
    return solves if end_to_end is None else not end_to_end


def learn_scaling(examples: Examples, layers: Sequence[nn.Module]) -> dict[str, np.ndarray]:
    """Return the `mean` and `scale` of `Filters`.

    The groups count alike, so that thousands of features with a place do not drown the few that
    are pooled over all places.
    """
    each = map(Filters(layers, np.zeros(1), np.ones(1)).double().groups, examples)
    groups = [torch.cat(own).numpy() for own in zip(*each, strict=True)]
    sizes = np.array([own.shape[1] for own in groups])
    variances = np.array([own.var(0).mean() for own in groups]) + _STEADIEST
    scales = np.sqrt(_GROUP_VARIANCE / (sizes * variances))
    return {"mean": np.hstack(groups).mean(0), "scale": np.repeat(scales, sizes)}


@dataclass
class Pooled:
    """Makes the layers, from what a kind has learned. The networks start as PCA."""

    components: np.ndarray
    centre: np.ndarray
    spreads: np.ndarray  # of the principal scores
    scaling: dict[str, np.ndarray]
    hidden: int

    def __post_init__(self) -> None:
        if not len(self.spreads):  # the rows are all alike, but a layer needs something to give
            self.components = np.zeros((1, self.components.shape[1]), np.float32)
            self.spreads = np.ones(1, np.float32)

    @property
    def n_features(self) -> int:
        return len(self.spreads) + len(self.scaling["mean"])

    def fixed_layers(self, layers: Sequence[nn.Module]) -> FixedLayers:
        first = ScoresAndFilters(self.components, self.centre, Filters(layers, **self.scaling))
        return FixedLayers(first, FromScores(first), np.arange(self.n_features) < len(self.spreads))

    def encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        # Half-way to whitening: the large components are the likelier to matter.
        scale = np.ones(self.n_features)
        scale[: len(self.spreads)] = np.sqrt(_SCORES_VARIANCE / self.spreads / self.spreads.sum())
        dense = DenseEncoder.plain([self.n_features, self.hidden, width], members, generator)
        first, last = cast(Any, (dense.layers[0], dense.layers[-1]))
        first.weight.data *= _FAINT_START
        # At the others' slow rate, the heads would overfit the scores before a mark reached them.
        last.relative_rate = 1.0
        network = nn.Sequential(Affine(scale=scale, shift=0.0), dense)
        scores = torch.eye(len(self.spreads), self.n_features)
        return encoder_beside(scores, torch.tensor(self.spreads), width, network, last)

    def decoder(self, width: int, generator: Generator, pace: float = 1.0) -> nn.Module:
        dense = perceptron([width, self.hidden, self.hidden, len(self.spreads)], generator)
        network = nn.Sequential(dense, Affine(scale=self.spreads, shift=0.0))
        pca = torch.eye(len(self.spreads)), torch.tensor(self.spreads)
        return decoder_beside(*pca, width, network, dense[-1], pace)
