"""What moves each row's prediction, drawn on that row's own shape or image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj._data.containers import has_index, plain, without
from fairproj._text import writable
from fairproj._wrappers import input_of_final_step
from fairproj.geometry.alignment import align
from fairproj.plotting._drawing import (
    PLAIN_TEXT,
    add_colorbar,
    bounds,
    color_scale,
    draw_shape,
    stage,
)
from fairproj.plotting._highlights import clearest_side, draw_overlay
from fairproj.plotting._landmarks import check_edges, draw_edges
from fairproj.plotting._render import camera
from fairproj.plotting._shapes import check_points, place
from fairproj.plotting._source import find_input

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap

_MAX_ROWS = 64  # eight panels across, which are then an inch and a half each
_PIXELS = 500
_INCHES = 3.2  # a panel's longer side, where the figure has room
_HEADING = 0.14  # room for a panel's title, as a share of the panel's longer side


@dataclass(repr=False, eq=False)
class SaliencyDisplay:
    """A panel for each row, with its saliency on its own shape or image, on one colour scale.

    Give either ``vertices`` or ``images``. Most users will start from :meth:`from_estimator`.

    Parameters
    ----------
    saliency : array-like of shape (n_rows, n_vertices) or (n_rows, height, width)
        Non-negative, for at most 64 rows. It may have a last axis of channels, whose norm is the
        colour. NaN is drawn grey on a shape, and not at all on an image.
    vertices : array-like of shape (n_rows, n_vertices, 2 or 3), default=None
        Each row's shape, or one template of shape (n_vertices, 2 or 3) for all rows.
    faces, edges : array-like, default=None
        As in `EffectDisplay`.
    images : array-like of shape (n_rows, height, width), default=None
        They may have a last axis of channels, and are drawn in grey.
    titles : sequence of str, default=None
        Plain text above each panel. None is "Row 0", "Row 1" and so on.

    Attributes
    ----------
    values_ : ndarray of shape (n_rows, n_vertices) or (n_rows, height, width)
        The numbers that the colours show.
    ax_ : matplotlib Axes
        The one Axes that holds all the panels.
    figure_ : matplotlib Figure
    colorbar_ : matplotlib Colorbar or None

    Examples
    --------
    >>> from fairproj.datasets import make_faces
    >>> from fairproj.plotting import SaliencyDisplay
    >>> data = make_faces(2, resolution=16, random_state=0)
    >>> saliency = abs(data.vertices - data.template)
    >>> display = SaliencyDisplay(saliency, vertices=data.vertices, faces=data.faces)
    >>> display.plot().values_.shape
    (2, 256)
    """

    saliency: ArrayLike
    _: KW_ONLY
    vertices: ArrayLike | None = None
    faces: ArrayLike | None = None
    edges: ArrayLike | None = None
    images: ArrayLike | None = None
    titles: Sequence[str] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        label: Any = None,
        part: str | None = None,
        edges: ArrayLike | None = None,
        titles: Sequence[str] | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot the estimator's ``saliency`` for each row of X.

        Parameters
        ----------
        estimator : estimator
            Fitted on meshes or images; or a fitted search or Pipeline that ends in one.
        X : array-like or DataFrame
            At most 64 rows, as for ``predict``. Under ``Mesh(align=True)`` each shape is drawn in
            the model's pose.
        label : class label, default=None
            As in the estimator's ``saliency``.
        part : str, default=None
            The column to draw, if combined inputs have several meshes or images.
        edges, ax
            As in `EffectDisplay.from_estimator`.
        titles : sequence of str, default=None
            Plain text above each panel. None names the rows by X's index, or else by position.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : SaliencyDisplay
        """
        model, kind, column = find_input(estimator, part, "Mesh", "Image")
        if not hasattr(model, "saliency"):
            raise ValueError(
                f"{type(model).__name__} has no saliency. Use a network that predicts y, such as "
                "ProjectionFairClassifier or ProjectionFairRegressor."
            )
        if titles is None and has_index(X):
            titles = [f"Row {name}" for name in X.index]
        X = input_of_final_step(estimator, X)

        def arrays(rows: Any) -> NDArray:
            rows = without(plain(rows), model._not_features)
            return np.asarray(kind._accept(rows if column is None else rows[column]), np.float64)

        _check_count(len(X))  # before any work
        saliency, own = arrays(model.saliency(X, label=label)), arrays(X)
        if not hasattr(kind, "template_"):
            return cls(saliency, images=own, edges=edges, titles=titles).plot(ax, **kwargs)
        by_vertex = len(own), len(kind.template_), -1
        shapes = own.reshape(by_vertex) if kind.has_coordinates_ else kind.template_
        if kind.align:  # or one view would show another side of each row
            shapes = align(shapes, kind.template_)
        return cls(
            saliency.reshape(by_vertex),
            vertices=shapes,
            faces=kind.faces_,
            edges=edges,
            titles=titles,
        ).plot(ax, **kwargs)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        view: str | ArrayLike | None = None,
        up: str | ArrayLike | None = None,
        cmap: str | Colormap | None = None,
        vmax: float | None = None,
        colorbar: bool = True,
        title: str | None = None,
    ) -> Self:
        """Draw the panels.

        Parameters
        ----------
        view : str or array-like of shape (3,), default=None
            As in `EffectDisplay.plot`, for shapes. None is ``"+z"``, but if ``up`` is None too, a
            surface that would hide its highest values is turned, and its title says so. If
            no side shows them, the title says "peak hidden".
        cmap : str or Colormap, default=None
            None is ``"OrRd"``.
        ax, up, vmax, colorbar, title
            As in `EffectDisplay.plot`.

        Returns
        -------
        self : SaliencyDisplay
        """
        backdrop, values, headings = self._checked()
        faces: list[NDArray | None] = []
        if self.images is not None:
            corner = np.array([values.shape[2], values.shape[1], 0]) / 2
            points = [np.array([-corner, corner])] * len(values)
        else:
            edges, points = check_edges(self.edges, self.faces, values.shape[1]), []
            for row, own in enumerate(backdrop):
                (shape,), triangles, missing = place(own[None], self.faces)
                values[row, missing] = np.nan
                side = "+z" if view is None else view
                if view is None and up is None and triangles is not None:
                    best = clearest_side(shape, triangles, values[row])
                    headings[row] += {"+z": "", None: ", peak hidden"}.get(best, f", from {best}")
                    side = best or side
                shape = shape @ camera(side, up)
                points.append(shape - (np.nanmin(shape, axis=0) + np.nanmax(shape, axis=0)) / 2)
                faces.append(triangles)
        # The bar runs to the very highest value, since a small lesion is a few outliers.
        scale = color_scale(values, cmap or "OrRd", vmax, signed=False)
        scale.set_clim(0, scale.get_clim()[1] or 1)

        low, high = bounds(np.vstack(points), margin=0.04)
        ax, centres = _grid(ax, low, high, len(points), has_bar=colorbar)
        for row, (x, y) in enumerate(centres):
            placed, areas = points[row] + [x, y, 0], np.zeros(0)
            ax.text(x, y + high[1], writable(headings[row]), ha="center", va="bottom", **PLAIN_TEXT)
            if self.images is not None:
                draw_overlay(ax, placed, backdrop[row], values[row], scale)
                continue
            if faces[row] is None:  # The highest are large and in front, where none hides them.
                share = np.nan_to_num(values[row] / scale.get_clim()[1]).clip(0, 1)
                placed[:, 2], areas = (
                    np.where(np.isnan(placed[:, 2]), np.nan, share),
                    12 + 70 * share,
                )
            draw_edges(ax, placed, edges)
            pixel = (high - low).max() / _PIXELS
            draw_shape(ax, placed, faces[row], values[row], scale, pixel=pixel, dot_area=areas)
        if title is not None:
            ax.set_title(writable(title), **PLAIN_TEXT)

        self.values_ = values
        self.colorbar_ = add_colorbar(ax, scale, "Saliency", None) if colorbar else None
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _checked(self) -> tuple[NDArray, NDArray, list[str]]:
        """Return each row's shape or grey image, its norm over channels, and its title."""
        saliency = np.atleast_1d(np.asarray(self.saliency, dtype=np.float64))
        _check_count(n_rows := len(saliency))
        if self.vertices is not None and self.images is None:
            is_shared = np.ndim(self.vertices) != 3
            shapes = [self.vertices] * n_rows if is_shared else np.asarray(self.vertices)
            backdrop = np.array([check_points("Each row's vertices", one) for one in shapes])
            expected = backdrop.shape[:2]
        elif self.images is None or any(
            x is not None for x in (self.vertices, self.faces, self.edges)
        ):
            raise ValueError("Give either images, or vertices with any faces or edges.")
        else:
            images = np.asarray(self.images, dtype=np.float64)
            if images.ndim not in (3, 4) or not np.isfinite(images).all():
                raise ValueError(
                    f"images must be a stack of finite images; got shape {images.shape}."
                )
            grey = images.reshape(*images.shape[:3], -1).mean(axis=3)
            backdrop, expected = (grey - grey.min()) / (np.ptp(grey) or 1), grey.shape
        if expected not in (saliency.shape, saliency.shape[:-1]):
            raise ValueError(
                f"saliency must have shape {expected}, or that with a last axis of channels; got "
                f"{saliency.shape}."
            )
        if (saliency < 0).any() or np.isinf(saliency).any():
            raise ValueError("saliency cannot be negative or infinite. Pass its absolute value.")
        channels = saliency.reshape(*expected, -1)
        norms = np.sqrt(np.nansum(channels**2, axis=-1))
        titles = [f"Row {row}" for row in range(n_rows)] if self.titles is None else self.titles
        if np.shape(titles) != (n_rows,):
            raise ValueError(f"Give one title for each of {n_rows} rows; got {titles!r}.")
        return (
            backdrop,
            np.where(np.isnan(channels).all(axis=-1), np.nan, norms),
            [*map(str, titles)],
        )


def _check_count(n_rows: int) -> None:
    if not 0 < n_rows <= _MAX_ROWS:
        raise ValueError(
            f"SaliencyDisplay draws a panel for each of 1 to {_MAX_ROWS} rows; got {n_rows}. Pass "
            "the rows to look at, such as X[:8] or X[[3]], or draw several figures."
        )


def _grid(
    ax: Axes | None, low: NDArray, high: NDArray, n_panels: int, has_bar: bool
) -> tuple[Axes, list[NDArray]]:
    """Return axes with room for the panels, and how far each is moved, in reading order."""
    n_columns = max(min(n_panels, 4), int(np.ceil(np.sqrt(n_panels))))
    size = (high - low).max()
    # A narrow shape still needs room for its title.
    step = np.array([max(high[0] - low[0], 0.7 * size), high[1] - low[1] + _HEADING * size])
    start = np.array([-step[0] / 2, low[1]])
    shifts = [step * [index % n_columns, -(index // n_columns)] for index in range(n_panels)]
    low, high = start + np.min(shifts, axis=0), start + step + np.max(shifts, axis=0)
    return stage(ax, low, high, _INCHES * (high - low)[1] / size, has_bar), shifts
