"""What the file formats share."""

import re

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj.geometry.faces import check_faces


def decode(data: bytes, comment: str = "#") -> str:
    """Return the text with LF line ends, less all that follows the pattern ``comment``."""
    text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(f"(?m){comment}.*", "", text)


def filled_lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line]


def check_row_count(rows: list[str], declared: int) -> None:
    if len(rows) != declared:
        raise ValueError(f"Its header declares {declared} rows of data, but {len(rows)} follow.")


def triangulate(corners: NDArray, sizes: NDArray) -> NDArray:
    """Split polygons, given as all their corners in a row and their sizes, into fans."""
    if (sizes < 3).any():
        raise ValueError(f"Face {np.argmax(sizes < 3) + 1} has fewer than three corners.")
    hub = np.repeat(np.cumsum(sizes) - sizes, sizes - 2)
    # A polygon has two more corners than triangles, so each one puts the count two behind.
    rim = np.arange(len(hub)) + np.repeat(2 * np.arange(len(sizes)), sizes - 2)
    return corners[np.column_stack([hub, rim + 1, rim + 2])]


def to_float32(values: ArrayLike) -> NDArray[np.float32]:
    """Return a copy with NaN for what is masked, and infinity for what is too large."""
    if np.iscomplexobj(values):
        raise ValueError("Complex numbers cannot be stored. Pass their real parts or magnitudes.")
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.ma.array(values, dtype=np.float32, copy=True).filled(np.nan))


def check_mesh(vertices: ArrayLike, faces: ArrayLike | None) -> tuple[NDArray, NDArray | None]:
    """Return float32 vertices and int64 triangles, or None for a point cloud."""
    points = to_float32(vertices)
    if points.ndim != 2 or points.shape[1] != 3 or not len(points):
        raise ValueError(f"A mesh's vertices must have shape (n_vertices, 3); got {points.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(points).all(axis=1))):
        raise ValueError(
            f"Vertex {bad[0]} (counting from 0) is {points[bad[0]].tolist()}, but coordinates "
            "must be finite. Replace any NaN or infinite value with a position."
        )
    if faces is None or not np.size(faces):
        return points, None
    return points, check_faces(faces, len(points))
