"""An effect as a heatmap on the surface."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fairproj._text import writable
from fairproj.plotting._drawing import (
    PLAIN_TEXT,
    add_colorbar,
    bounds,
    color_scale,
    draw_shape,
    stage,
)
from fairproj.plotting._landmarks import (
    check_edges,
    draw_arrows,
    draw_edges,
    magnification,
    state_magnification,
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
    edges : array-like of shape (n_edges, 2), default=None
        Pairs of landmarks, counted from 0, to join as a wireframe.
    mask : array-like of bool, shaped as ``effect`` or (n_vertices,), default=None
        A vertex with no true value here is drawn grey. ``effect_band`` makes one.
    units : str, default=None
        The effect's units, for the colour bar.

    Attributes
    ----------
    values_ : ndarray of shape (n_vertices,)
        The numbers that the colours show.
    magnify_ : float or None
        The arrows' length as a multiple of the true one. None if there are no arrows.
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
    edges: ArrayLike | None = None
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
        part: str | None = None,
        channel: int | None = None,
        edges: ArrayLike | None = None,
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
        label : class label, default=None
            For a classifier, the class whose effect is drawn, as in the estimator's ``effect``.
        part : str, default=None
            The mesh's column, if combined inputs have several meshes.
        channel : int, default=None
            The value to show, if a template has several at each vertex.
        edges : array-like of shape (n_edges, 2), default=None
            Pairs of landmarks, counted from 0, to join as a wireframe.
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
        source = find_mesh(estimator, part, path_options(direction, per, label))
        return cls(
            source.surface(low, high, channel),
            source.mesh.faces_,
            source.effect(low, high, channel),
            edges=edges,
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
        magnify: float | None = None,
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
        magnify : float, default=None
            The length of landmarks' arrows as a multiple of the true one, which is written under
            them. None is a round factor that makes the longest up to a fifth of the shape.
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
        edges = check_edges(self.edges, faces, len(vertices))
        scale = color_scale(values, cmap, vmax, signed=arrows is None)
        values = np.where(shown, values, np.nan)
        if arrows is not None:
            scale.set_clim(vmin=0)

        rotation = camera(view, up)
        points = reach = vertices @ rotation
        factor = None
        if arrows is not None:
            factor = magnification(points, arrows @ rotation, magnify)
            arrows = factor * arrows @ rotation
            reach = np.vstack([points, points + arrows])
        low, high = bounds(reach, margin=0.04 if faces is None else 0.02)
        size = (high - low).max()
        inches = 6.0 if faces is None else 4.5
        ax = stage(ax, low, high, height=inches * (high - low)[1] / size, has_bar=colorbar)
        draw_edges(ax, points, edges)
        draw_shape(ax, points, faces, values, scale, pixel=size / _PIXELS)
        if arrows is not None and factor is not None:
            draw_arrows(ax, points, arrows)
            state_magnification(ax, factor)
        if title is not None:
            ax.set_title(writable(title), **PLAIN_TEXT)

        self.values_, self.magnify_ = values, factor
        self.colorbar_ = add_colorbar(ax, scale, label, self.units) if colorbar else None
        self.ax_, self.figure_ = ax, ax.figure
        return self
