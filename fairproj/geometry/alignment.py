"""Rigid Procrustes alignment of shapes in correspondence: no scaling and no reflection."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

_CHUNK_VALUES = 2**18
_MAX_ROUNDS = 50
_CONVERGED = 1e-7


def align(shapes: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Move and turn each of (n, n_vertices, 3) shapes to lie closest to the reference."""
    dtype = shapes.dtype if shapes.dtype.kind == "f" else np.float64
    aligned = np.empty(shapes.shape, dtype=dtype)
    centre = reference.mean(axis=0, dtype=np.float64)
    for rows, turned in _turn_towards(shapes, reference - centre):
        aligned[rows] = turned + centre
    return aligned


def mean_shape(shapes: np.ndarray) -> np.ndarray:
    """Return the generalised Procrustes mean in float64, centred, facing as the first shape."""
    mean = first = shapes[0] - shapes[0].mean(axis=0, dtype=np.float64)
    for _ in range(_MAX_ROUNDS):
        previous = mean
        mean = sum(turned.sum(axis=0) for _, turned in _turn_towards(shapes, mean)) / len(shapes)
        if np.linalg.norm(mean - previous) <= _CONVERGED * np.linalg.norm(mean):
            break
    return align(mean[None], first)[0]


def _turn_towards(shapes: np.ndarray, target: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the shapes in chunks, centred and rotated onto a centred target (Kabsch, 1976)."""
    step = max(1, _CHUNK_VALUES // target.size)
    # A product finds centroids far faster than a mean along the middle axis.
    averaging = np.full((1, len(target)), 1 / len(target))
    for start in range(0, len(shapes), step):
        rows = slice(start, start + step)
        chunk = shapes[rows].astype(np.float64)
        chunk -= averaging @ chunk
        left, _, right = np.linalg.svd(chunk.transpose(0, 2, 1) @ target)
        # Where the best fit is a reflection, the best rotation gives up the weakest axis.
        left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]
        yield rows, chunk @ (left @ right)
