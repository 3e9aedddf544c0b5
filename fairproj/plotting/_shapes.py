"""Checking what a Display is given, and making it fit to draw."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj.geometry.faces import check_faces
from fairproj.geometry.holes import span_holes
from fairproj.geometry.normals import vertex_normals


class Heatmap(NamedTuple):
    """An effect on a shape in three dimensions."""

    vertices: NDArray  # NaN where there is nowhere to draw one
    faces: NDArray | None
    values: NDArray  # what colours each vertex, before the mask
    label: str
    shown: NDArray  # whether each vertex passes the mask
    arrows: NDArray | None  # zero where a landmark has no value, or does not pass the mask


def check_points(name: str, points: ArrayLike, ndim: int = 2) -> NDArray:
    """Return points in three dimensions. Those in a plane lie at z = 0."""
    array = np.asarray(points, dtype=np.float64)
    if array.ndim != ndim or array.shape[-1] not in (2, 3) or not array.size:
        expected = "(n_vertices, 2 or 3)" if ndim == 2 else "(n_frames, n_vertices, 2 or 3)"
        raise ValueError(f"{name} must have shape {expected}; got {array.shape}.")
    placed = array[..., ~_missing(array), :]
    if np.isinf(array).any() or not placed.size:
        raise ValueError(
            f"{name} holds infinity, or nothing but NaN. Coordinates must be finite, except for "
            "the NaN of a missing vertex."
        )
    if not np.ptp(placed, axis=-2).any():
        raise ValueError(f"{name} has all its points in one place. Pass the shape to draw.")
    return _in_space(array)


def place(shapes: NDArray, faces: ArrayLike | None) -> tuple[NDArray, NDArray | None, NDArray]:
    """Return frames with their holes spanned, the triangles to draw, and the missing vertices."""
    missing = _missing(shapes)
    if faces is None:
        return np.where(missing[:, None], np.nan, shapes), None, missing
    triangles = check_faces(faces, shapes.shape[1])
    if missing.any():
        shapes = span_holes(shapes, triangles, missing)
        triangles = triangles[~_missing(shapes)[triangles].any(axis=1)]
        if not len(triangles):
            raise ValueError("Every triangle's vertices are NaN. Pass the shape to draw.")
    return shapes, triangles, missing


def heatmap(
    vertices: ArrayLike, faces: ArrayLike | None, effect: ArrayLike, mask: ArrayLike | None
) -> Heatmap:
    (points,), triangles, missing = place(check_points("vertices", vertices)[None], faces)
    change, shape = np.asarray(effect, dtype=np.float64), np.shape(vertices)
    if change.shape not in {shape, shape[:1]}:
        raise ValueError(
            f"effect must have shape {shape} or {shape[:1]}, a vector or a number for each "
            f"vertex; got {change.shape}."
        )
    shown, arrows = _check_mask(mask, change.shape), None
    if change.ndim == 1:
        values, label = change, "Change"
    elif triangles is None:
        values, label, arrows = np.linalg.norm(change, axis=1), "Displacement", _in_space(change)
    else:
        values = np.einsum("va,va->v", _in_space(change), vertex_normals(points, triangles))
        label = "Outward displacement"
    values = np.where(missing, np.nan, values)
    if arrows is not None:
        arrows = np.where((shown & np.isfinite(values))[:, None], arrows, 0)
    return Heatmap(points, triangles, values, label, shown, arrows)


def _check_mask(mask: ArrayLike | None, shape: tuple[int, ...]) -> NDArray:
    array = np.ones(shape, dtype=bool) if mask is None else np.asarray(mask)
    if array.dtype != bool or array.shape not in {shape, shape[:1]}:
        raise ValueError(
            f"mask must hold True or False for each of {shape[0]} vertices; got {array.dtype} "
            f"of shape {array.shape}."
        )
    return array.reshape(len(array), -1).sum(axis=1) > 0


def _missing(shapes: NDArray) -> NDArray:
    """Return whether each vertex is NaN in any frame."""
    return np.isnan(shapes).reshape(-1, *shapes.shape[-2:]).any(axis=(0, 2))


def _in_space(vectors: NDArray) -> NDArray:
    return np.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, 3 - vectors.shape[-1])])
