"""Geomview's OFF, as text."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairproj.io._common import check_row_count, decode, filled_lines, triangulate


def read_off(path: Path) -> tuple[NDArray, NDArray]:
    text = decode(path.read_bytes())
    if re.search(r"OFF\s+BINARY", text):
        raise ValueError("It is a binary OFF file, but only OFF as text is supported.")
    header = re.search(r"\b(?:ST)?C?N?OFF\s*(\d+)\s+(\d+).*", text) or re.match(
        r"\s*(\d+)[ \t]+(\d+)[ \t]+\d+[ \t]*\n", text
    )
    if not header:
        raise ValueError("It does not start with 'OFF' and the numbers of vertices and faces.")
    n_vertices, n_faces = map(int, header.groups())
    if not n_vertices:
        raise ValueError("Its header declares no vertices.")
    rows = filled_lines(text[header.end() :])
    check_row_count(rows, n_vertices + n_faces)

    corners, sizes = [], []
    for row in rows[n_vertices:]:
        size, *rest = row.split()
        if not 3 <= int(size) <= len(rest):
            raise ValueError(f"The face {row!r:.80} is incomplete.")
        corners += rest[: int(size)]  # A colour may follow.
        sizes.append(int(size))
    vertices = np.loadtxt(rows[:n_vertices], usecols=(0, 1, 2), ndmin=2)
    return vertices, triangulate(np.array(corners, np.int64), np.array(sizes, np.int64))


def write_off(path: Path, vertices: NDArray, faces: NDArray, values: None) -> None:
    with path.open("wb") as file:
        file.write(f"OFF\n{len(vertices)} {len(faces)} 0\n".encode())
        np.savetxt(file, vertices, fmt="%.9g")  # Nine digits hold any float32.
        np.savetxt(file, faces, fmt="3 %d %d %d")
