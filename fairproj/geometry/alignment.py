"""Procrustes alignment of shapes in correspondence: no reflection, and scaling only if asked.

Shapes have two or three dimensions. A point with a NaN takes no part, and stays NaN.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.linalg import orth

_CHUNK_VALUES = 2**18
_MAX_ROUNDS = 50
_CONVERGED = 1e-7


def align(shapes: np.ndarray, reference: np.ndarray, *, resize: bool = False) -> np.ndarray:
    """Move and turn each of (n, n_vertices, 2 or 3) shapes to lie closest to the reference.

    `resize` first gives each the reference's centroid size, over the points that both have.
    """
    dtype = shapes.dtype if shapes.dtype.kind == "f" else np.float64
    aligned = np.empty(shapes.shape, dtype=dtype)
    centre = _centroid(reference)
    for rows, turned in _turn_towards(shapes, reference - centre, resize):
        aligned[rows] = turned + centre
    return aligned


def mean_shape(shapes: np.ndarray, *, resize: bool = False) -> np.ndarray:
    """Return the generalised Procrustes mean in float64, centred, facing as the first shape.

    With `resize`, large and small shapes count alike, and the mean is as large as without it.
    """
    first = shapes[0] - _centroid(shapes[0])
    mean = mean_shape(shapes) if resize else first
    for _ in range(_MAX_ROUNDS):
        previous, total, counts = mean, np.zeros(mean.shape), np.zeros(mean.shape)
        for _, turned in _turn_towards(shapes, mean, resize):
            total += np.nansum(turned, axis=0)
            counts += len(turned) - np.isnan(turned).sum(axis=0)
        mean = total / np.where(counts > 0, counts, np.nan)
        if counts.min() < len(shapes):  # only whole shapes come centred
            mean -= _centroid(mean)
        if resize:  # or it would shrink in every round
            mean *= _size(previous) / _size(mean)
        if np.nansum((mean - previous) ** 2) <= _CONVERGED**2 * np.nansum(mean**2):
            break
    mean = align(mean[None], first)[0]
    return mean - _centroid(mean) if np.isnan(first).any() else mean


def handedness(shapes: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return a number for each shape that changes sign if it is mirrored, whatever its pose.

    It is the least singular value of the shape's product with the reference, both at unit size,
    and is negative where a reflection fits better than any rotation. A flat shape has 0.
    """
    shared = ~np.isnan(shapes + reference).any(axis=2, keepdims=True)
    counts, units = shared.sum(axis=1, keepdims=True).clip(1), []
    for points in (np.where(shared, own, 0.0).astype(np.float64) for own in (shapes, reference)):
        centred = (points - points.sum(axis=1, keepdims=True) / counts) * shared
        units.append(centred / _size(centred))
    products = units[0].transpose(0, 2, 1) @ units[1]
    return np.sign(np.linalg.det(products)) * np.linalg.svd(products, compute_uv=False)[:, -1]


def rigid_motions(shape: np.ndarray, *, resize: bool = False) -> np.ndarray:
    """Return flat, orthonormal rows that span the small changes which `align` removes."""
    centred, axes = shape - shape.mean(axis=0), np.eye(shape.shape[1])
    centred /= np.abs(centred).max() or 1
    shifts = [np.tile(axis, len(shape)) for axis in axes]
    turns = [centred @ (np.outer(a, b) - np.outer(b, a)) for a, b in combinations(axes, 2)]
    return orth(np.column_stack([*shifts, *map(np.ravel, turns + [centred] * resize)])).T


def _size(centred: np.ndarray) -> np.ndarray:
    """Return each shape's centroid size, or 1 for one that is a single point."""
    sizes = np.sqrt(np.nansum(centred**2, axis=(-2, -1), keepdims=True))
    return np.where(sizes > 0, sizes, 1)


def _centroid(points: np.ndarray) -> np.ndarray:
    missing = np.isnan(points).any(axis=1)
    return (points[~missing] if missing.any() else points).mean(axis=0, dtype=np.float64)


def _turn_towards(
    shapes: np.ndarray, target: np.ndarray, resize: bool
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the shapes in chunks, moved and rotated onto a centred target."""
    step = max(1, _CHUNK_VALUES // target.size)
    # A product finds centroids far faster than a mean along the middle axis.
    averaging = np.full((1, len(target)), 1 / len(target))
    for start in range(0, len(shapes), step):
        rows = slice(start, start + step)
        chunk = shapes[rows].astype(np.float64)
        centroids = averaging @ chunk
        if np.isnan(centroids).any() or np.isnan(target).any():
            yield rows, _turn_by_shared_points(chunk, target, resize)
        else:
            chunk -= centroids
            if resize:
                chunk *= _size(target) / _size(chunk)
            yield rows, chunk @ _rotations(chunk, target)


def _turn_by_shared_points(shapes: np.ndarray, target: np.ndarray, resize: bool) -> np.ndarray:
    shared = ~np.isnan(shapes + target).any(axis=2)
    averaging = (shared / shared.sum(axis=1, keepdims=True).clip(1))[:, None]
    target = np.nan_to_num(target)
    centred = shapes - averaging @ np.where(shared[..., None], shapes, 0)
    if resize:
        own, theirs = (
            np.where(shared[..., None], a, 0) for a in (centred, target - averaging @ target)
        )
        centred *= _size(theirs) / _size(own)
    rotations = _rotations(np.where(shared[..., None], centred, 0), target)
    return centred @ rotations + averaging @ target


def _rotations(centred: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the rotation that best takes each shape to the target (Kabsch, 1976)."""
    left, _, right = np.linalg.svd(centred.transpose(0, 2, 1) @ target)
    # Where the best fit is a reflection, the best rotation gives up the weakest axis.
    left[:, :, -1] *= np.sign(np.linalg.det(left @ right))[:, None]
    return left @ right
