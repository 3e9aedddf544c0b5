"""PLY and OFF, through trimesh.

Its parsers trip on comments and blank lines and accept files that end early, so they are handed
clean text whose length has been checked.
"""

import re
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairproj._extras import import_optional
from fairproj.io._common import decode, filled_lines, triangulate


def read_off(data: bytes) -> tuple[NDArray, NDArray]:
    text = decode(data)
    header = re.search(r"\b(?:ST)?C?N?OFF\s*(\d+)\s+(\d+).*", text)
    if not header:
        raise ValueError("It does not start with 'OFF' and the numbers of vertices and faces.")
    n_vertices, n_faces = map(int, header.groups())
    rows = filled_lines(text[header.end() :])
    _check_row_count(rows, n_vertices + n_faces)
    _check_face_rows(rows[n_vertices:])
    clean = "\n".join(["OFF", f"{n_vertices} {n_faces} 0", *rows])
    off = import_optional("trimesh.exchange.off", "Reading OFF files")
    mesh = off.load_off(BytesIO(clean.encode()))
    return mesh["vertices"], mesh["faces"]


def read_ply(data: bytes) -> tuple[NDArray, NDArray | None]:
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n?|\n)", data)
    if not end:
        raise ValueError("It has no PLY header that closes with 'end_header'.")
    comment = r"^[ \t]*(comment|obj_info)"
    lines = filled_lines(decode(data[: end.end()], comment))
    header = "".join(" ".join(line.split()) + "\n" for line in lines)
    counts = {name: int(count) for name, count in re.findall(r"element (\S+) (\d+)", header)}
    if not counts.get("vertex"):
        raise ValueError("Its header declares no vertices.")

    body = data[end.end() :]
    if "format ascii" in header:
        rows = filled_lines(decode(body, comment))
        _check_row_count(rows, sum(counts.values()))
        if list(counts)[-1] == "face" and re.search(r"element face \d+\nproperty list", header):
            _check_face_rows(rows[len(rows) - counts["face"] :])
        body = "\n".join(rows).encode()

    ply = import_optional("trimesh.exchange.ply", "Reading PLY files")
    # fix_texture would split the vertices on texture seams.
    mesh = ply.load_ply(BytesIO(header.encode() + body), fix_texture=False, skip_materials=True)
    if "faces" not in mesh:
        if counts.get("face") or counts.get("tristrips"):
            raise ValueError("Its header declares faces, but no list of polygons follows.")
        return mesh["vertices"], None
    polygons = mesh["faces"]
    return mesh["vertices"], triangulate(
        polygons.ravel(), np.full(len(polygons), polygons.shape[1])
    )


def write_off(path: Path, vertices: NDArray, faces: NDArray, values: None) -> None:
    trimesh = import_optional("trimesh", "Writing OFF files")
    trimesh.Trimesh(vertices, faces, process=False).export(path, file_type="off")


def write_ply(path: Path, vertices: NDArray, faces: NDArray, values: NDArray | None) -> None:
    trimesh = import_optional("trimesh", "Writing PLY files")
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    # MeshLab colours by the one scalar that is named quality.
    if values is not None and values.ndim == 1:
        mesh.vertex_attributes["quality"] = values
    elif values is not None:
        mesh.vertex_attributes["quality"] = np.linalg.norm(values, axis=1)
        mesh.vertex_attributes.update(zip(["value_x", "value_y", "value_z"], values.T, strict=True))
    mesh.export(path, file_type="ply")


def _check_row_count(rows: list[str], declared: int) -> None:
    if len(rows) != declared:
        raise ValueError(f"Its header declares {declared} rows of data, but {len(rows)} follow.")


def _check_face_rows(rows: list[str]) -> None:
    for row in rows:
        size, *rest = row.split()
        if not 3 <= int(size) <= len(rest):
            raise ValueError(f"The face {row!r} is incomplete.")
