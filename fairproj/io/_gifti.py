"""GIFTI surfaces and maps, through nibabel."""

import gzip
import re
from io import BufferedIOBase
from itertools import compress
from pathlib import Path
from types import ModuleType
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from fairproj._extras import import_optional
from fairproj.io._common import filled_lines
from fairproj.io._files import FixableError
from fairproj.io._inflation import check_sizes, chunks
from fairproj.io._names import cortical_hemisphere

_POINTS, _TRIANGLES = "pointset", "triangle"
_NOT_MEASUREMENTS = {
    "label": "labels",
    "node index": "values for only some of the vertices",
    "vector": "vectors",
    "rgb vector": "colours",
    "rgba vector": "colours",
}
_STRUCTURE = re.compile(rb"AnatomicalStructurePrimary\W*</Name>\s*<Value>\W*(?:CDATA\W+)?(\w+)\W")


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
                raise ValueError(
                    f"It holds an array of shape {array.shape}, but values at vertices must have "
                    "the shape (n_vertices,) or (n_vertices, n_maps)."
                )
            maps.extend(np.atleast_2d(array.T))
    if not maps:
        raise FixableError("It holds no values. For a surface, use read_meshes.")
    if len(lengths := sorted({len(each) for each in maps})) > 1:
        raise ValueError(f"Its maps differ in length, from {lengths[0]} to {lengths[-1]} values.")
    return np.array(maps)


def write_gifti_maps(path: Path, maps: NDArray) -> None:
    intent = "shape" if ".shape." in path.name.lower() else "none"
    arrays = [_gifti().GiftiDataArray(each, intent) for each in maps]
    _write(path, _gifti().GiftiImage(darrays=arrays, meta=_structure(path)))


def stated_hemisphere(path: Path) -> str | None:
    """Return "Left" or "Right" if the file states a structure on one side, such as CortexLeft."""
    with _open(path) as file:
        previous = b""
        for chunk in chunks(path, file):
            if match := _STRUCTURE.search(previous + chunk):
                sides = re.findall("left|right", match[1].decode().lower())
                return sides[0].title() if len(sides) == 1 else None
            previous = chunk
    return None


def _read_arrays(path: Path) -> list[tuple[str, NDArray]]:
    reader = _gifti().GiftiImage
    with _open(path) as file:
        check_sizes(path, chunks(path, file))
        file.seek(0)
        # From bytes, so that a file can never have another one read in its place.
        image = reader.from_bytes(data := file.read())
    if image is None or any(array.data is None for array in image.darrays):
        raise ValueError("It holds no GIFTI data.")
    _reorder_text(image.darrays, data)
    intents = import_optional("nibabel.nifti1", "Reading GIFTI files").intent_codes.label
    return [(intents[array.intent], array.data) for array in image.darrays]


def _reorder_text(arrays: list[Any], data: bytes) -> None:
    """Fill column-major ASCII arrays a column at a time, as Connectome Workbench does.

    Line breaks mean nothing in GIFTI, but nibabel takes each line for a row.
    """
    codes = import_optional("nibabel.gifti.util", "Reading GIFTI files")
    by_columns = codes.gifti_encoding_codes["ASCII"], codes.array_index_order_codes["F"]
    if not any(chosen := [(each.encoding, each.ind_ord) == by_columns for each in arrays]):
        return
    elements = ElementTree.fromstring(data).iterfind(".//{*}Data")
    for array, element in compress(zip(arrays, elements, strict=True), chosen):
        text, values = element.text or "", array.data
        # nibabel also writes a row to a line, so in that layout either reading may be right.
        if 1 < len(filled_lines(text)) == len(values) < values.size:
            raise FixableError(
                "It declares column-major order, but its text is laid out in rows, and nibabel and "
                "Connectome Workbench read such a file in different orders. If nibabel wrote it, "
                "load it there and save it with a binary encoding. Otherwise convert it with "
                "wb_command -gifti-convert GZIP_BASE64_BINARY."
            )
        array.data = np.array(text.split(), values.dtype).reshape(values.shape, order="F")


def _open(path: Path) -> BufferedIOBase:
    return gzip.open(path) if _is_compressed(path) else path.open("rb")


def _write(path: Path, image: Any) -> None:
    data = image.to_bytes()
    path.write_bytes(gzip.compress(data) if _is_compressed(path) else data)


def _structure(path: Path) -> Any:
    side = cortical_hemisphere(path)
    return _gifti().GiftiMetaData({"AnatomicalStructurePrimary": f"Cortex{side}"} if side else {})


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _gifti() -> ModuleType:
    return import_optional("nibabel.gifti", "Reading or writing GIFTI files")
