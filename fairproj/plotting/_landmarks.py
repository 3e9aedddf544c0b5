"""The wireframe and the arrows that are drawn with landmarks."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj._extras import import_optional
from fairproj.plotting._drawing import PLAIN_TEXT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST = 1 / 5  # the most that an arrow is magnified to, as a share of the shape's longer side


def check_edges(edges: ArrayLike | None, faces: ArrayLike | None, n_landmarks: int) -> NDArray:
    """Return the pairs of landmarks to join, of which there may be none."""
    if edges is None:
        return np.empty((0, 2), dtype=np.int64)
    if faces is not None:
        raise ValueError("edges is for landmarks. Leave it out for a surface, which has faces.")
    expected = "edges must have shape (n_edges, 2), a pair of landmark indices a row"
    try:
        pairs = np.asarray(edges)
        pairs = np.array(pairs.tolist()) if pairs.dtype == object else pairs
    except ValueError:
        raise ValueError(f"{expected}, but its rows differ in length.") from None
    if pairs.shape[1:] != (2,) and pairs.shape != (0,):
        raise ValueError(f"{expected}; got shape {pairs.shape}.")
    if pairs.dtype.kind not in "iuf" or (pairs != np.floor(pairs)).any():
        raise ValueError(
            f"edges must hold whole numbers, the landmarks' indices; got {pairs.dtype}."
        )
    if (outside := (pairs < 0) | (pairs >= n_landmarks)).any():
        from_one = pairs.min() >= 1 and pairs.max() == n_landmarks
        remedy = " If they are counted from 1, pass edges - 1." if from_one else ""
        raise ValueError(
            f"edges has index {pairs[outside][0]}, but the {n_landmarks} landmarks are numbered 0 "
            f"to {n_landmarks - 1}.{remedy}"
        )
    return pairs.astype(np.int64).reshape(-1, 2)


def draw_edges(ax: Axes, points: NDArray, edges: NDArray) -> None:
    """Join landmarks in camera coordinates, except where either end is missing."""
    segments = points[edges, :2]
    if len(segments := segments[~np.isnan(segments).any(axis=(1, 2))]):
        lines = import_optional("matplotlib.collections", "Plotting").LineCollection
        ax.add_collection(lines(segments, colors="0.3", linewidths=1, zorder=1))


def magnification(points: NDArray, moves: NDArray, magnify: float | None) -> float:
    """Return `magnify`, or else a round factor that makes the longest arrow easy to see."""
    if magnify is not None:
        if isinstance(magnify, bool) or not (isinstance(magnify, Real) and 0 < magnify < np.inf):
            raise ValueError(f"magnify must be a positive number, or None; got {magnify!r}.")
        return float(magnify)
    # Of a move towards the viewer only rounding error shows, which must not be blown up.
    longest = max(np.linalg.norm(moves[..., :2], axis=-1).max(), np.abs(moves).max() / 10)
    size = (np.nanmax(points, axis=-2) - np.nanmin(points, axis=-2))[..., :2].max()
    if not (longest and size):
        return 1.0
    ideal = _LONGEST * size / longest
    decade = 10 ** np.floor(np.log10(ideal))
    return decade * max(step for step in (1, 2, 3, 5, 7) if step == 1 or step * decade <= ideal)


def draw_arrows(ax: Axes, points: NDArray, moves: NDArray) -> None:
    """Draw arrows in the units of the axes, from camera coordinates."""
    placed = ~np.isnan(points[:, 0])
    ax.quiver(
        *points[placed, :2].T,
        *moves[placed, :2].T,
        angles="xy",
        scale_units="xy",
        scale=1,
        units="inches",
        width=0.012,
        headwidth=4,
        minlength=0,
        color="#e6550d",
        zorder=3,
    )


def state_magnification(ax: Axes, factor: float) -> None:
    note = f"Arrows: true length × {factor:g}"
    ax.text(0.5, 0, note, transform=ax.transAxes, ha="center", va="top", size="small", **PLAIN_TEXT)
