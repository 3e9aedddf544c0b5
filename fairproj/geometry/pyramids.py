"""Ever coarser versions of values on a mesh or a grid, as sparse averages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array, kron

from fairproj.geometry.hierarchy import REDUCTION, Level

_FEWEST_PLACES = 32  # a level with no more is too coarse for anything on it to be local


class Rung(NamedTuple):
    """One level of a pyramid."""

    blur: csr_array  # averages each place with its neighbours
    shrink: csr_array  # averages the places into the next level's


def pyramid_depth(n_places: int) -> int:
    return max(int(np.ceil(np.emath.logn(REDUCTION, n_places / _FEWEST_PLACES))), 1)


def surface_pyramid(levels: Sequence[Level]) -> list[Rung]:
    """Blur along the spirals, and shrink by the weights that would restore each vertex."""
    return [
        Rung(
            _averages(_by_rows(level["spirals"], np.ones(level["spirals"].shape))),
            _averages(_by_rows(level["corners"], np.abs(level["weights"])).T),
        )
        for level in levels[: pyramid_depth(len(levels[0]["spirals"]))]
    ]


def grid_pyramid(height: int, width: int) -> list[Rung]:
    rungs, sides = [], [height, width]
    for _ in range(pyramid_depth(height * width)):
        halves = [-(-side // 2) for side in sides]
        blur = (csr_array(triangles(side, side, reach=2)) for side in sides)
        shrink = map(csr_array, map(triangles, sides, halves))
        rungs.append(Rung(kron(*blur, format="csr"), kron(*shrink, format="csr")))
        sides = halves
    return rungs


def triangles(n_places: int, most: int, reach: int = 1) -> np.ndarray:
    """Return the weights that average a line down to at `most` places.

    They are overlapping triangles, under which a small shift changes little.
    """
    count = min(n_places, most)
    places, centres = (np.arange(n_places) + 0.5) * count / n_places, np.arange(count) + 0.5
    weights = (reach - np.abs(places - centres[:, None])).clip(0)
    return weights / weights.sum(1, keepdims=True)


def _by_rows(columns: np.ndarray, weights: np.ndarray) -> coo_array:
    return coo_array((weights.ravel(), (np.indices(columns.shape)[0].ravel(), columns.ravel())))


def _averages(weights: coo_array) -> csr_array:
    return csr_array(weights / weights.sum(1).clip(1e-12)[:, None])
