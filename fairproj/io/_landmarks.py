"""The landmarks of many specimens, read into one array."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fairproj._arguments import check_choice
from fairproj.io._files import read_file
from fairproj.io._formats import LANDMARKS
from fairproj.io._labels import order_like
from fairproj.io._paths import list_files
from fairproj.io._specimen import Specimen


def read_landmarks(
    paths: str | PathLike | Iterable[str | PathLike],
    *,
    scale: bool = True,
    curves: bool = True,
    missing: float | Sequence[float] = (-1, -999, -9999, 9999),
    name_from: Literal["id", "image"] = "id",
    by_label: bool = True,
) -> tuple[NDArray[np.float64], list[str]]:
    r"""Read landmarks from TPS files, or from 3D Slicer's FCSV and markups JSON files.

    Parameters
    ----------
    paths : path or iterable of paths
        One file, several, or a folder, as for :func:`read_meshes`. A TPS file gives a row for
        each of its specimens, and a Slicer file one row.
    scale : bool, default=True
        TPS: whether to multiply each specimen by its ``SCALE``. Either every specimen must
        then have a positive one, or none may have that line. False leaves the coordinates
        as they are written.
    curves : bool, default=True
        TPS: whether to return the points of the ``CURVES`` too, after the landmarks.
    missing : float or sequence of floats, default=(-1, -999, -9999, 9999)
        TPS: a point is missing if all its coordinates equal one of these, as in tpsDig's
        ``-1 -1``. ``()`` keeps such points. ``NA`` is always missing.
    name_from : {"id", "image"}, default="id"
        TPS: the line that names a specimen. If a specimen lacks it, the other line is used.
    by_label : bool, default=True
        Slicer: whether to pair points by their labels, in the order of the first file. False
        pairs them by their order.

    Returns
    -------
    landmarks : float64 array of shape (n_specimens, n_points, 2 or 3)
        NaN where a point is missing. Points from Slicer are in millimetres, whatever unit it
        displayed, and in LPS: x grows to the subject's left, y to the back and z upwards.
    names : list of str
        The specimens' names. A specimen with no name gets the file's name without its suffix,
        followed by a number from 1 if the file holds several specimens.

    Raises
    ------
    ValueError
        If a file is missing or damaged, or a specimen differs from the first in its number of
        points, its labels, or in having a scale. The message names the file.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from fairproj.io import read_landmarks
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "wings.tps")
    ...     _ = path.write_text("LM=2\n10 20\n-1 -1\nID=bee\nSCALE=0.5\n")
    ...     landmarks, names = read_landmarks(path)
    >>> landmarks.tolist(), names
    ([[[5.0, 10.0], [nan, nan]]], ['bee'])
    """
    check_choice("name_from", name_from, Literal["id", "image"])
    codes = np.ravel(missing)
    if codes.dtype.kind not in "iuf":
        raise ValueError(
            "missing must be a number or a sequence of numbers that mark a missing point, or () if "
            f"none does; got {missing!r}."
        )

    specimens, names = [], []
    for path in list_files(paths, LANDMARKS):
        found = read_file(path, LANDMARKS.of(path))
        specimens += found if curves else [replace(each, curves=()) for each in found]
        names += _names(found, name_from)
    first = specimens[0]
    for specimen in specimens:
        _check_like(specimen, first)

    landmarks = np.array([np.vstack([each.points, *each.curves]) for each in specimens])
    if not landmarks.size:
        raise ValueError(
            f"There are no points in {first}. Digitise its landmarks, or pass curves=True if it "
            "has only curves."
        )
    if first.labels is None:
        for code in codes:
            landmarks[(landmarks == code).all(axis=2)] = np.nan
        if scale:
            with np.errstate(over="ignore"):
                landmarks *= _scales(specimens)[:, None, None]
    elif by_label:
        _pair_by_label(landmarks, specimens)
    if len(rows := np.flatnonzero(np.isinf(landmarks).any(axis=(1, 2)))):
        raise ValueError(
            f"A coordinate is infinite in {specimens[rows[0]]}. Correct it or the specimen's "
            "SCALE, or mark the point as missing."
        )
    landmarks[np.isnan(landmarks).any(axis=2)] = np.nan
    return landmarks, names


def _names(specimens: list[Specimen], name_from: str) -> list[str]:
    stem = LANDMARKS.stem(specimens[0].path)
    return [
        getattr(each, name_from)
        or each.id
        or each.image
        or (f"{stem}_{number}" if len(specimens) > 1 else stem)
        for number, each in enumerate(specimens, start=1)
    ]


def _check_like(specimen: Specimen, first: Specimen) -> None:
    if (specimen.labels is None) != (first.labels is None):
        raise ValueError(
            f"'{first.path}' and '{specimen.path}' mix TPS with Slicer's formats, but TPS declares "
            "neither axes nor a unit. Read each format in a call of its own, and join the arrays "
            "once they have the same axes and unit."
        )
    if specimen.points.shape != first.points.shape:
        own, wanted = ("{} points in {}-D".format(*each.points.shape) for each in (specimen, first))
        raise ValueError(
            f"There are {own} in {specimen}, but {wanted} in {first}. Give every specimen the "
            "same points, and mark the absent ones as missing."
        )
    own_sizes, sizes = ([len(curve) for curve in each.curves] for each in (specimen, first))
    if own_sizes != sizes:
        raise ValueError(
            f"The curves have {own_sizes} points in {specimen}, but {sizes} in {first}. Resample "
            "them to the same numbers, or pass curves=False."
        )


def _scales(specimens: list[Specimen]) -> NDArray:
    if all(each.scale is None for each in specimens):
        return np.ones(len(specimens))
    if lacking := [each for each in specimens if not (each.scale or 0) > 0]:
        raise ValueError(
            f"{len(lacking)} of {len(specimens)} specimens have no positive SCALE, such as "
            f"{lacking[0]}, so their units are unknown. Give each a SCALE above 0, or pass "
            "scale=False to read every specimen as it is written."
        )
    return np.array([each.scale for each in specimens])


def _pair_by_label(landmarks: NDArray, specimens: list[Specimen]) -> None:
    for points, specimen in zip(landmarks, specimens, strict=True):
        points[:] = points[order_like(specimen, specimens[0])]
