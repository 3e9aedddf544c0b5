"""Checks and clean-up of a mesh's triangles."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike


def check_faces(faces: ArrayLike, n_vertices: int) -> np.ndarray:
    """Return the triangles as int64 of shape (n_faces, 3), or say what is wrong with them."""
    expected = "faces must have shape (n_faces, 3), one triangle a row"
    try:
        array = np.asarray(faces)
    except ValueError as error:
        raise ValueError(f"{expected}, but its rows differ in length.") from error
    if array.ndim != 2 or array.shape[1] != 3 or not len(array):
        raise ValueError(f"{expected}; got shape {array.shape}.")
    if array.dtype == object:
        array = np.array(array.tolist())
    if array.dtype.kind not in "iuf":
        raise ValueError(f"faces must hold integer vertex indices; got dtype {array.dtype}.")

    def refuse(wrong: np.ndarray, reason: str) -> None:
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise ValueError(f"faces has index {array[row, column]} in row {row}, {reason}.")

    refuse(array != np.floor(array), "but vertex indices must be integers")
    refuse(array < 0, "but vertex indices cannot be negative")
    reason = f"but the mesh has {n_vertices} vertices, numbered 0 to {n_vertices - 1}"
    if array.min() >= 1 and array.max() == n_vertices:
        reason += ". The indices seem to be counted from 1: pass faces - 1"
    refuse(array >= n_vertices, reason)
    return array.astype(np.int64)


def distinct_triangles(faces: np.ndarray) -> np.ndarray:
    """Drop the faces that repeat a corner, or an earlier face in either orientation."""
    corners, first = np.unique(np.sort(faces, axis=1), axis=0, return_index=True)
    return faces[np.sort(first[np.diff(corners, axis=1).all(axis=1)])]


def faces_among(faces: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return the triangles whose corners the mask keeps, numbered as among the kept vertices."""
    return (np.cumsum(kept) - 1)[faces[kept[faces].all(axis=1)]]
