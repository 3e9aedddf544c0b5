"""An effect on both hemispheres, from the side and from the middle."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj._text import writable
from fairproj.geometry.faces import faces_among
from fairproj.plotting._drawing import (
    PLAIN_TEXT,
    add_colorbar,
    bounds,
    color_scale,
    draw_shape,
    stage,
)
from fairproj.plotting._render import camera
from fairproj.plotting._shapes import heatmap
from fairproj.plotting._sides import find_left, left_then_right, rightward
from fairproj.plotting._source import find_mesh, mesh_columns, path_options

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap

_PIXELS = 600
_INCHES = 6.4  # the longer side of the four panels together
_HEADING = 0.1  # room for a panel's name, as a share of the panel's longer side


@dataclass(repr=False, eq=False)
class HemisphereDisplay:
    """Four heatmaps on one colour scale: each hemisphere from the side and from the middle.

    Each is drawn alone, so the two may overlap, as inflated surfaces do. Most users will start
    from :meth:`from_estimator`.

    Parameters
    ----------
    vertices : array-like of shape (n_vertices, 3)
        Both hemispheres. If they overlap, x must run from left to right.
    faces : array-like of shape (n_triangles, 3)
        Their triangles, wound either way.
    effect, mask, units
        As in `EffectDisplay`.
    left : array-like of bool of shape (n_vertices,), default=None
        Which vertices are the left hemisphere's. None takes the first of two connected pieces,
        and refuses if their positions in RAS coordinates say otherwise.

    Attributes
    ----------
    values_ : ndarray of shape (n_vertices,)
        The numbers that the colours show.
    left_ : ndarray of bool of shape (n_vertices,)
        The vertices that were drawn as the left hemisphere.
    ax_ : matplotlib Axes
        The one Axes that holds all four panels.
    figure_ : matplotlib Figure
    colorbar_ : matplotlib Colorbar or None

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.spatial import ConvexHull
    >>> from fairproj.plotting import HemisphereDisplay
    >>> ball = np.random.default_rng(0).standard_normal((100, 3))
    >>> ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    >>> vertices = np.vstack([ball - [1, 0, 0], ball + [1, 0, 0]])  # left, then right
    >>> faces = np.vstack([ConvexHull(ball).simplices + first for first in (0, 100)])
    >>> thinning = -0.1 * vertices[:, 1].clip(0)
    >>> display = HemisphereDisplay(vertices, faces, thinning, units="mm").plot()
    >>> print(display.left_.sum())
    100
    """

    vertices: ArrayLike
    faces: ArrayLike
    effect: ArrayLike
    _: KW_ONLY
    left: ArrayLike | None = None
    mask: ArrayLike | None = None
    units: str | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        low: float,
        high: float,
        *,
        per: str = "prediction",
        direction: str = "pattern",
        label: Any = None,
        part: str | Sequence[str] | None = None,
        channel: int | None = None,
        left: ArrayLike | None = None,
        mask: Any = None,
        units: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot how both hemispheres change from ``low`` to ``high``.

        Parameters
        ----------
        estimator, low, high, per, direction, label, channel, mask, units, ax
            As in `EffectDisplay.from_estimator`.
        part : str or pair of str, default=None
            Among combined inputs, the column that holds both hemispheres, or the left one's and
            the right one's. None is the only mesh, or else two, of which one has "left", "lh" or
            "l" as a word in its name.
        left : array-like of bool of shape (n_vertices,), default=None
            As in the class, for one mesh that holds both hemispheres.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : HemisphereDisplay
        """
        options = path_options(direction, per, label)
        sources = [find_mesh(estimator, name, options) for name in _columns(estimator, part)]
        if any(source.mesh.faces_ is None for source in sources):
            raise ValueError("Landmarks have no hemispheres to draw. Use EffectDisplay.")
        surfaces = [source.surface(low, high, channel) for source in sources]
        effects = [source.effect(low, high, channel) for source in sources]
        faces = sources[0].mesh.faces_
        if len(sources) == 2:
            if left is not None:
                raise ValueError(
                    "left is for one mesh that holds both hemispheres. For two meshes, leave it "
                    "out and pass part=(left, right)."
                )
            if effects[0].ndim != effects[1].ndim:
                raise ValueError("One part has coordinates and one values. Draw them separately.")
            faces = np.vstack([faces, sources[1].mesh.faces_ + len(surfaces[0])])
            left = np.repeat([True, False], [len(surface) for surface in surfaces])
        if mask is not None:
            mask = np.concatenate([source.select(mask, channel) for source in sources]) > 0
        return cls(
            np.vstack(surfaces), faces, np.concatenate(effects), left=left, mask=mask, units=units
        ).plot(ax=ax, **kwargs)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        up: str | ArrayLike = "+z",
        cmap: str | Colormap | None = None,
        vmax: float | None = None,
        colorbar: bool = True,
        title: str | None = None,
    ) -> Self:
        """Draw the four panels.

        Parameters
        ----------
        up : str or array-like of shape (3,), default="+z"
            The superior direction, which is ``"+z"`` in RAS coordinates.
        ax, cmap, vmax, colorbar, title
            As in `EffectDisplay.plot`.

        Returns
        -------
        self : HemisphereDisplay
        """
        vertices, faces, values, label, shown, _ = heatmap(
            self.vertices, self.faces, self.effect, self.mask
        )
        if faces is None:
            raise ValueError("Landmarks have no hemispheres to draw. Use EffectDisplay.")
        left = find_left(vertices, faces, self.left)
        scale = color_scale(values, cmap, vmax, signed=True)
        values = np.where(shown, values, np.nan)

        panels = _panels(vertices, faces, left, up)
        low, high = bounds(np.vstack([points for _, points in panels.values()]), margin=0.04)
        size = (high - low).max()
        step = (high - low + [0, _HEADING * size]) * [1, -1]
        top_left = np.array([low[0], high[1] + _HEADING * size])
        corners = np.sort([top_left, top_left + 2 * step], axis=0)
        height = _INCHES * -step[1] / np.abs(step).max()
        ax = stage(ax, corners[0], corners[1], height, has_bar=colorbar)
        for index, (heading, (members, points)) in enumerate(panels.items()):
            x, y = step * [index % 2, index // 2]
            placed, triangles = points + np.array([x, y, 0]), faces_among(faces, members)
            draw_shape(ax, placed, triangles, values[members], scale, pixel=size / _PIXELS)
            ax.text(x, y + high[1], heading, ha="center", va="bottom", **PLAIN_TEXT)
        if title is not None:
            ax.set_title(writable(title), **PLAIN_TEXT)

        self.values_, self.left_ = values, left
        self.colorbar_ = add_colorbar(ax, scale, label, self.units) if colorbar else None
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _columns(estimator: Any, part: str | Sequence[str] | None) -> list[Any]:
    if part is None and len(columns := mesh_columns(estimator)) > 1:
        return left_then_right(columns)
    if not isinstance(part, list | tuple):
        return [part]
    if len(part) != 2 or part[0] == part[1]:
        raise ValueError(f"part must be one column, or two as (left, right); got {part!r}.")
    return list(part)


def _panels(
    vertices: NDArray, faces: NDArray, left: NDArray, up: str | ArrayLike
) -> dict[str, tuple[NDArray, NDArray]]:
    """Return by heading each panel's vertices, and where its camera sees them, centred."""
    right, panels = rightward(vertices, faces, left), {}
    used = np.isin(np.arange(len(vertices)), faces)
    for aspect, outward in [("lateral", 1), ("medial", -1)]:
        for side, members, sign in [("Left", left & used, -1), ("Right", ~left & used, 1)]:
            points = vertices[members] @ camera(outward * sign * right, up)
            middle = (points.min(axis=0) + points.max(axis=0)) / 2
            panels[f"{side}, {aspect}"] = members, points - middle
    return panels
