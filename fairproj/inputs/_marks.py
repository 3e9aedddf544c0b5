"""Learning what is usual of a surface or an image, so that a mark stands out. It takes no labels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from fairproj._data.blocks import blocks
from fairproj._data.table import Reader
from fairproj._data.weights import renumber
from fairproj.geometry.pyramids import Rung
from fairproj.inputs._components import COMPONENTS, leading_components
from fairproj.nn.marks import Pyramid

_SETS = 3
_PASSES = 2  # the components need only span the usual variation, in any order
_SPARED = 4  # a component with this many times the last one's variance is half taken out
_QUIETEST = 1e-3  # a spread, where the values' is 1: rounding must not be magnified into a mark


def learn_unusual(
    read: Reader, n_rows: int, groups: np.ndarray | None, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return the arrays of `Unusual`. A person's visits are left out of the same set."""
    units, n_values = renumber(groups, n_rows), read(slice(1)).shape[1]
    sets = rng.permutation(units.max() + 1)[units] % _SETS
    others = [np.flatnonzero(sets != k) for k in range(_SETS)]
    count = min(COMPONENTS, n_values // 2, min(len(set(units[rows])) for rows in others) // 2)
    components, shares = np.zeros((_SETS, count, n_values), np.float32), np.zeros((_SETS, count))
    for k, rows in enumerate(others if count else []):
        own, scores = leading_components(
            lambda some, rows=rows: read(rows[some]), len(rows), n_values, count, rng, _PASSES
        )
        # The last components are the likeliest to be marks themselves.
        variances = (scores**2).mean(0)
        components[k, : len(own)] = own
        noise = _SPARED * variances[-1] if 0 < len(own) == count else 0
        shares[k, : len(own)] = variances / (variances + noise)
    return {"components": components, "shares": shares}


def learn_spreads(rungs: Sequence[Rung], read: Reader, n_rows: int) -> np.ndarray:
    """Return the `spreads` of a `Pyramid`."""
    pyramid, totals = Pyramid(rungs, np.ones(1)).double(), None
    for rows in blocks(n_rows, read(slice(1)).shape[1]):
        squares = [own.square().sum(1) for own in pyramid.maps(torch.from_numpy(read(rows)))]
        totals = squares if totals is None else [*map(torch.add, totals, squares)]
    # A place that never varied is not taken to be infinitely sensitive.
    variances = torch.cat([own + own.mean(0) for own in totals or []]) / n_rows
    return (variances + _QUIETEST**2).sqrt().float().numpy()
