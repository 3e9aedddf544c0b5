"""FreeSurfer's MGH and MGZ, as maps on a surface, through nibabel."""

import gzip
from math import prod
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from fairproj._extras import import_optional
from fairproj.io._files import FixableError
from fairproj.io._inflation import allowed_bytes, chunks

_VERSION = b"\0\0\0\1"
_HEADER_BYTES = 284
# FreeSurfer can fold fsaverage6 and fsaverage into slices, for formats with 16-bit sizes.
_FOLDED_SIZES = {40_962, 163_842}


def read_mgh(path: Path) -> NDArray:
    with gzip.open(path) if _is_compressed(path) else path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
        if len(start) < _HEADER_BYTES or not start.startswith(_VERSION):
            raise ValueError("It does not start with an MGH header.")
        header = _mghformat().MGHHeader(start)
        *grid, n_frames = header["dims"].tolist()
        if min(*grid, n_frames) < 1:
            raise ValueError(f"Its header declares the shape {(*grid, n_frames)}.")
        n_vertices = prod(grid)
        if n_vertices != max(grid) and not (grid[1] == 1 and n_vertices in _FOLDED_SIZES):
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
        raise ValueError(f"It ends before its {n_frames} frames of {n_vertices} values do.")
    return np.frombuffer(data, dtype, n_frames * n_vertices).reshape(n_frames, n_vertices)


def write_mgh(path: Path, maps: NDArray) -> None:
    # nibabel takes a single frame only without its axis.
    volume = maps.T[:, None, None] if len(maps) > 1 else maps.T[:, None]
    data = _mghformat().MGHImage(volume, np.eye(4)).to_bytes()
    path.write_bytes(gzip.compress(data, compresslevel=1) if _is_compressed(path) else data)


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".mgz"


def _mghformat() -> ModuleType:
    return import_optional("nibabel.freesurfer.mghformat", "Reading or writing MGH files")
