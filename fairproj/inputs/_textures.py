"""Learning the filters of `Textures`, with no labels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairproj._data.moments import inverse_spread
from fairproj._training.examples import Examples
from fairproj.nn.textures import Textures

_N_FILTERS, _KEPT = 128, 64  # each cell keeps up to this many principal components of the amounts
_PATCHES, _ROUNDS = 30_000, 10
_DAMPING = 0.3  # of the usual variance is added before dividing, so that noise is not magnified
_TINY = 1e-6  # a variance, where the pixels' is 1


def learn_textures(examples: Examples, shape: Sequence[int]) -> dict[str, Any]:
    """Return the arrays of `Textures`, given flat images of about unit variance."""
    learned = learn_filters(map(Textures(shape).patches, examples), len(examples), examples.rng)
    amounts = torch.cat([*map(Textures(shape, **learned).amounts, examples)])
    kept = min(_KEPT, 2 * len(learned["filters"]))  # a small patch has few textures
    return learned | {"axes": cell_axes(amounts, kept)}


def learn_filters(
    blocks: Iterable[Tensor], n_images: int, rng: np.random.Generator
) -> dict[str, Any]:
    """Return the `floor` and the `filters`, given blocks of the images' patches."""
    drawn = []
    for windows in blocks:
        count = -(-_PATCHES * len(windows) // n_images)
        drawn.append(windows[tuple(rng.integers(n, size=count) for n in windows.shape[:3])])
    patches = torch.cat(drawn).flatten(1).numpy()
    patches -= patches.mean(1, keepdims=True)
    floor = _DAMPING * float(np.median(patches.var(1))) + _TINY
    normalised = patches / np.sqrt(patches.var(1, keepdims=True) + floor)
    return {"floor": floor, "filters": _filters(normalised, rng)}


def cell_axes(by_image: Tensor, count: int) -> np.ndarray:
    """Return each cell's leading principal axes of the amounts."""
    amounts = by_image.numpy().swapaxes(0, 1)
    inverse = 1 / np.sqrt(amounts.var(1, keepdims=True) + _DAMPING**2 * amounts.var() + _TINY)
    amounts = (amounts - amounts.mean(1, keepdims=True)) * inverse
    axes = np.linalg.eigh(amounts.swapaxes(1, 2) @ amounts)[1][:, :, -count:]
    # A resumed fit learns these again, so their signs must not depend on the library.
    axes = axes * np.sign(axes.max(1, keepdims=True) + axes.min(1, keepdims=True))
    return (axes * inverse.swapaxes(1, 2)).astype(np.float32)


def _filters(patches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cluster the whitened patches by their direction, either way round."""
    variances, axes = np.linalg.eigh(patches.T @ patches / len(patches))
    whitening = axes / np.sqrt(variances + _DAMPING * variances.mean() + _TINY)
    white = patches @ whitening
    centres = whitening.T @ rng.standard_normal((len(axes), _N_FILTERS))  # whatever eigh's signs
    for _ in range(_ROUNDS):
        centres /= np.linalg.norm(centres, axis=0)
        responses = white @ centres
        nearest = np.abs(responses).argmax(1)[:, None] == np.arange(_N_FILTERS)
        centres += white.T @ (responses * nearest)
    filters = whitening @ centres
    filters -= filters.mean(0)  # so that a patch's own mean need not be taken out
    return filters * inverse_spread(patches @ filters)
