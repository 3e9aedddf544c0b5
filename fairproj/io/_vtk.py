"""Legacy VTK files, through VTK's own package."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairproj._extras import import_optional
from fairproj.io._common import triangulate

_READERS = {b"POLYDATA": "vtkPolyDataReader", b"UNSTRUCTURED_GRID": "vtkUnstructuredGridReader"}
_POINTS_AND_LINES = [1, 2, 3, 4]
_POLYGONS = [5, 7, 9]
_OUTPUT_WINDOW_LOCK = Lock()


def read_vtk(path: Path) -> tuple[NDArray, NDArray]:
    # Without a last newline, VTK fills the rest of an unfinished array with whatever is in memory.
    data = path.read_bytes().removeprefix(BOM_UTF8).lstrip() + b"\n"
    body = data.split(b"\n", 2)[-1]  # The second line is a title, which may hold any keyword.
    dataset = re.search(rb"(?im)^[ \t]*DATASET\s+(POLYDATA|UNSTRUCTURED_GRID)", body)
    if not dataset:
        raise ValueError("It holds no legacy VTK dataset of type POLYDATA or UNSTRUCTURED_GRID.")
    if re.search(rb"(?im)^CELLS\s", body) and not re.search(rb"(?i)CELL_TYPES", body):
        raise ValueError("It has CELLS but ends before their CELL_TYPES.")
    reader = getattr(_vtk("vtkIOLegacy"), _READERS[dataset[1].upper()])()
    reader.ReadFromInputStringOn()
    reader.SetBinaryInputString(data, len(data))
    with _raising_complaints(ValueError):
        reader.Update()

    mesh = reader.GetOutput()
    if not mesh.GetNumberOfPoints():
        raise ValueError("It has no vertices.")
    faces = _polydata_triangles(mesh) if mesh.IsA("vtkPolyData") else _grid_triangles(mesh)
    return _to_numpy(mesh.GetPoints().GetData()), faces


def write_vtk(path: Path, vertices: NDArray, faces: NDArray, values: NDArray | None) -> None:
    to_vtk = _vtk("util.numpy_support").numpy_to_vtk
    points = _vtk("vtkCommonCore").vtkPoints()
    points.SetData(to_vtk(vertices))
    mesh = _vtk("vtkCommonDataModel").vtkPolyData()
    mesh.SetPoints(points)
    if len(faces):
        mesh.SetPolys(_cell_array(faces))
    else:  # ParaView draws only cells.
        mesh.SetVerts(_cell_array(np.arange(len(vertices))[:, None]))
    if values is not None:
        array = to_vtk(values)
        array.SetName("values")
        point_data = mesh.GetPointData()
        (point_data.SetScalars if values.ndim == 1 else point_data.SetVectors)(array)

    writer = _vtk("vtkIOLegacy").vtkPolyDataWriter()
    writer.SetInputData(mesh)
    writer.SetFileName(str(path))
    writer.SetFileTypeToBinary()
    writer.SetFileVersion(42)  # Programs built on VTK 8 cannot read the default, 5.1.
    with _raising_complaints(OSError):
        writer.Write()


def _vtk(module: str) -> ModuleType:
    return import_optional(f"vtkmodules.{module}", "Reading or writing VTK files")


@contextmanager
def _raising_complaints(error: type[Exception]) -> Iterator[None]:
    """Raise what VTK would only print before going on with half a mesh."""
    core = _vtk("vtkCommonCore")
    window = core.vtkStringOutputWindow()
    with _OUTPUT_WINDOW_LOCK:
        previous = core.vtkOutputWindow.GetInstance()
        core.vtkOutputWindow.SetInstance(window)
        try:
            yield
        finally:
            core.vtkOutputWindow.SetInstance(previous)
    if report := window.GetOutput():
        # The first line is a place in VTK's source code.
        complaint = re.sub(r"^vtk\w+ \(\w+\): ", "", str(report).splitlines()[1])
        raise error(f"VTK reports: {complaint.partition(' for file:')[0].strip(' .!')}.")


def _to_numpy(array: Any) -> NDArray:
    return _vtk("util.numpy_support").vtk_to_numpy(array).copy()


def _cell_array(cells: NDArray) -> Any:
    corners = _vtk("util.numpy_support").numpy_to_vtk(cells.ravel(), deep=True)
    array = _vtk("vtkCommonDataModel").vtkCellArray()
    array.SetData(cells.shape[1], corners)
    return array


def _corners_and_sizes(cells: Any) -> tuple[NDArray, NDArray]:
    return _to_numpy(cells.GetConnectivityArray()), np.diff(_to_numpy(cells.GetOffsetsArray()))


def _polydata_triangles(mesh: Any) -> NDArray:
    corners, sizes = _corners_and_sizes(mesh.GetStrips())
    # A strip is a fan whose hub moves along, and every second triangle of it is wound backwards.
    fans = triangulate(np.arange(len(corners)), sizes)
    strips = fans[:, 1:2] + np.where((fans[:, 1:2] - fans[:, :1]) % 2, [-1, 0, 1], [0, -1, 1])
    return np.vstack([triangulate(*_corners_and_sizes(mesh.GetPolys())), corners[strips]])


def _grid_triangles(mesh: Any) -> NDArray:
    if not mesh.GetNumberOfCells():
        return np.empty((0, 3), dtype=np.int64)
    types = np.array([mesh.GetCellType(cell) for cell in range(mesh.GetNumberOfCells())])
    if len(others := np.setdiff1d(types, _POINTS_AND_LINES + _POLYGONS)):
        raise ValueError(
            f"Its cells of VTK type {others[0]} are not polygons: use ParaView's Extract Surface."
        )
    corners, sizes = _corners_and_sizes(mesh.GetCells())
    is_polygon = np.isin(types, _POLYGONS)
    return triangulate(corners[np.repeat(is_polygon, sizes)], sizes[is_polygon])
