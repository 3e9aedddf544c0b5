"""The ever coarser copies of a template on which a spiral network runs."""

from __future__ import annotations

import copy
import math
from functools import lru_cache
from typing import TypedDict

import numpy as np

from fairproj.geometry.decimation import Decimation
from fairproj.geometry.faces import check_faces, distinct_triangles
from fairproj.geometry.precision import standardise
from fairproj.geometry.spirals import find_spirals
from fairproj.geometry.upsampling import interpolation

SPIRAL_LENGTH = 9
REDUCTION = 4


class Level(TypedDict):
    """A mesh of n vertices, and how it relates to the next one, of ceil(n / 4)."""

    spirals: np.ndarray  # (n, 9): each vertex, then its neighbours
    kept: np.ndarray  # (ceil(n / 4),), ascending: the vertices that make up the next mesh
    corners: np.ndarray  # (n, 3): the next mesh's vertices from which each one is interpolated
    weights: np.ndarray  # (n, 3): their barycentric weights


def build_hierarchy(template: np.ndarray, faces: np.ndarray, n_levels: int) -> list[Level]:
    """Return `n_levels` levels, finest first, whatever the template's units and position."""
    template = np.asarray(template, dtype=np.float64)
    if template.ndim != 2 or template.shape[1] != 3:
        raise ValueError(f"template must have shape (n_vertices, 3); got {template.shape}.")
    finite = np.isfinite(template).all(axis=1)
    if not finite.all():
        raise ValueError(f"template has a NaN or infinite value at vertex {finite.argmin()}.")
    faces = check_faces(faces, len(template))
    return copy.deepcopy(_build(standardise(template).tobytes(), faces.tobytes(), n_levels))


# Arrays come as bytes so that the cache is keyed by their content.
@lru_cache(maxsize=8)
def _build(point_bytes: bytes, face_bytes: bytes, n_levels: int) -> list[Level]:
    template = np.frombuffer(point_bytes, dtype=np.float64).reshape(-1, 3)
    faces = distinct_triangles(np.frombuffer(face_bytes, dtype=np.int64).reshape(-1, 3))
    decimation = Decimation(template, faces)
    vertices = np.arange(len(template))
    levels = []
    for _ in range(n_levels):
        points = template[vertices]
        spirals = find_spirals(points, faces, SPIRAL_LENGTH)
        survivors, faces = decimation.reduce_to(math.ceil(len(vertices) / REDUCTION))
        kept = np.searchsorted(vertices, survivors)
        corners, weights = interpolation(points, kept, faces)
        levels.append(Level(spirals=spirals, kept=kept, corners=corners, weights=weights))
        vertices = survivors
    return levels
