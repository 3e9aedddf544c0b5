"""Telling the two hemispheres apart, and which way each faces."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_REMEDY = "Pass left, which is True at each vertex of the left hemisphere"
_NAMES_THE_LEFT = re.compile(r"(?<![a-z])(l|lh|left)(?![a-z])", re.IGNORECASE)


def find_left(vertices: NDArray, faces: NDArray, left: ArrayLike | None) -> NDArray:
    """Return whether each vertex is in the left hemisphere."""
    if left is not None:
        return _check_left(np.asarray(left), len(vertices), faces)
    edges = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    graph = coo_array((np.ones(faces.size), edges), shape=(len(vertices), len(vertices)))
    pieces = connected_components(graph, directed=False)[1]
    if (count := len(np.unique(pieces[faces]))) != 2:
        raise ValueError(
            f"The surface has {count} connected piece(s), not two hemispheres. {_REMEDY}, or draw "
            "a single surface with EffectDisplay."
        )
    first = pieces == pieces[faces.min()]
    if rightward(vertices, faces, first)[0] != 1:
        raise ValueError(
            "The first hemisphere does not lie towards -x of the second, so either it is the right "
            f"one or the coordinates are not RAS. {_REMEDY}."
        )
    return first


def rightward(vertices: NDArray, faces: NDArray, left: NDArray) -> NDArray:
    """Return the axis from left to right. Hemispheres that overlap are taken to be in RAS."""
    used = np.unique(faces)
    one, other = vertices[used[left[used]]], vertices[used[~left[used]]]
    apart = other.mean(axis=0) - one.mean(axis=0)
    axis = np.abs(apart).argmax()
    if abs(apart[axis]) < (np.ptp(one[:, axis]) + np.ptp(other[:, axis])) / 4:
        return np.eye(3)[0]
    return np.eye(3)[axis] * np.sign(apart[axis])


def left_then_right(columns: Sequence[Any]) -> list[Any]:
    """Order two columns by their names, since overlapping surfaces do not tell."""
    lefts = [name for name in columns if _NAMES_THE_LEFT.search(str(name))]
    if len(columns) != 2 or len(lefts) != 1:
        raise ValueError(
            f"Say which of the meshes {list(columns)} are the hemispheres, as part=(left, right), "
            "or name the one that holds both."
        )
    return sorted(columns, key=lambda name: name not in lefts)


def _check_left(left: NDArray, n_vertices: int, faces: NDArray) -> NDArray:
    if left.dtype != bool or left.shape != (n_vertices,):
        raise ValueError(
            f"left must hold True or False for each of {n_vertices} vertices; got {left.dtype} of "
            f"shape {left.shape}."
        )
    if not (left[faces].all(axis=1).any() and (~left[faces]).all(axis=1).any()):
        raise ValueError(f"left leaves one hemisphere without a triangle. {_REMEDY}.")
    return left
