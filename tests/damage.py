"""A small file of each format, and junk to put in it, for the property tests and the fuzzer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from nibabel.gifti import GiftiDataArray, GiftiImage

from fairproj.io import (
    read_landmarks,
    read_meshes,
    read_vertex_values,
    write_mesh,
    write_vertex_values,
)
from tests.io.test_landmarks import TPS, fcsv, markups
from tests.io.test_meshes import GRID, HOUSE, HOUSE_TRIANGLES, POLYGONS, TEXTS, VTK, binary_ply


class Sample(NamedTuple):
    read: Callable
    data: bytes | None = None  # None is what fairproj itself writes.


def gifti(encoding):
    array = GiftiDataArray(np.arange(6, dtype=np.float32), "shape", encoding=encoding)
    return GiftiImage(darrays=[array]).to_bytes()


OFFSETS = (
    VTK.replace("3.0", "5.1")
    + "POLYGONS 3 7\nOFFSETS vtktypeint64\n0 4 7\nCONNECTIVITY vtktypeint64\n0 1 2 3 3 2 4\n"
    + "POINT_DATA 6\nFIELD FieldData 1\ndepth 1 6 float\n1 2 3 4 5 6\n"
)
SAMPLES = {
    "a.obj": Sample(read_meshes, TEXTS["obj"].encode()),
    "a.off": Sample(read_meshes, TEXTS["off"].encode()),
    "text.ply": Sample(read_meshes, TEXTS["ply"].encode()),
    "even.ply": Sample(read_meshes, binary_ply(sorted(HOUSE_TRIANGLES))),
    "mixed.ply": Sample(read_meshes, binary_ply([(0, 1, 2, 3), (3, 2, 4)])),
    "text.vtk": Sample(read_meshes, TEXTS["vtk"].encode()),
    "grid.vtk": Sample(read_meshes, f"{GRID}CELLS 2 9\n{POLYGONS}CELL_TYPES 2\n9 5\n".encode()),
    "offsets.vtk": Sample(read_meshes, OFFSETS.encode()),
    "binary.vtk": Sample(read_meshes),
    "lh.pial": Sample(read_meshes),
    "a.surf.gii": Sample(read_meshes),
    "text.gii": Sample(read_vertex_values, gifti("ASCII")),
    "a.gii.gz": Sample(read_vertex_values),
    "lh.thickness": Sample(read_vertex_values),
    "a.mgh": Sample(read_vertex_values),
    "a.mgz": Sample(read_vertex_values),
    "a.tps": Sample(read_landmarks, TPS.encode()),
    "a.fcsv": Sample(read_landmarks, fcsv(statuses=(2, 2, 3)).encode()),
    "a.mrk.json": Sample(read_landmarks, markups().encode()),
}
JUNK = [b"-1", b"2000000000", b"9" * 30, b"1e999", b"nan", b"\x7f\xff\xff\xff", b"\n", b'"', b"[]"]
JUNK += [b"0", b"1e308", b"99999999", b" "]


def whole(path):
    """Write the sample that has this file's name, and return its bytes."""
    read, data = SAMPLES[path.name]
    if data:
        path.write_bytes(data)
    elif read is read_meshes:
        write_mesh(path, HOUSE, sorted(HOUSE_TRIANGLES))
    else:
        write_vertex_values(path, np.arange(30))
    return path.read_bytes()
