"""Positions for the vertices of a surface that have none."""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import splu


def span_holes(shapes: np.ndarray, faces: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return (n, n_vertices, 3) shapes with each missing vertex at the mean of its neighbours.

    That stretches a membrane over each hole. A piece that is missing whole stays NaN.
    """
    edges = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    graph = coo_array((np.ones(faces.size), edges), shape=(len(missing), len(missing))).tocsr()
    graph = ((graph + graph.T) > 0).astype(np.float64)
    pieces = connected_components(graph, directed=False)[1]
    known = np.flatnonzero(~missing)
    free = np.flatnonzero(missing & np.isin(pieces, pieces[known]))
    spanned = np.where(missing[:, None], np.nan, shapes)
    if free.size:
        rows = laplacian(graph).tocsr()[free]
        solver, rim = splu(rows[:, free].tocsc()), rows[:, known]
        for shape in spanned:
            shape[free] = solver.solve(-(rim @ shape[known]))
    return spanned
