"""How much of some learned textures there is in each part of an image (Coates et al., 2011)."""

from __future__ import annotations

from typing import TypedDict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fairproj._data.blocks import by_blocks
from fairproj._data.moments import inverse_spread

_SIDE, _GRID, _CHANNELS = 64, 8, 4  # at most: pixels and cells along a side, and channels
_N_FILTERS, _KEPT = 128, 32  # each cell keeps this many principal components of the amounts
_PATCHES, _ROUNDS = 30_000, 10
_DAMPING = 0.3  # of the usual variance is added before dividing, so that noise is not magnified
_THRESHOLD = 0.5  # in standard deviations of a filter's response
_TINY = 1e-6  # a variance, where the pixels' is 1


class Filters(TypedDict):
    floor: float  # is added to each patch's variance
    filters: np.ndarray  # (values in a patch, filters)
    axes: np.ndarray  # (cells, filters, components)


def shrink(images: np.ndarray) -> np.ndarray:
    """Return (n, height, width, channels) at the size at which textures are read."""
    small = _pool(images, _SIDE)
    return small @ _pooling(small.shape[3], _CHANNELS).T


def learn_textures(small: np.ndarray, rng: np.random.Generator) -> Filters:
    """Learn from shrunk images of about unit variance, with no labels."""
    windows = _windows(small)
    places = tuple(rng.integers(count, size=_PATCHES) for count in windows.shape[:3])
    patches = windows[places].reshape(_PATCHES, -1)
    patches -= patches.mean(1, keepdims=True)
    floor = _DAMPING * float(np.median(patches.var(1))) + _TINY
    filters = _filters(patches / np.sqrt(patches.var(1, keepdims=True) + floor), rng)
    amounts = _amounts(small, floor, filters)
    inverse = 1 / np.sqrt(amounts.var(1, keepdims=True) + _DAMPING**2 * amounts.var() + _TINY)
    amounts = (amounts - amounts.mean(1, keepdims=True)) * inverse
    axes = np.linalg.eigh(amounts.swapaxes(1, 2) @ amounts)[1][:, :, -_KEPT:]
    axes = (axes * inverse.swapaxes(1, 2)).astype(np.float32)
    return Filters(floor=floor, filters=filters, axes=axes)


def measure_textures(textures: Filters, small: np.ndarray) -> np.ndarray:
    """Return a row for each shrunk image: its cells' textures, and then their mean colours."""
    components = _amounts(small, textures["floor"], textures["filters"]) @ textures["axes"]
    parts = components.swapaxes(0, 1), _pool(small, _GRID)
    return np.hstack([part.reshape(len(small), -1) for part in parts])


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


def _amounts(small: np.ndarray, floor: float, filters: np.ndarray) -> np.ndarray:
    """Return (cells, n, filters)."""
    windows, (width, n_filters) = _windows(small), filters.shape
    places = windows.shape[1:3]

    def of(rows: slice) -> np.ndarray:
        patches = windows[rows].reshape(-1, width)
        variances = np.einsum("ij,ij->i", patches, patches) / width - patches.mean(1) ** 2
        responses = patches @ filters
        np.abs(responses, out=responses)
        responses /= np.sqrt(variances + floor)[:, None]
        responses -= _THRESHOLD
        cells = _pool(responses.clip(0, out=responses).reshape(-1, *places, n_filters), _GRID)
        return np.sqrt(cells).reshape(len(cells), -1)

    # The blocks are small enough to stay in the cache.
    amounts = by_blocks(of, len(small), 4 * places[0] * places[1] * (width + n_filters))
    return amounts.reshape(len(small), -1, n_filters).swapaxes(0, 1)


def _windows(small: np.ndarray) -> np.ndarray:
    """Return a view, (n, down, across, height, width, channels), of overlapping patches."""
    shape = [min(side, max(side // _GRID, 3)) for side in small.shape[1:3]]
    down, across = (max(side // 4, 1) for side in shape)
    windows = sliding_window_view(small, shape, (1, 2))
    return np.moveaxis(windows, 3, 5)[:, ::down, ::across]


def _pool(maps: np.ndarray, side: int) -> np.ndarray:
    """Average (n, height, width, k) down to at most `side` places each way."""
    n, height, width, k = maps.shape
    lower = _pooling(height, side) @ maps.reshape(n, height, -1)
    return _pooling(width, side) @ lower.reshape(n, -1, width, k)


def _pooling(n_places: int, most: int) -> np.ndarray:
    """Return the weights of overlapping triangles, under which a small shift changes little."""
    count = min(n_places, most)
    places, centres = (np.arange(n_places) + 0.5) * count / n_places, np.arange(count) + 0.5
    weights = (1 - np.abs(places - centres[:, None])).clip(0)
    return weights / weights.sum(1, keepdims=True)
