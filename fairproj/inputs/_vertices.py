"""Checking arrays that hold something for each vertex."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fairproj._data.table import check_size
from fairproj.inputs._arrays import stack_rows

_MAX_VALUES = 3_000_000


def as_rows(X: Any) -> np.ndarray:
    """Return an array of numbers with a mesh a row, copied only if it was not one array yet."""
    rows = stack_rows(X, "Register every mesh to one template")
    if rows.ndim not in (2, 3) or not rows.size:
        raise ValueError(
            f"X has shape {rows.shape}, but meshes are (n, vertices, 3) or flattened. Reshape your "
            "data; a single mesh is mesh[None]. To read files, use fairproj.io.read_meshes."
        )
    remedy = "That is a million vertices: decimate the template, and resample the meshes to it"
    check_size(rows[0].size, _MAX_VALUES, "values in a mesh", remedy)
    return rows


def check_template(template: Any, faces: Any) -> np.ndarray | None:
    if template is None:
        return None
    points = np.array(template, dtype=np.float64)
    dimensions = [(2,), (3,)] if faces is None else [(3,)]
    if points.shape[1:] not in dimensions or not points.size or not np.isfinite(points).all():
        raise ValueError(
            "template must be finite coordinates of shape (n_vertices, 3), or (n_landmarks, 2) "
            f"without faces; got {points.shape}."
        )
    return points


def vertex_shape(
    shape: tuple[int, ...], faces: Any, template: np.ndarray | None
) -> tuple[int, int]:
    """Return the vertices and channels of a row, which may be flat."""
    if template is not None:
        n_vertices = len(template)
        if shape[0] == n_vertices or (len(shape) == 1 and shape[0] % n_vertices == 0):
            return n_vertices, math.prod(shape) // n_vertices
        raise ValueError(
            f"Each row of X has shape {shape}, but the template has {n_vertices} vertices. "
            f"Pass ({n_vertices}, channels) for each row, or that flattened."
        )
    if len(shape) == 1:
        one_each = faces is not None and np.size(faces) > 0 and shape[0] == np.max(faces) + 1
        shape = (shape[0], 1) if one_each or shape[0] % 3 else (shape[0] // 3, 3)
    if faces is not None and shape[1] != 3:
        raise ValueError(
            f"X reads as {shape[0]} vertices with {shape[1]} value(s) each, not three coordinates. "
            "For values on a surface pass Mesh(faces, template=vertices); for coordinates, "
            "arrange X as (n, vertices, 3)."
        )
    return shape[0], shape[1]


def are_coordinates(n_channels: int, template: np.ndarray | None) -> bool:
    """Say whether a vertex's values are its position."""
    if template is None:
        return n_channels in (2, 3)
    if n_channels == 3 and template.shape[1] == 2:
        raise ValueError(
            "X has three coordinates a landmark, but the template has two. Give both the same."
        )
    return n_channels == template.shape[1]
