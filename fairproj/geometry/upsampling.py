"""Barycentric interpolation from a decimated mesh back to the vertices that it came from."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from fairproj.geometry.precision import TOLERANCE

_POINTS_AT_ONCE = 2048


def interpolation(
    points: np.ndarray, kept: np.ndarray, coarse_faces: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners and weights, each (n_points, 3), of the closest coarse surface points.

    The coarse mesh is `points[kept]`. A vertex of it that has no face counts as a triangle
    shrunk to a point.
    """
    coarse = points[kept]
    lone = np.setdiff1d(np.arange(len(kept)), coarse_faces)
    faces = np.vstack([coarse_faces, np.repeat(lone[:, None], 3, axis=1)])
    surface = _Surface(coarse[faces])

    corners = np.zeros((len(points), 3), dtype=np.int64)
    weights = np.zeros((len(points), 3))
    corners[kept], weights[kept, 0] = np.arange(len(kept))[:, None], 1.0
    dropped = np.setdiff1d(np.arange(len(points)), kept)
    for start in range(0, len(dropped), _POINTS_AT_ONCE):
        rows = dropped[start : start + _POINTS_AT_ONCE]
        closest, weights[rows] = surface.project(points[rows])
        corners[rows] = faces[closest]
    return corners, weights


class _Surface:
    """Triangles, indexed by their bounding spheres for exact closest-point queries."""

    def __init__(self, triangles: np.ndarray) -> None:
        self._triangles = triangles
        centres = triangles.mean(axis=1)
        self._radii = np.linalg.norm(triangles - centres[:, None], axis=2).max(axis=1)
        self._landmarks = KDTree(np.vstack([centres, triangles.reshape(-1, 3)]))
        # One tree for each doubling of size, or a single large triangle would widen every search.
        sizes = np.frexp(self._radii + TOLERANCE)[1]
        groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
        self._groups = [(group, KDTree(centres[group])) for group in groups]

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's closest triangle, the first if tied, and its weights there."""
        point, triangle = self._candidates(points)
        distances, weights = _closest_points(self._triangles[triangle] - points[point, None])
        least = np.full(len(points), np.inf)
        np.minimum.at(least, point, distances)
        order = np.lexsort((triangle, distances > least[point] + TOLERANCE, point))
        best = order[np.searchsorted(point[order], np.arange(len(points)))]
        return triangle[best], weights[best]

    def _candidates(self, points: np.ndarray) -> np.ndarray:
        """Pair each point with the triangles that may be as near as a known surface point."""
        reach = self._landmarks.query(points)[0] + 2 * TOLERANCE
        pairs = []
        for group, tree in self._groups:
            found = tree.query_ball_point(points, reach + self._radii[group].max())
            point = np.repeat(np.arange(len(points)), [len(near) for near in found])
            member = np.array([index for near in found for index in near], dtype=np.int64)
            gap = np.linalg.norm(points[point] - tree.data[member], axis=1) - reach[point]
            pairs.append(np.stack([point, group[member]])[:, gap <= self._radii[group[member]]])
        return np.hstack(pairs)


def _closest_points(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each triangle's distance from the origin, and the weights of its closest point."""
    following = np.roll(triangles, -1, axis=1)
    sides = following - triangles
    lengths = np.square(sides).sum(axis=2)
    along = np.clip(-(triangles * sides).sum(axis=2) / np.maximum(lengths, TOLERANCE**2), 0, 1)
    on_sides = (1 - along[..., None]) * np.eye(3) + along[..., None] * np.roll(np.eye(3), 1, axis=1)

    # The foot of the perpendicular, weighted by the areas that it cuts off. If it falls outside,
    # or the triangle has no area, this is merely some point of the triangle, and a side wins.
    normals = np.cross(sides[:, 0], sides[:, 1])
    areas = (np.cross(following, np.roll(triangles, 1, axis=1)) * normals[:, None]).sum(axis=2)
    areas = np.maximum(areas, np.finfo(float).tiny)
    inside = areas / areas.sum(axis=1, keepdims=True)

    options = np.concatenate([on_sides, inside[:, None]], axis=1)
    distances = np.linalg.norm(options @ triangles, axis=2)
    least = distances.min(axis=1)
    best = (distances <= least[:, None] + TOLERANCE).argmax(axis=1)
    return least, options[np.arange(len(best)), best]
