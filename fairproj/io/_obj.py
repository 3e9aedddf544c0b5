"""Wavefront OBJ. General readers split vertices at texture seams, which loses their order."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairproj.io._common import decode, triangulate


def read_obj(path: Path) -> tuple[NDArray, NDArray]:
    text = "\n" + decode(path.read_bytes()).replace("\\\n", " ")
    vertex_lines = _lines("v", text)
    if not vertex_lines:
        raise ValueError("It has no vertices: no line of UTF-8 text starts with 'v'.")
    vertices = np.loadtxt(vertex_lines, usecols=(1, 2, 3), ndmin=2)

    corners, sizes = _parse_polygons("\n".join(_lines("f", text)))
    indices = corners - 1
    if (corners < 0).any():  # These count back from the latest vertex before their own line.
        is_vertex = np.array([line[0] == "v" for line in _lines("[vf]", text)])
        n_before = np.repeat(np.cumsum(is_vertex)[~is_vertex], sizes)
        indices = np.where(corners < 0, corners + n_before, indices)
    if len(bad := corners[(indices < 0) | (indices >= len(vertices))]):
        raise ValueError(
            f"A face has the index {bad[0]}, but the vertices are numbered 1 to {len(vertices)}."
        )
    return vertices, triangulate(indices, sizes)


def write_obj(
    path: Path, vertices: NDArray, faces: NDArray, values: None, comment: str = ""
) -> None:
    with path.open("wb") as file:
        # Nine digits hold any float32.
        np.savetxt(file, vertices, fmt="v %.9g %.9g %.9g", header=comment)
        np.savetxt(file, faces + 1, fmt="f %d %d %d")


def _lines(keyword: str, text: str) -> list[str]:
    # A literal newline is found several times faster than the anchor ^.
    return re.findall(rf"\n[^\S\n]*({keyword}\b.*)", text)


@lru_cache(maxsize=1)  # Registered scans repeat the same faces, which are most of the work.
def _parse_polygons(lines: str) -> tuple[NDArray, NDArray]:
    polygons = [line.split()[1:] for line in re.sub(r"/\S*", "", lines).splitlines()]
    corners = np.array([corner for polygon in polygons for corner in polygon], dtype=np.int64)
    return corners, np.array([len(polygon) for polygon in polygons], dtype=np.int64)
