"""Legacy VTK files as triangles. VTK's own package writes them."""

import re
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
from fairproj.io._vtk_sections import read_sections

_NO_CELLS = np.empty(0, np.int64), np.empty(0, np.int64)
_POINTS_AND_LINES = [1, 2, 3, 4]
_POLYGONS = [5, 7, 9]
_STRIPS = [6, 8]  # A pixel lists its four corners in a zigzag, as a strip does.
_OUTPUT_WINDOW_LOCK = Lock()


def read_vtk(path: Path) -> tuple[NDArray, NDArray]:
    sections = read_sections(path.read_bytes())
    if not len(sections.get("POINTS", ())):
        raise ValueError("It has no vertices.")
    polygons = triangulate(*sections.get("POLYGONS", _NO_CELLS))
    strips = _strip_triangles(*sections.get("TRIANGLE_STRIPS", _NO_CELLS))
    cells = _grid_triangles(sections.get("CELL_TYPES", ()), *sections.get("CELLS", _NO_CELLS))
    return sections["POINTS"], np.vstack([polygons, strips, cells])


def write_vtk(
    path: Path, vertices: NDArray, faces: NDArray, values: NDArray | None, comment: str = ""
) -> None:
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
    writer.SetHeader(comment or writer.GetHeader())
    writer.SetFileTypeToBinary()
    writer.SetFileVersion(42)  # Programs built on VTK 8 cannot read the default, 5.1.
    with _raising_complaints():
        writer.Write()


def _vtk(module: str) -> ModuleType:
    return import_optional(f"vtkmodules.{module}", "Writing VTK files")


@contextmanager
def _raising_complaints() -> Iterator[None]:
    """Raise what VTK would only print before going on with half a file."""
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
        reason = complaint.partition(" for file:")[0].strip(" .!")
        raise OSError(f"The file could not be written. VTK reports: {reason}.")


def _cell_array(cells: NDArray) -> Any:
    corners = _vtk("util.numpy_support").numpy_to_vtk(cells.ravel(), deep=True)
    array = _vtk("vtkCommonDataModel").vtkCellArray()
    array.SetData(cells.shape[1], corners)
    return array


def _strip_triangles(corners: NDArray, sizes: NDArray) -> NDArray:
    # A strip is a fan whose hub moves along, and every second triangle of it is wound backwards.
    fans = triangulate(np.arange(len(corners)), sizes)
    strips = fans[:, 1:2] + np.where((fans[:, 1:2] - fans[:, :1]) % 2, [-1, 0, 1], [0, -1, 1])
    return corners[strips]


def _grid_triangles(types: NDArray, corners: NDArray, sizes: NDArray) -> NDArray:
    if len(sizes) and not len(types):
        raise ValueError("It has CELLS but ends before their CELL_TYPES.")
    if len(types) != len(sizes):
        raise ValueError(f"It has {len(sizes)} CELLS, but {len(types)} CELL_TYPES.")
    if len(others := np.setdiff1d(types, _POINTS_AND_LINES + _POLYGONS + _STRIPS)):
        raise ValueError(
            f"Its cells of VTK type {others[0]} are not polygons, so it is not a surface mesh. "
            "Apply ParaView's Extract Surface filter to it."
        )

    def cells(kinds: list[int]) -> tuple[NDArray, NDArray]:
        chosen = np.isin(types, kinds)
        return corners[np.repeat(chosen, sizes)], sizes[chosen]

    return np.vstack([triangulate(*cells(_POLYGONS)), _strip_triangles(*cells(_STRIPS))])
