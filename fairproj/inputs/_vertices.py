"""Checking arrays that hold something for each vertex."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from fairproj.inputs._kind import blocks


def as_rows(X: Any) -> np.ndarray:
    """Return an array of numbers with a mesh a row, copied only if it was not one array yet."""
    if issparse(X):
        raise TypeError("Sparse input is not supported for meshes. Use X.toarray().")
    if isinstance(X, pd.DataFrame) and X.shape[1] == 1:
        X = X.iloc[:, 0]
    if isinstance(X, list | tuple | pd.Series) or (
        np.ndim(X) == 1 and np.asarray(X).dtype == object
    ):
        X = list(X)
        for row, mesh in enumerate(X):
            if np.shape(mesh) != np.shape(X[0]):
                raise ValueError(
                    f"Row {row} of X has shape {np.shape(mesh)}, but row 0 has {np.shape(X[0])}. "
                    "Register every mesh to one template, and drop the rows that have none."
                )
    try:
        rows = np.asarray(X)
        if rows.dtype.kind not in "biuf":
            rows = np.where(pd.isna(rows), np.nan, rows).astype(np.float64, casting="unsafe")
    except (TypeError, ValueError) as error:
        raise ValueError(
            "Meshes must hold numbers only. For a DataFrame with a mesh in one column and other "
            'data beside it, pass inputs=Combined({"column": Mesh(faces)}).'
        ) from error
    if rows.ndim not in (2, 3) or not rows.size:
        raise ValueError(
            f"X has shape {rows.shape}, but meshes are (n, vertices, 3) or flattened. Reshape your "
            "data; a single mesh is mesh[None]. To read files, use fairproj.io.read_meshes."
        )
    return rows


def check_template(template: Any) -> np.ndarray | None:
    if template is None:
        return None
    points = np.array(template, dtype=np.float64)
    if points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all():
        raise ValueError(
            f"template must be finite coordinates of shape (n_vertices, 3); got {points.shape}."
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


def check_finite(X: np.ndarray, n_channels: int) -> None:
    for rows in blocks(len(X), X[0].size):
        finite = np.isfinite(X[rows])
        if not finite.all():
            row, place = divmod(int(finite.argmin()), X[0].size)
            raise ValueError(
                f"Row {rows.start + row} of X has NaN or infinity at vertex {place // n_channels}. "
                "Repair that mesh, or drop it."
            )
