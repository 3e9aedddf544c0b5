"""FreeSurfer's surfaces and morphometry files, through nibabel.

nibabel allocates what a header declares and returns what it finds, so lengths are checked first.
"""

from pathlib import Path
from struct import unpack
from types import ModuleType

from numpy.typing import NDArray

from fairproj._extras import import_optional
from fairproj.io._files import FixableError

SURFACE_MAGIC = b"\xff\xff\xfe"
MORPHOMETRY_MAGIC = b"\xff\xff\xff"


def read_surface(path: Path) -> tuple[NDArray, NDArray]:
    with path.open("rb") as file:
        magic = file.read(3)
        if magic == MORPHOMETRY_MAGIC:
            raise FixableError("It holds values and no surface: use read_vertex_values.")
        if magic != SURFACE_MAGIC:
            raise ValueError("It is not a FreeSurfer surface of triangles.")
        file.readline()  # Who made it, and when.
        file.readline()
        n_vertices, n_faces = unpack(">II", file.read(8))
        if file.tell() + 12 * (n_vertices + n_faces) > path.stat().st_size:
            raise ValueError(f"It ends before its {n_vertices} vertices and {n_faces} faces do.")
    return _freesurfer().read_geometry(path)


def write_surface(path: Path, vertices: NDArray, faces: NDArray, values: None) -> None:
    # The default stamp holds the user's login name.
    _freesurfer().write_geometry(path, vertices, faces, create_stamp="created by fairproj")


def read_morphometry(path: Path) -> NDArray:
    with path.open("rb") as file:
        magic = file.read(3)
        if magic == SURFACE_MAGIC:
            raise FixableError("It holds a surface and no values: use read_meshes.")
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
