"""Maps with a value for each vertex, such as cortical thickness."""

from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj.io._common import to_float32
from fairproj.io._files import read_file, replacing
from fairproj.io._formats import MAPS
from fairproj.io._paths import list_files
from fairproj.io._stack import stack_rows


def read_vertex_values(
    paths: str | PathLike | Iterable[str | PathLike],
    *,
    n_jobs: int | None = -1,
    verbose: bool = True,
) -> NDArray[np.float32]:
    """Read a value for each vertex from GIFTI, FreeSurfer morphometry or MGH/MGZ files.

    Parameters
    ----------
    paths : path or iterable of paths
        The files, in the order of the rows wanted, or a folder, as for :func:`read_meshes`. Each
        holds one map, which is a value for each vertex. A file that is read alone may hold
        several maps, and gives a row for each.
    n_jobs : int or None, default=-1
        The most processes to use, as in joblib. Up to 250 files are read in this process.
    verbose : bool, default=True
        Whether to show a progress bar once reading has taken a second.

    Returns
    -------
    values : float32 array of shape (n_maps, n_vertices)
        The values as they are stored: NaN stays NaN, and 0 stays 0.

    Raises
    ------
    ValueError
        If a file is missing or damaged, holds labels or a volume, or differs from the first in
        its number of vertices, or if a folder holds both hemispheres. The message names the file.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from fairproj.io import read_vertex_values, write_vertex_values
    >>> with TemporaryDirectory() as folder:
    ...     write_vertex_values(f"{folder}/lh.thickness", [2.5, float("nan"), 3.0])
    ...     read_vertex_values(f"{folder}/lh.thickness").tolist()
    [[2.5, nan, 3.0]]
    """
    first, *others = list_files(paths, MAPS)
    if not others:
        return _read_maps(first)
    values = _read_one_map(first)
    read_row = partial(_read_matching, first=first, n_vertices=len(values))
    return stack_rows(values, others, read_row, n_jobs, verbose)


def write_vertex_values(path: str | PathLike, values: ArrayLike) -> None:
    """Write a value for each vertex, in single precision, as GIFTI, MGH/MGZ or morphometry.

    Parameters
    ----------
    path : path
        The name chooses the format: ``.gii``, ``.mgh``, ``.mgz``, or a FreeSurfer name such as
        ``lh.age_effect``. An existing file is replaced once the new one is whole. A GIFTI file
        whose name has ``lh.``, ``hemi-L`` or ``.L.`` is marked as the left cortex, and likewise
        for the right, unless the name has another structure in it, such as ``hippocampus``.
    values : array-like of shape (n_vertices,) or (n_maps, n_vertices)
        One map, or several, which a morphometry file cannot hold. A last axis of length 1 is
        dropped. NaN and masked values are written as NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from tempfile import TemporaryDirectory
    >>> from fairproj.io import read_vertex_values, write_vertex_values
    >>> with TemporaryDirectory() as folder:
    ...     write_vertex_values(f"{folder}/lh.stack.mgz", np.ones((20, 642)))
    ...     read_vertex_values(f"{folder}/lh.stack.mgz").shape
    (20, 642)
    """
    path = Path(path).expanduser()
    file_format = MAPS.of(path)
    try:
        given = to_float32(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The values for '{path}' must be an array of numbers: {error}") from error
    maps = given[..., 0] if given.ndim > 1 and given.shape[-1] == 1 else given
    # A vector for each vertex would otherwise pass for many maps on three vertices.
    is_vectors = maps.ndim == 2 and maps.shape[1] == 3 < len(maps)
    if maps.ndim not in {1, 2} or not maps.size or is_vectors:
        raise ValueError(
            f"The values for '{path}' must have shape (n_vertices,) or (n_maps, n_vertices); got "
            f"{given.shape}. If you have a vector at each vertex, write the vectors' lengths as "
            "one map, or the transposed array as three maps."
        )
    maps = np.atleast_2d(maps)
    if np.isinf(maps).any():
        raise ValueError(
            f"{np.isinf(maps).sum()} of the values for '{path}' are infinite in single precision. "
            "Rescale them, or set them to NaN."
        )
    if len(maps) > 1 and not file_format.holds_several:
        raise ValueError(
            f"'{path}' would be a FreeSurfer morphometry file, which holds one map; got "
            f"{len(maps)}. To store several maps, use a name that ends in .mgz or .func.gii."
        )
    with replacing(path) as draft:
        file_format.write(draft, maps)


def _read_maps(path: Path) -> NDArray[np.float32]:
    read = MAPS.of(path).read
    maps = read_file(path, lambda file: to_float32(read(file)))
    if not maps.size:
        raise ValueError(f"'{path}' holds no values. Export it again, or leave it out.")
    return maps


def _read_one_map(path: Path) -> NDArray:
    if len(maps := _read_maps(path)) > 1:
        raise ValueError(
            f"'{path}' holds {len(maps)} maps, so the rows would not match the paths. Read each "
            "file of several maps in a call of its own, and join the results with numpy.vstack."
        )
    return maps[0]


def _read_matching(path: Path, first: Path, n_vertices: int) -> NDArray:
    if len(values := _read_one_map(path)) != n_vertices:
        raise ValueError(
            f"'{path}' has {len(values)} vertices, but '{first}' has {n_vertices}. Resample every "
            "map to one template, such as fsaverage."
        )
    return values
