"""An effect as a heatmap on the surface."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
from fairproj.plotting._source import find_mesh, path_options

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap

_PIXELS = 1000


@dataclass(repr=False, eq=False)
class EffectDisplay:
    """A heatmap of an effect on the shaded surface.

    A displacement is coloured by its part along the outward normal: red where the surface moves
    out and blue where it moves in. Landmarks have no normal, so theirs is drawn as arrows and
    coloured by its length. Most users will start from :meth:`from_estimator`.

    Parameters
    ----------
    vertices : array-like of shape (n_vertices, 2 or 3)
        The shape to draw on. Where a surface is NaN, a grey membrane spans the hole. A landmark
        that is NaN is not drawn.
    faces : array-like of shape (n_triangles, 3) or None
        Its triangles, wound either way. None means landmarks.
    effect : array-like, shaped as ``vertices`` or (n_vertices,)
        Each vertex's displacement, or the change in its value. NaN is drawn grey.
    mask : array-like of bool, shaped as ``effect`` or (n_vertices,), default=None
        A vertex with no true value here is drawn grey. ``effect_band`` makes one.
    units : str, default=None
        The effect's units, for the colour bar.

    Attributes
    ----------
    values_ : ndarray of shape (n_vertices,)
        The numbers that the colours show.
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    colorbar_ : matplotlib Colorbar or None

    Examples
    --------
    >>> from fairproj.datasets import make_faces
    >>> from fairproj.plotting import EffectDisplay
    >>> data = make_faces(1)
    >>> display = EffectDisplay(data.template, data.faces, data.effects["female"], units="mm")
    >>> display.plot(view=(1, 0, 2)).values_.shape  # along each vertex's normal
    (1089,)
    """

    vertices: ArrayLike
    faces: ArrayLike | None
    effect: ArrayLike
    _: KW_ONLY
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
        part: str | None = None,
        channel: int | None = None,
        mask: Any = None,
        units: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot how the mesh changes from ``low`` to ``high``.

        Parameters
        ----------
        estimator : estimator
            Fitted on a mesh; or a fitted search or Pipeline that ends in such an estimator.
        low, high : float
            The two predictions, or the two values of y.
        per : {"prediction", "target"}, default="prediction"
            Which of those they are. "target" gives the size that a regression map would have.
        direction : {"pattern", "projection"}, default="pattern"
            As in the estimator's ``effect``.
        part : str, default=None
            The mesh's column, if combined inputs have several meshes.
        channel : int, default=None
            The value to show, if a template has several at each vertex.
        mask : array-like or Series, default=None
            The ``mask`` of the estimator's ``effect_band``. Other vertices are drawn grey.
        units : str, default=None
            The data's units, for the colour bar.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : EffectDisplay
        """
        source = find_mesh(estimator, part, path_options(direction, per))
        return cls(
            source.surface(low, high, channel),
            source.mesh.faces_,
            source.effect(low, high, channel),
            mask=None if mask is None else source.select(mask, channel) > 0,
            units=units,
        ).plot(ax=ax, **kwargs)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        view: str | ArrayLike = "+z",
        up: str | ArrayLike | None = None,
        cmap: str | Colormap | None = None,
        vmax: float | None = None,
        colorbar: bool = True,
        title: str | None = None,
    ) -> Self:
        """Draw the heatmap.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        view : str or array-like of shape (3,), default="+z"
            The side that the viewer is on: an axis such as ``"-x"``, or a vector.
        up : str or array-like of shape (3,), default=None
            The direction drawn upward. None is ``"+y"``, or ``"+z"`` for a view along y.
        cmap : str or Colormap, default=None
            None is ``"RdBu_r"``, or ``"viridis"`` for the lengths of landmarks' arrows.
        vmax : float, default=None
            The end of the colour bar. None is the largest value. Set it to compare panels.
        colorbar : bool, default=True
            Whether to draw the colour bar.
        title : str, default=None
            Plain text above the drawing.

        Returns
        -------
        self : EffectDisplay
        """
        vertices, faces, values, label, shown, arrows = heatmap(
            self.vertices, self.faces, self.effect, self.mask
        )
        scale = color_scale(values, cmap, vmax, signed=arrows is None)
        values = np.where(shown, values, np.nan)
        if arrows is not None:
            scale.set_clim(vmin=0)

        rotation = camera(view, up)
        points = vertices @ rotation
        low, high = bounds(points, margin=0.1 if faces is None else 0.02)
        size = (high - low).max()
        ax = stage(ax, low, high, height=4.5 * (high - low)[1] / size, has_bar=colorbar)
        draw_shape(ax, points, faces, values, scale, pixel=size / _PIXELS)
        if arrows is not None:
            moves = np.where(np.isnan(values)[:, None], 0, arrows) @ rotation
            _draw_arrows(ax, points, moves, longest=size / 14)
        if title is not None:
            ax.set_title(title, **PLAIN_TEXT)

        self.values_ = values
        self.colorbar_ = add_colorbar(ax, scale, label, self.units) if colorbar else None
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _draw_arrows(ax: Axes, points: NDArray, moves: NDArray, longest: float) -> None:
    """Draw displacements, magnified by a round factor to nearly the length ``longest``."""
    placed = ~np.isnan(points[:, 0])
    points, moves = points[placed], np.nan_to_num(moves[placed, :2])
    if not moves.any():
        return
    ideal = longest / np.linalg.norm(moves, axis=1).max()
    decade = 10 ** np.floor(np.log10(ideal))
    factor = decade * max(step for step in (1, 2, 3, 5, 7) if step == 1 or step * decade <= ideal)
    ax.quiver(
        *points[:, :2].T,
        *(factor * moves).T,
        angles="xy",
        scale_units="xy",
        scale=1,
        units="inches",
        width=0.011,
        color="0.2",
    )
    ax.text(0.5, 0, f"Arrows × {factor:g}", transform=ax.transAxes, ha="center", size="small")
