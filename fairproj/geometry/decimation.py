"""Quadric edge collapse (Garland and Heckbert, 1997), always onto one of the edge's ends."""

from __future__ import annotations

import heapq
import math
from operator import add, mul

import numpy as np

from fairproj.geometry.faces import distinct_triangles
from fairproj.geometry.precision import TOLERANCE

# The weight of a vertex's distance from its own position, beside that from its faces' planes.
# Planes alone make every collapse of a flat region free, and one vertex would swallow it.
_SPRING = 1e-2
# Costs are compared in steps of this many doublings, and then by index, so that the ties of a
# regular or symmetric mesh are not left to rounding.
_COST_STEP = 0.25


class Decimation:
    """A standardised mesh that is thinned, step by step, to a subset of its vertices."""

    def __init__(self, points: np.ndarray, faces: np.ndarray) -> None:
        self._faces = faces
        # The loop is scalar, where lists are several times faster than arrays.
        rows, columns = np.triu_indices(4)
        lifted = np.column_stack([points, np.ones(len(points))])
        monomials = lifted[:, rows] * lifted[:, columns] * np.where(rows == columns, 1, 2)
        self._monomials = monomials.tolist()
        self._quadrics = _quadrics(points, faces)[:, rows, columns].tolist()
        # Each living vertex, with the original vertices that it stands for.
        self._members = {vertex: [vertex] for vertex in range(len(points))}
        self._neighbours: list[set[int]] = [set() for _ in points]
        edges = {
            (min(a, b), max(a, b)) for a, b in faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()
        }
        for a, b in edges:
            self._neighbours[a].add(b)
            self._neighbours[b].add(a)
        self._unused = [vertex for vertex, near in enumerate(self._neighbours) if not near]
        self._heap = [self._offer(a, b) for a, b in edges]
        heapq.heapify(self._heap)

    def reduce_to(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the `size` original vertices that are left, and their faces, renumbered.

        Vertices that no face uses go first. A component loses its last vertex only when there
        are more components than places, and then the smallest go.
        """
        members = self._members
        while len(members) > size and self._unused:
            del members[self._unused.pop()]
        while len(members) > size and self._heap:
            _, target, source = offer = heapq.heappop(self._heap)
            if target in members and source in members:
                # Quadrics only grow, so a stale cost is a lower bound and can wait until here.
                current = self._offer(target, source)
                if current == offer:
                    self._collapse(target, source)
                else:
                    heapq.heappush(self._heap, current)
        for vertex in sorted(members, key=lambda v: -len(members[v]))[size:]:
            del members[vertex]

        renumbered = np.full(len(self._quadrics), -1)
        for number, group in enumerate(members.values()):
            renumbered[group] = number
        return np.array(list(members), dtype=np.int64), distinct_triangles(renumbered[self._faces])

    def _offer(self, a: int, b: int) -> tuple[int, int, int]:
        """Return the cheaper way to collapse an edge, as (cost, target, source)."""
        quadric = list(map(add, self._quadrics[a], self._quadrics[b]))
        return min((self._cost(quadric, a), a, b), (self._cost(quadric, b), b, a))

    def _cost(self, quadric: list[float], vertex: int) -> int:
        error = max(sum(map(mul, quadric, self._monomials[vertex])), TOLERANCE**2)
        return round(math.log2(error) / _COST_STEP)

    def _collapse(self, target: int, source: int) -> None:
        self._quadrics[target] = list(map(add, self._quadrics[target], self._quadrics[source]))
        self._members[target] += self._members.pop(source)
        for vertex in self._neighbours[source]:
            near = self._neighbours[vertex]
            near.remove(source)
            if vertex != target and target not in near:
                near.add(target)
                self._neighbours[target].add(vertex)
                heapq.heappush(self._heap, self._offer(target, vertex))


def _quadrics(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return each vertex's error as a 4 × 4 form in homogeneous coordinates."""
    corners = points[faces]
    sides = corners - np.roll(corners, 1, axis=1)
    normals = np.cross(sides[:, 0], sides[:, 1])
    # A sliver's normal is mostly rounding error, so it fades out instead of being normalised.
    floor = 1e-2 * np.square(sides).sum(axis=(1, 2)) + TOLERANCE**2
    normals /= np.maximum(np.linalg.norm(normals, axis=1), floor)[:, None]
    planes = np.column_stack([normals, -(normals * corners[:, 0]).sum(axis=1)])

    axes = np.dstack([np.broadcast_to(np.eye(3), (len(points), 3, 3)), -points])
    quadrics = _SPRING * axes.transpose(0, 2, 1) @ axes
    np.add.at(quadrics, faces, (planes[:, :, None] * planes[:, None, :])[:, None])
    return quadrics
