"""The ordered neighbourhoods that a spiral convolution reads (Gong et al., 2019)."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from fairproj.geometry.precision import rank_with_ties


def find_spirals(points: np.ndarray, faces: np.ndarray, length: int) -> np.ndarray:
    """Return, for each vertex, itself and then its neighbours ring by ring: (n_vertices, length).

    Where the rings run out, the nearest other vertices follow, and then the centre again.
    """
    rims: list[list[tuple[int, int]]] = [[] for _ in points]
    for a, b, c in faces.tolist():
        rims[a].append((b, c))
        rims[b].append((c, a))
        rims[c].append((a, b))
    rings = [_ring(rim) for rim in rims]
    spirals = [_spiral(centre, rings, length) for centre in range(len(points))]

    short = [centre for centre, spiral in enumerate(spirals) if len(spiral) < length]
    if short:
        for centre, nearest in zip(short, _nearest(points, short, length).tolist(), strict=True):
            found = dict.fromkeys(spirals[centre] + nearest)
            spirals[centre] = [*found, *[centre] * length][:length]
    return np.array(spirals, dtype=np.int64)


def _ring(rim: list[tuple[int, int]]) -> list[int]:
    """Order a vertex's neighbours by walking the edges that lie opposite it.

    The walk follows the triangles' orientation where it can, goes against it across a flipped
    triangle, and starts afresh for each fan of a non-manifold vertex.
    """
    onward: dict[int, list[int]] = {}
    for start, end in sorted(rim):
        onward.setdefault(start, []).insert(0, end)
        onward.setdefault(end, []).append(start)
    ring: dict[int, None] = {}
    # An open fan is walked from an end, so that it comes out in one piece.
    ends = {end for _, end in rim}
    for vertex in sorted(onward, key=lambda v: (len(onward[v]) > 1, v in ends, v)):
        while vertex not in ring:
            ring[vertex] = None
            vertex = next((v for v in onward[vertex] if v not in ring), vertex)
    return list(ring)


def _spiral(centre: int, rings: list[list[int]], length: int) -> list[int]:
    spiral, reached_from = [centre], {centre: centre}
    for vertex in spiral:
        ring = rings[vertex]
        # Turning from the way in keeps an outer ring running in the inner one's direction.
        turn = 0 if vertex == centre else ring.index(reached_from[vertex])
        for step in range(turn - len(ring), turn):
            if ring[step] not in reached_from:
                reached_from[ring[step]] = vertex
                spiral.append(ring[step])
                if len(spiral) == length:
                    return spiral
    return spiral


def _nearest(points: np.ndarray, centres: list[int], count: int) -> np.ndarray:
    # The spare candidates let the index, not rounding, settle a tie for the last place.
    places = np.arange(min(3 * count, len(points))) + 1
    distances, indices = KDTree(points).query(points[centres], places)
    order = np.lexsort((indices, rank_with_ties(distances)))
    return np.take_along_axis(indices, order[:, :count], axis=1)
