"""A traversal as a strip of frames."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj._text import writable
from fairproj.geometry.normals import vertex_normals
from fairproj.plotting._drawing import (
    PLAIN_TEXT,
    add_colorbar,
    bounds,
    color_scale,
    draw_shape,
    frame_titles,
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
from fairproj.plotting._shapes import check_points, place
from fairproj.plotting._source import find_mesh, path_options

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap

_PIXELS = 600


@dataclass(repr=False, eq=False)
class TraversalDisplay:
    """A strip of shaded frames on one scale, each titled with its target value.

    Most users will start from :meth:`from_estimator`.

    Parameters
    ----------
    frames : array-like of shape (n_frames, n_vertices, 2 or 3) or (n_frames, n_vertices)
        Each frame's coordinates, or its values on ``template``. NaN is drawn as in `EffectDisplay`.
    faces : array-like of shape (n_triangles, 3) or None
        The triangles, wound either way. None means landmarks.
    targets : array-like of shape (n_frames,)
        The prediction, or y, at each frame.
    edges : array-like of shape (n_edges, 2), default=None
        Pairs of landmarks, counted from 0, to join as a wireframe.
    template : array-like of shape (n_vertices, 3), default=None
        The surface that values are drawn on. None if the frames are coordinates.
    units : str, default=None
        The frames' units, for the colour bar.

    Attributes
    ----------
    values_ : ndarray of shape (n_frames, n_vertices) or None
        The numbers that the colours show. None if the frames are only shaded.
    magnify_ : float or None
        The arrows' length as a multiple of the true one. None if there are no arrows.
    ax_ : matplotlib Axes
        The one Axes that holds the whole strip.
    figure_ : matplotlib Figure
    colorbar_ : matplotlib Colorbar or None

    Examples
    --------
    >>> from fairproj.datasets import make_faces
    >>> from fairproj.plotting import TraversalDisplay
    >>> data, bmi = make_faces(1, resolution=16), [18, 24, 30]
    >>> frames = [data.template + (value - 24) * data.effects["bmi"] for value in bmi]
    >>> display = TraversalDisplay(frames, data.faces, bmi, units="mm")
    >>> display.plot(show_change=True, title="BMI").values_.shape
    (3, 256)
    """

    frames: ArrayLike
    faces: ArrayLike | None
    targets: ArrayLike
    _: KW_ONLY
    edges: ArrayLike | None = None
    template: ArrayLike | None = None
    units: str | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        targets: ArrayLike,
        *,
        per: str = "prediction",
        direction: str = "pattern",
        label: Any = None,
        part: str | None = None,
        channel: int | None = None,
        edges: ArrayLike | None = None,
        units: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot the mesh that is decoded at each of ``targets``.

        Parameters
        ----------
        estimator, per, direction, label, part, channel, edges, units, ax
            As in `EffectDisplay.from_estimator`.
        targets : array-like of shape (n_frames,)
            Predictions, or values of y.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : TraversalDisplay
        """
        source = find_mesh(estimator, part, path_options(direction, per, label))
        frames = source.traverse(targets, channel)
        template = None if source.mesh.has_coordinates_ else source.mesh.template_
        display = cls(
            frames, source.mesh.faces_, targets, edges=edges, template=template, units=units
        )
        return display.plot(ax=ax, **kwargs)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        show_change: bool = False,
        view: str | ArrayLike = "+z",
        up: str | ArrayLike | None = None,
        cmap: str | Colormap | None = None,
        vmax: float | None = None,
        magnify: float | None = None,
        colorbar: bool = True,
        title: str | None = None,
    ) -> Self:
        """Draw the strip.

        Parameters
        ----------
        ax, view, up, vmax, magnify
            As in `EffectDisplay.plot`.
        show_change : bool, default=False
            Colour each frame by how it differs from the mean frame, which shows changes too
            small to see otherwise: along the outward normal, or the distance for landmarks.
            Landmarks also get that difference as arrows, on one scale for all frames.
        cmap : str or Colormap, default=None
            None is ``"RdBu_r"`` for signed changes and otherwise ``"viridis"``.
        colorbar : bool, default=True
            Whether to draw a colour bar, if the frames are coloured.
        title : str, default=None
            Plain text above the strip, such as the target's name.

        Returns
        -------
        self : TraversalDisplay
        """
        shapes, values = self._shapes_and_values()
        shapes, faces, missing = place(shapes, self.faces)
        headings = frame_titles(self.targets, len(shapes))
        edges = check_edges(self.edges, faces, len(missing))
        label, signed, arrows = "Value", show_change, None
        if show_change and values is not None:
            values, label = values - values.mean(axis=0), "Change"
        elif show_change:
            mean = shapes.mean(axis=0)
            if faces is None:
                values, label, signed = np.linalg.norm(shapes - mean, axis=2), "Distance", False
                arrows = np.nan_to_num(shapes - mean)
            else:
                values = np.einsum("fva,va->fv", shapes - mean, vertex_normals(mean, faces))
                label = "Outward"
        blank = np.where(missing, np.nan, 0)
        values = None if values is None else values + blank
        scale = None if values is None else color_scale(values, cmap, vmax, signed=signed)

        rotation = camera(view, up)
        points = reach = shapes @ rotation
        factor = None
        if arrows is not None:
            factor = magnification(points, arrows @ rotation, magnify)
            arrows = factor * arrows @ rotation
            reach = np.vstack([points, points + arrows])
        # One box around all the frames, so that a change in size or position shows.
        low, high = bounds(reach, margin=0.04)
        step, pixel = high[0] - low[0], (high - low).max() / _PIXELS
        end = high + np.array([step * (len(points) - 1), 0])
        height = 4.0 if faces is None else 2.4
        ax = stage(ax, low, end, height, has_bar=colorbar and scale is not None)
        for index, heading in enumerate(headings):
            placed = points[index] + [index * step, 0, 0]
            colors = blank if values is None else values[index]
            draw_edges(ax, placed, edges)
            draw_shape(ax, placed, faces, colors, scale, pixel=pixel, dot_area=10)
            if arrows is not None:
                draw_arrows(ax, placed, arrows[index])
            middle = (index + 0.5) / len(points)
            ax.text(
                middle, 1, heading, transform=ax.transAxes, ha="center", va="bottom", **PLAIN_TEXT
            )
        if factor is not None:
            state_magnification(ax, factor)
        if title is not None:
            ax.set_title(writable(title), pad=20, **PLAIN_TEXT)

        self.values_, self.magnify_ = values, factor
        self.colorbar_ = add_colorbar(ax, scale, label, self.units) if colorbar and scale else None
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _shapes_and_values(self) -> tuple[NDArray, NDArray | None]:
        if self.template is None:
            return check_points("Without a template, frames", self.frames, ndim=3), None
        template = check_points("template", self.template)
        values = np.asarray(self.frames, dtype=np.float64)
        if values.shape[1:] != (len(template),) or not len(values):
            raise ValueError(
                f"With a template, frames must have shape (n_frames, {len(template)}), a number "
                f"for each vertex; got {values.shape}."
            )
        return np.broadcast_to(template, (*values.shape, 3)), values
