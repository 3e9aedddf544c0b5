"""The file formats, by suffix."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from numpy.typing import NDArray

from fairproj.io._obj import read_obj, write_obj
from fairproj.io._off import read_off, write_off
from fairproj.io._ply import read_ply, write_ply
from fairproj.io._vtk import read_vtk, write_vtk


class Format(NamedTuple):
    read: Callable[[Path], tuple[NDArray, NDArray | None]]
    write: Callable[..., None]
    holds_values: bool


FORMATS = {
    ".obj": Format(read_obj, write_obj, holds_values=False),
    ".off": Format(read_off, write_off, holds_values=False),
    ".ply": Format(read_ply, write_ply, holds_values=True),
    ".vtk": Format(read_vtk, write_vtk, holds_values=True),
}


def format_of(path: Path) -> Format:
    suffix = path.suffix.lower()
    if suffix == ".stl":
        raise ValueError(
            f"'{path}' is an STL file. STL stores loose triangles and no vertex order, so scans "
            "cannot be in correspondence. Save the registered meshes as OBJ, PLY, OFF or VTK."
        )
    if suffix not in FORMATS:
        raise ValueError(f"'{path}' is not a mesh file: use one of {', '.join(FORMATS)}.")
    return FORMATS[suffix]
