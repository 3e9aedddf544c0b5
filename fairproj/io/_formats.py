"""The file formats, and how to tell which one a file has."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from numpy.typing import NDArray

from fairproj.io import _freesurfer, _gifti, _obj, _off, _ply, _slicer, _tps, _vtk
from fairproj.io._names import has_freesurfer_name
from fairproj.io._specimen import Specimen

Format = TypeVar("Format")
_FREESURFER_MAGICS = {_freesurfer.SURFACE_MAGIC, _freesurfer.MORPHOMETRY_MAGIC}


class MeshFormat(NamedTuple):
    read: Callable[[Path], tuple[NDArray, NDArray | None]]
    write: Callable[..., None]
    holds_values: bool = False
    holds_space: bool = False  # Then write takes a comment for the header.


class MapFormat(NamedTuple):
    read: Callable[[Path], NDArray]
    write: Callable[[Path, NDArray], None]
    holds_several: bool = True


class FreeSurferFormat(NamedTuple, Generic[Format]):
    """FreeSurfer's files have no suffix, and go by their first bytes or a name like ``example``."""

    format: Format
    magic: bytes
    example: str


@dataclass(frozen=True)
class Formats(Generic[Format]):
    """The formats that hold one kind of data."""

    kind: str
    by_suffix: dict[str, Format]
    freesurfer: FreeSurferFormat[Format] | None = None
    skipped_in_folders: tuple[str, ...] = ()

    def __str__(self) -> str:
        suffixes = ", ".join(self.by_suffix)
        if self.freesurfer:
            return f"{suffixes} or a FreeSurfer name like {self.freesurfer.example}"
        return suffixes

    def of(self, path: Path) -> Format:
        if suffix := self._suffix(path):
            return self.by_suffix[suffix]
        if self.freesurfer and (has_freesurfer_name(path) or _magic(path) in _FREESURFER_MAGICS):
            return self.freesurfer.format
        if self._is_stl(path):
            raise ValueError(
                f"'{path}' is an STL file. STL stores separate triangles and no vertex order, so "
                "a vertex of one scan cannot be matched to the same vertex of another. Save the "
                "registered meshes as OBJ, PLY, OFF or VTK."
            )
        raise ValueError(
            f"'{path}' is not a {self.kind} file, going by its name. The supported formats are "
            f"{self}."
        )

    def stem(self, path: Path) -> str:
        return path.name[: -len(suffix)] if (suffix := self._suffix(path)) else path.stem

    def is_listed(self, path: Path) -> bool:
        """Whether a file in a folder is a row.

        Skipping one would shift every later row, so STL and damaged files count, to be refused.
        """
        if path.name.startswith("."):
            return False
        if self._suffix(path) == ".json":  # Other programs leave JSON files beside the data.
            return _slicer.holds_markups(path)
        if self._suffix(path) or self._is_stl(path):
            return not path.name.lower().endswith(self.skipped_in_folders)
        if not self.freesurfer or path.is_dir():
            return False
        if (magic := _magic(path)) in _FREESURFER_MAGICS:
            return magic == self.freesurfer.magic
        return has_freesurfer_name(path)

    def is_neuroimaging(self, path: Path) -> bool:
        """Whether a listed file is GIFTI, MGH or FreeSurfer's own, which has no suffix."""
        return self._suffix(path) in {".gii", ".gii.gz", ".mgh", ".mgz", None}

    def _suffix(self, path: Path) -> str | None:
        return next(filter(path.name.lower().endswith, self.by_suffix), None)

    def _is_stl(self, path: Path) -> bool:
        return self.kind == "mesh" and path.suffix.lower() == ".stl"


def _magic(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(3)


_GIFTI_SURFACE = MeshFormat(_gifti.read_gifti_surface, _gifti.write_gifti_surface)
_GIFTI_MAPS = MapFormat(_gifti.read_gifti_maps, _gifti.write_gifti_maps)
_MGH = MapFormat(_freesurfer.read_mgh, _freesurfer.write_mgh)

MESHES = Formats(
    "mesh",
    {
        ".obj": MeshFormat(_obj.read_obj, _obj.write_obj, holds_space=True),
        ".off": MeshFormat(_off.read_off, _off.write_off),
        ".ply": MeshFormat(_ply.read_ply, _ply.write_ply, holds_values=True, holds_space=True),
        ".vtk": MeshFormat(_vtk.read_vtk, _vtk.write_vtk, holds_values=True, holds_space=True),
        ".gii": _GIFTI_SURFACE,
        ".gii.gz": _GIFTI_SURFACE,
    },
    FreeSurferFormat(
        MeshFormat(_freesurfer.read_surface, _freesurfer.write_surface),
        _freesurfer.SURFACE_MAGIC,
        "lh.pial",
    ),
    skipped_in_folders=(".shape.gii", ".func.gii", ".label.gii"),
)
MAPS = Formats(
    "per-vertex data",
    {".gii": _GIFTI_MAPS, ".gii.gz": _GIFTI_MAPS, ".mgh": _MGH, ".mgz": _MGH},
    FreeSurferFormat(
        MapFormat(_freesurfer.read_morphometry, _freesurfer.write_morphometry, holds_several=False),
        _freesurfer.MORPHOMETRY_MAGIC,
        "lh.thickness",
    ),
    skipped_in_folders=(".surf.gii", ".label.gii"),
)
LANDMARKS: Formats[Callable[[Path], list[Specimen]]] = Formats(
    "landmark",
    {
        ".tps": _tps.read_tps,
        ".fcsv": _slicer.read_fcsv,
        ".mrk.json": _slicer.read_markups_json,
        ".json": _slicer.read_markups_json,
    },
)
