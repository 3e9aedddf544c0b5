"""Learning what is usual of a surface or an image, so that a mark stands out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from fairproj._training.examples import Examples
from fairproj._training.fixed import run
from fairproj.geometry.pyramids import Rung
from fairproj.inputs._components import COMPONENTS, leading_components
from fairproj.inputs._pooled import COMPONENT_ROWS, FILTER_ROWS, learn_scaling
from fairproj.nn.marks import Heights, Pyramid, Unusual

_SETS = 3
_PASSES = 2  # the components need only span the usual variation, in any order
_SPARED = 4  # a component with this many times the last one's variance is half taken out
_QUIETEST = 1e-3  # a spread, where the values' is 1: rounding must not be magnified into a mark


def learn_surface(
    examples: Examples, rungs: Sequence[Rung], normals: np.ndarray | None
) -> dict[str, Any]:
    """Return the arrays of `surface_layer`. Values other than coordinates have no `normals`."""
    to_values = partial(run, _heights(normals).double())
    unusual = _learn_unusual(examples.at_most(COMPONENT_ROWS).through(to_values))
    few, to_unusual = examples.at_most(FILTER_ROWS), partial(run, Unusual(**unusual).double())
    pyramid = learn_pyramid(few.through(to_values).through(to_unusual), rungs)
    learned = {"normals": normals, "unusual": unusual, "pyramid": pyramid}
    return learned | {"scaling": learn_scaling(few, [surface_layer(learned, rungs)])}


def surface_layer(learned: dict[str, Any], rungs: Sequence[Rung]) -> nn.Module:
    unusual, pyramid = Unusual(**learned["unusual"]), Pyramid(rungs, **learned["pyramid"])
    return nn.Sequential(_heights(learned["normals"]), unusual, pyramid)


def learn_pyramid(examples: Examples, rungs: Sequence[Rung]) -> dict[str, np.ndarray]:
    """Return the arrays of a `Pyramid`."""
    pyramid = Pyramid(rungs).double()
    totals: list[Any] = []
    for x in examples:
        sums = [torch.stack([own.sum(1), own.square().sum(1)]) for own in pyramid.maps(x)]
        totals = [*map(torch.add, totals, sums)] if totals else sums
    means, squares = zip(*(own.numpy() / len(examples) for own in totals), strict=True)
    variances = [(square - mean**2).clip(0) for mean, square in zip(means, squares, strict=True)]
    # A place that never varied is not taken to be infinitely sensitive.
    spread = np.sqrt(np.vstack([own + own.mean(0) for own in variances]) + _QUIETEST**2)
    return {"mean": np.vstack(means).astype(np.float32), "spread": spread.astype(np.float32)}


def _heights(normals: np.ndarray | None) -> nn.Module:
    return nn.Identity() if normals is None else Heights(normals=normals)


def _learn_unusual(examples: Examples) -> dict[str, np.ndarray]:
    """A person's visits are all left out of the same set, since they share their marks."""
    people, person = np.unique(examples.groups, return_inverse=True)
    sets = examples.rng.permutation(len(people))[person] % _SETS
    n_values = examples.read(slice(1)).shape[1]
    # Each set must leave something over, of the values and of what its people span.
    count = min(COMPONENTS, n_values // 2, len(people) // _SETS)
    components, shares = np.zeros((_SETS, count, n_values), np.float32), np.zeros((_SETS, count))
    for k in range(_SETS if count else 0):
        own = examples.only(sets != k)
        found, scores = leading_components(own.read, len(own), n_values, count, own.rng, _PASSES)
        # The last components are the likeliest to be marks themselves.
        variances = np.pad((scores**2).mean(0), (0, count - len(found)))
        components[k, : len(found)] = found
        shares[k] = variances / (variances + _SPARED * variances[-1]).clip(_QUIETEST**4)
    return {"components": components, "shares": shares}
