"""Normals that point outward, however the triangles are wound."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fairproj.geometry.faces import distinct_triangles


def vertex_normals(vertices: NDArray, faces: NDArray) -> NDArray[np.float64]:
    """Return each vertex's unit normal, or zero for a vertex in no triangle.

    Outward is decided for each connected piece: it is the convex side of an open one, and the
    side that most triangles face on a flat one.
    """
    vertices = np.asarray(vertices, dtype=np.float64)
    faces = distinct_triangles(faces)
    a, b, c = vertices[faces.T]
    normals = np.cross(b - a, c - a)  # Their lengths weight the triangles by area.
    pieces, signs = _consistent_winding(faces)
    normals *= signs[:, None]
    normals *= _outward_signs((a + b + c) / 3, normals, pieces)[pieces, None]

    sums = np.zeros_like(vertices)
    np.add.at(sums, faces, normals[:, None])
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    return np.divide(sums, lengths, out=sums, where=lengths > 0)


def _consistent_winding(faces: NDArray) -> tuple[NDArray, NDArray]:
    """Return each triangle's piece, and -1 for those wound against most of that piece."""
    n_faces = len(faces)
    tails, heads = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    keys = np.minimum(tails, heads) * (faces.max(initial=0) + 1) + np.maximum(tails, heads)
    order = np.argsort(keys)
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    one, other = order[starts[counts == 2]], order[starts[counts == 2] + 1]

    # A graph with a node for either side of each triangle. Neighbours join front to front if
    # they run their shared edge in opposite directions, and otherwise front to back.
    fronts = np.array([one // 3, other // 3 + n_faces * (tails[one] == tails[other])])
    links = np.hstack([fronts, (fronts + n_faces) % (2 * n_faces)])
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(2 * n_faces, 2 * n_faces))
    front, back = connected_components(graph, directed=False)[1].reshape(2, n_faces)

    _, pieces = np.unique(np.minimum(front, back), return_inverse=True)
    signs = np.where(front <= back, 1, -1)
    return pieces, np.where(np.bincount(pieces, signs)[pieces] < 0, -signs, signs)


def _outward_signs(centres: NDArray, normals: NDArray, pieces: NDArray) -> NDArray:
    """Return -1 for each piece whose normals point, on balance, towards its centroid."""
    areas = np.linalg.norm(normals, axis=1)
    totals = np.bincount(pieces, areas)
    moments = np.column_stack([np.bincount(pieces, areas * axis) for axis in centres.T])
    centroids = moments / np.where(totals > 0, totals, 1)[:, None]
    volumes = np.bincount(pieces, np.einsum("ij,ij->i", centres - centroids[pieces], normals))
    return np.where(volumes < -1e-4 * totals**1.5, -1, 1)  # The margin spares flat pieces.
