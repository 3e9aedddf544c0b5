"""GIFTI surfaces and maps, through nibabel."""

import gzip
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairproj._extras import import_optional
from fairproj.io._files import FixableError
from fairproj.io._inflation import check_sizes, chunks
from fairproj.io._names import hemisphere

_POINTS, _TRIANGLES = "pointset", "triangle"
_NOT_MEASUREMENTS = {
    "label": "labels",
    "node index": "values for only some of the vertices",
    "vector": "vectors",
    "rgb vector": "colours",
    "rgba vector": "colours",
}


def read_gifti_surface(path: Path) -> tuple[NDArray, NDArray | None]:
    arrays = _read_arrays(path)
    points = [array for intent, array in arrays if intent == _POINTS]
    triangles = [array for intent, array in arrays if intent == _TRIANGLES]
    if not points:
        raise FixableError("It holds no coordinates. For values, use read_vertex_values.")
    if len(points) > 1 or len(triangles) > 1:
        raise FixableError("It holds several surfaces. Save each in a file of its own.")
    return points[0], triangles[0] if triangles else None


def write_gifti_surface(path: Path, vertices: NDArray, faces: NDArray, values: None) -> None:
    # Connectome Workbench looks for a surface's hemisphere on its points, and a map's on the file.
    arrays = [_gifti().GiftiDataArray(vertices, _POINTS, meta=_structure(path))]
    if len(faces):
        arrays.append(_gifti().GiftiDataArray(faces.astype(np.int32), _TRIANGLES))
    _write(path, _gifti().GiftiImage(darrays=arrays))


def read_gifti_maps(path: Path) -> NDArray:
    maps: list[NDArray] = []
    for intent, array in _read_arrays(path):
        if intent in _NOT_MEASUREMENTS:
            raise FixableError(
                f"It holds {_NOT_MEASUREMENTS[intent]}. Give a file with one measurement for "
                "each vertex, such as a .shape.gii or a .func.gii."
            )
        if intent not in {_POINTS, _TRIANGLES}:
            array = np.atleast_1d(array.squeeze())
            if array.ndim > 2:
                raise ValueError(f"It holds an array of shape {array.shape}, which is no map.")
            maps.extend(np.atleast_2d(array.T))
    if not maps:
        raise FixableError("It holds no values. For a surface, use read_meshes.")
    if len(lengths := sorted({len(each) for each in maps})) > 1:
        raise ValueError(f"Its maps differ in length, from {lengths[0]} to {lengths[-1]}.")
    return np.array(maps)


def write_gifti_maps(path: Path, maps: NDArray) -> None:
    intent = "shape" if ".shape." in path.name.lower() else "none"
    arrays = [_gifti().GiftiDataArray(each, intent) for each in maps]
    _write(path, _gifti().GiftiImage(darrays=arrays, meta=_structure(path)))


def _read_arrays(path: Path) -> list[tuple[str, NDArray]]:
    reader = _gifti().GiftiImage
    with gzip.open(path) if _is_compressed(path) else path.open("rb") as file:
        check_sizes(path, chunks(path, file))
        file.seek(0)
        # From bytes, so that a file can never have another one read in its place.
        image = reader.from_bytes(file.read())
    if image is None or any(array.data is None for array in image.darrays):
        raise ValueError("It holds no GIFTI data.")
    intents = import_optional("nibabel.nifti1", "Reading GIFTI files").intent_codes.label
    return [(intents[array.intent], array.data) for array in image.darrays]


def _write(path: Path, image: Any) -> None:
    data = image.to_bytes()
    path.write_bytes(gzip.compress(data) if _is_compressed(path) else data)


def _structure(path: Path) -> Any:
    side = hemisphere(path)
    return _gifti().GiftiMetaData({"AnatomicalStructurePrimary": f"Cortex{side}"} if side else {})


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _gifti() -> ModuleType:
    return import_optional("nibabel.gifti", "Reading or writing GIFTI files")
