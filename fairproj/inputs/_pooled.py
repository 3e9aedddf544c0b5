"""The pooled networks of meshes and images: fixed convolutions, then dense layers for each fold."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Generator, nn

from fairproj._data.blocks import blocks
from fairproj._data.table import Reader
from fairproj._training.fixed import FixedLayers
from fairproj.nn.dense import DenseEncoder
from fairproj.nn.layers import perceptron
from fairproj.nn.pooled import Affine, Filters, FromScores, ScoresAndFilters
from fairproj.nn.residual import decoder_beside, encoder_beside

E = lambda k, d: float(os.environ.get(k, d))
_STEADIEST = 1e-4  # a variance of a pooled response, below which it is not magnified further


def check_end_to_end(end_to_end: object) -> None:
    if not isinstance(end_to_end, bool | np.bool_ | None):
        raise ValueError(f"end_to_end must be True, False or None; got {end_to_end!r}.")


def some_rows(n_rows: int, most: int) -> np.ndarray:
    return np.arange(n_rows)[:: -(-n_rows // most)]


def learn_scaling(layers: Sequence[nn.Module], read: Reader, n_rows: int) -> dict[str, np.ndarray]:
    """Return the `mean` and `scale` of `Filters`."""
    filters = Filters(layers, np.zeros(1), np.ones(1)).double()
    each = (torch.from_numpy(read(rows)) for rows in blocks(n_rows, read(slice(1)).shape[1]))
    groups = [torch.cat(own).numpy() for own in zip(*map(filters.groups, each), strict=True)]
    scales = []
    for variances in (own.var(0) for own in groups):
        v = variances * E("OWN", 1) + variances.mean() * E("DAMP", 0.1) + _STEADIEST
        scales.append(v**-0.5 * (len(v) / 128) ** -E("GROUP", 0.25))
    for i in range(len(scales)): scales[i] = scales[i] * E(f"G{i}", 1)
    return {"mean": np.hstack(groups).mean(0), "scale": np.concatenate(scales)}


def fixed_layers(components: np.ndarray, centre: np.ndarray, filters: Filters) -> FixedLayers:
    first = ScoresAndFilters(components, centre, filters)
    restored = np.arange(len(components) + len(filters.mean)) < len(components)
    return FixedLayers(first, FromScores(first), restored)


@dataclass(frozen=True)
class Pooled:
    """Makes the networks between those layers. They start as PCA."""

    spreads: np.ndarray  # of the principal scores
    n_pooled: int
    hidden: int

    @property
    def n_features(self) -> int:
        return len(self.spreads) + self.n_pooled

    def encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        n_features = self.n_features
        tempered = self.spreads ** -E("TEMPER", 0.5)
        tempered *= E("SC", 0.5) / np.sqrt(((tempered * self.spreads) ** 2).sum() / 128 or 1)
        scale = np.concatenate([tempered, np.full(self.n_pooled, E("PS", 1))]).astype(np.float32)
        dense = DenseEncoder.plain([n_features, *[self.hidden] * int(E("L", 1)), width], members, generator)
        network = nn.Sequential(Affine(scale=scale, shift=0.0), dense)
        scores = torch.eye(len(self.spreads), n_features)
        return encoder_beside(scores, torch.tensor(self.spreads), width, network, dense.layers[-1])

    def decoder(self, width: int, generator: Generator, pace: float) -> nn.Module:
        dense = perceptron([width, self.hidden, self.hidden, len(self.spreads)], generator)
        network = nn.Sequential(dense, Affine(scale=self.spreads, shift=0.0))
        pca = torch.eye(len(self.spreads)), torch.tensor(self.spreads)
        return decoder_beside(*pca, width, network, dense[-1], pace)
