"""One mesh, written with its values."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fairproj.io._common import check_mesh, to_float32
from fairproj.io._files import replacing
from fairproj.io._formats import MESHES


def write_mesh(
    path: str | PathLike,
    vertices: ArrayLike,
    faces: ArrayLike | None,
    values: ArrayLike | None = None,
) -> None:
    """Write one mesh, in single precision, as OBJ, PLY, OFF, legacy VTK, GIFTI or FreeSurfer.

    Parameters
    ----------
    path : path
        The suffix chooses the format, and a name such as ``lh.pial`` is FreeSurfer's. An
        existing file is replaced once the new one is whole.
    vertices : array-like of shape (n_vertices, 3)
        The coordinates.
    faces : array-like of shape (n_triangles, 3) or None
        The triangles, counting from 0. None writes only points.
    values : array-like of shape (n_vertices,) or (n_vertices, 3), default=None
        A number or a vector for each vertex, such as an estimator's ``effect``. VTK holds them
        as the point data ``values``, for ParaView. PLY holds a number as ``quality``, for
        MeshLab, and a vector as ``value_x``, ``value_y`` and ``value_z`` with its length as
        ``quality``. The other formats refuse values: see :func:`write_vertex_values`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from fairproj.io import write_mesh
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "a.obj")
    ...     write_mesh(path, [[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])
    ...     path.read_text().splitlines()
    ['v 0 0 0', 'v 1 0 0', 'v 0 1 0', 'f 1 2 3']
    """
    path = Path(path).expanduser()
    file_format = MESHES.of(path)
    points, triangles = check_mesh(vertices, faces)
    if triangles is None:
        triangles = np.empty((0, 3), dtype=np.int64)
    if values is not None:
        if not file_format.holds_values:
            raise ValueError(
                f"'{path}' cannot hold values. Write .ply for MeshLab or .vtk for ParaView, or "
                "give them a file of their own with write_vertex_values."
            )
        values = to_float32(values)
        if values.shape not in {points.shape[:1], points.shape}:
            raise ValueError(
                f"values must have shape {points.shape[:1]} or {points.shape}, a number or a "
                f"vector for each vertex; got {values.shape}."
            )

    with replacing(path) as draft:
        file_format.write(draft, points, triangles, values)
