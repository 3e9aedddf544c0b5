"""Registered meshes: many read into one array, and one written with its values."""

from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj._arguments import check_choice
from fairproj.io._common import check_mesh, to_float32
from fairproj.io._files import read_file, replacing
from fairproj.io._formats import MESHES
from fairproj.io._paths import list_files
from fairproj.io._spaces import Space, rows_to_turn
from fairproj.io._stack import stack_rows


def read_meshes(
    paths: str | PathLike | Iterable[str | PathLike],
    *,
    space: Space | None = None,
    n_jobs: int | None = -1,
    verbose: bool = True,
) -> tuple[NDArray[np.float32], NDArray[np.int64] | None]:
    """Read registered meshes from OBJ, PLY, OFF, legacy VTK, GIFTI or FreeSurfer files.

    Registered meshes share their triangles, and vertex i is the same place on each of them.
    Vertices keep the order that they have in the file. Polygons are split into triangles.

    Parameters
    ----------
    paths : path or iterable of paths
        The files, in the order of the rows wanted. To pair scans with a table, make the paths
        from one of its columns. One file gives one row. A folder gives its mesh files sorted by
        name, with numbers compared by value (``scan2`` before ``scan10``). A warning says when
        that is not the order of :func:`sorted`.
    space : {"LPS", "RAS"} or None, default=None
        The coordinate system to return. 3D Slicer states one in the header of an OBJ, PLY or
        VTK file, and a file in the other system has the signs of x and y changed. "LPS" matches
        :func:`read_landmarks`. A file that states no system is read as it is stored, with a
        warning. None converts nothing: it refuses a mix of the two systems, and warns of RAS.
    n_jobs : int or None, default=-1
        The most processes to use, as in joblib. Up to 250 files are read in this process.
    verbose : bool, default=True
        Whether to show a progress bar once reading has taken a second.

    Returns
    -------
    vertices : float32 array of shape (n_files, n_vertices, 3)
        The coordinates, in the files' own units.
    faces : int64 array of shape (n_triangles, 3) or None
        The triangles that all files share, counting from 0. None if the files hold only points.

    Raises
    ------
    ValueError
        If a file is missing or damaged, or differs from the first in its number of vertices,
        its faces or, with ``space=None``, its coordinate system. The message names the file.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from fairproj.io import read_meshes, write_mesh
    >>> with TemporaryDirectory() as folder:
    ...     write_mesh(f"{folder}/scan.obj", [[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])
    ...     vertices, faces = read_meshes(folder)
    >>> vertices.shape, faces.tolist()
    ((1, 3, 3), [[0, 1, 2]])
    """
    if space is not None:
        check_choice("space", space, Space)
    first, *others = files = list_files(paths, MESHES)
    to_turn = rows_to_turn(files, space)
    points, faces = _read_mesh(first)
    read_row = partial(_read_matching, first=first, n_vertices=len(points), faces=faces)
    vertices = stack_rows(points, others, read_row, n_jobs, verbose)
    for row in to_turn:  # One at a time, since indexing by the list would copy them all.
        vertices[row, :, :2] *= -1
    return vertices, faces


def _read_mesh(path: Path) -> tuple[NDArray, NDArray | None]:
    read = MESHES.of(path).read
    return read_file(path, lambda file: check_mesh(*read(file)))


def _read_matching(path: Path, first: Path, n_vertices: int, faces: NDArray | None) -> NDArray:
    points, own_faces = _read_mesh(path)
    if len(points) != n_vertices:
        difference = f"has {len(points)} vertices, but '{first}' has {n_vertices}"
    elif not _same_triangles(own_faces, faces):
        own, expected = (0 if each is None else len(each) for each in (own_faces, faces))
        difference = f"has other faces ({own} triangles) than '{first}' ({expected})"
    else:
        return points
    raise ValueError(
        f"'{path}' {difference}. All meshes must have the same vertices and triangles. Register "
        "every scan to one template, and export it whole with its vertex order kept."
    )


def _same_triangles(ours: NDArray | None, theirs: NDArray | None) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    return np.array_equal(ours, theirs) or np.array_equal(_canonical(ours), _canonical(theirs))


def _canonical(faces: NDArray) -> NDArray:
    """Undo what exporters are free to change: the triangles' order and their first corners."""
    turned = np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + range(3)) % 3, axis=1)
    return turned[np.lexsort(turned.T)]


def write_mesh(
    path: str | PathLike,
    vertices: ArrayLike,
    faces: ArrayLike | None,
    values: ArrayLike | None = None,
    *,
    space: Space | None = None,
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
    space : {"LPS", "RAS"} or None, default=None
        The coordinate system that the vertices are in, to be stated in the header of an OBJ, PLY
        or VTK file. The coordinates are written unchanged. None states no system, and 3D Slicer
        then assumes LPS.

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
    write = file_format.write
    if space is not None:
        check_choice("space", space, Space)
        if not file_format.holds_space:
            raise ValueError(
                f"The format of '{path}' cannot state a coordinate system. Write .obj, .ply or "
                ".vtk, or leave out space."
            )
        write = partial(write, comment=f"SPACE={space}")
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
        write(draft, points, triangles, values)
