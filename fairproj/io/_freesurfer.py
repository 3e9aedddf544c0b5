"""FreeSurfer's surfaces, morphometry files and MGH maps, through nibabel.

nibabel allocates what a header declares and returns what it finds, so lengths are checked first.
"""

import gzip
from math import prod
from pathlib import Path
from struct import unpack
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from fairproj._extras import import_optional
from fairproj.io._files import FixableError
from fairproj.io._inflation import allowed_bytes, chunks

SURFACE_MAGIC = b"\xff\xff\xfe"
MORPHOMETRY_MAGIC = b"\xff\xff\xff"
_VERSION = b"\0\0\0\1"
_HEADER_BYTES = 284
_FSAVERAGE_SIZES = {10 * 4**order + 2 for order in range(3, 8)}  # fsaverage3 to fsaverage
_WIDEST_SCAN = 1024


def read_surface(path: Path) -> tuple[NDArray, NDArray]:
    with path.open("rb") as file:
        magic = file.read(3)
        if magic == MORPHOMETRY_MAGIC:
            raise FixableError(
                "It holds values, and no surface. To read it, use read_vertex_values."
            )
        if magic != SURFACE_MAGIC:
            raise ValueError("It is not a FreeSurfer surface of triangles.")
        file.readline()  # Who made it, and when.
        file.readline()
        n_vertices, n_faces = unpack(">II", file.read(8))
        if file.tell() + 12 * (n_vertices + n_faces) > path.stat().st_size:
            raise ValueError(
                f"It ends before its {n_vertices} vertices and {n_faces} faces are complete."
            )
    return _freesurfer().read_geometry(path)


def write_surface(path: Path, vertices: NDArray, faces: NDArray, values: None) -> None:
    # The default stamp holds the user's login name.
    _freesurfer().write_geometry(path, vertices, faces, create_stamp="created by fairproj")


def read_morphometry(path: Path) -> NDArray:
    with path.open("rb") as file:
        magic = file.read(3)
        if magic == SURFACE_MAGIC:
            raise FixableError("It holds a surface, and no values. To read it, use read_meshes.")
        if magic != MORPHOMETRY_MAGIC:
            raise ValueError("It is not a FreeSurfer morphometry file.")
        [n_vertices] = unpack(">I8x", file.read(12))
        n_found = (path.stat().st_size - file.tell()) // 4
    if n_found != n_vertices:
        raise ValueError(f"Its header declares {n_vertices} values, but {n_found} follow.")
    return _freesurfer().read_morph_data(path)[None]


def write_morphometry(path: Path, maps: NDArray) -> None:
    with path.open("wb") as file:
        _freesurfer().write_morph_data(file, maps[0])


def _freesurfer() -> ModuleType:
    return import_optional("nibabel.freesurfer", "Reading or writing FreeSurfer files")


def read_mgh(path: Path) -> NDArray:
    with gzip.open(path) if _is_compressed(path) else path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
        if len(start) < _HEADER_BYTES or not start.startswith(_VERSION):
            raise ValueError("It does not start with an MGH header.")
        header = _mghformat().MGHHeader(start)
        *grid, n_frames = header["dims"].tolist()
        if min(*grid, n_frames) < 1:
            raise ValueError(
                f"Its header declares the shape {(*grid, n_frames)}, which has a size below 1."
            )
        n_vertices = prod(grid)
        if not _is_map(*grid):
            raise FixableError(
                f"It is a volume of shape {tuple(grid)}, but maps on a surface have the shape "
                "(vertices, 1, 1, frames). Sample it onto the surface with mri_vol2surf."
            )
        dtype = header.get_data_dtype()
        n_bytes, data = n_frames * n_vertices * dtype.itemsize, bytearray()
        # A file that declares too much is refused either way, so none of it need be kept.
        wanted = n_bytes if n_bytes <= allowed_bytes(path) else 0
        for chunk in chunks(path, file):  # Only the end verifies the checksum.
            data += chunk[: wanted - len(data)]
    if len(data) < n_bytes:
        raise ValueError(
            f"It ends before its {n_frames} frames of {n_vertices} values are complete."
        )
    return np.frombuffer(data, dtype, n_frames * n_vertices).reshape(n_frames, n_vertices)


def _is_map(width: int, height: int, depth: int) -> bool:
    """Tell a map from a volume, though FreeSurfer may fold it to suit formats with 16-bit sizes.

    ``--reshape`` cuts any map into a few long rows, and ``--reshape3d`` makes fsaverage a box.
    Neither changes the order of the values.
    """
    size = width * height * depth
    is_long_rows = height == 1 and width > _WIDEST_SCAN > depth
    return size == max(width, height, depth) or size in _FSAVERAGE_SIZES or is_long_rows


def write_mgh(path: Path, maps: NDArray) -> None:
    # nibabel takes a single frame only without its axis.
    volume = maps.T[:, None, None] if len(maps) > 1 else maps.T[:, None]
    data = _mghformat().MGHImage(volume, np.eye(4)).to_bytes()
    path.write_bytes(gzip.compress(data, compresslevel=1) if _is_compressed(path) else data)


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".mgz"


def _mghformat() -> ModuleType:
    return import_optional("nibabel.freesurfer.mghformat", "Reading or writing MGH files")
