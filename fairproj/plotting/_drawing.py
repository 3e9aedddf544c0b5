"""The matplotlib side of the Displays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj._extras import import_optional
from fairproj._text import writable
from fairproj.plotting._render import GREY, render

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.colorbar import Colorbar
    from matplotlib.colors import Colormap

# Names and units are the user's text, in which a $ is a dollar.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def stage(ax: Axes | None, low: NDArray, high: NDArray, height: float, has_bar: bool) -> Axes:
    """Return bare axes that show a box undistorted; new ones are ``height`` inches tall."""
    if ax is None:
        pyplot = import_optional("matplotlib.pyplot", "Plotting")
        aspect = (high[0] - low[0]) / (high[1] - low[1])
        width = min(height * aspect, 13)
        height = max(width / aspect, 1.8)
        # Margins in inches, since layout engines clip the labels beside axes of fixed aspect.
        size = np.array([width + 0.3 + 1.1 * has_bar, height + 0.75])
        ax = pyplot.figure(figsize=size).add_axes([*(0.15 / size), *([width, height] / size)])
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    return ax


def chart(ax: Axes | None) -> Axes:
    """Return axes for a line chart."""
    if ax is None:
        pyplot = import_optional("matplotlib.pyplot", "Plotting")
        ax = pyplot.figure(figsize=(6, 4), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def add_legend(ax: Axes, handles: list[Any], labels: list[str]) -> None:
    """Name the handles, also by names that matplotlib would hide or read as mathematics."""
    legend = ax.legend(handles, [" "] * len(handles), frameon=False, fontsize="small")
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=writable(label), **PLAIN_TEXT)


def bounds(points: NDArray, margin: float) -> tuple[NDArray, NDArray]:
    """Return the corners of a box around points in camera coordinates, never a flat one."""
    points = points[~np.isnan(points).any(axis=-1)]
    padding = margin * (np.ptp(points[:, :2], axis=0).max() or np.ptp(points[:, 2]))
    return points.min(axis=0)[:2] - padding, points.max(axis=0)[:2] + padding


def color_scale(
    values: NDArray, cmap: str | Colormap | None, vmax: float | None, *, signed: bool
) -> ScalarMappable:
    """Return colours that diverge from zero if ``signed``, and otherwise span the values."""
    if vmax is not None and not 0 < vmax < np.inf:
        raise ValueError(f"vmax must be a positive number, or None; got {vmax!r}.")
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise ValueError("There is nothing to colour: every value is NaN. Pass finite values.")
    if signed:
        high = vmax or np.abs(finite).max() or 1.0
        low = -high
    else:
        high = vmax or finite.max()
        low = finite.min() if finite.min() < high else high - 1
    scale = import_optional("matplotlib.cm", "Plotting").ScalarMappable(
        cmap=cmap or ("RdBu_r" if signed else "viridis")
    )
    scale.set_cmap(scale.get_cmap().with_extremes(bad=str(GREY)))
    scale.set_array(finite)
    scale.set_clim(low, high)
    return scale


def draw_shape(
    ax: Axes,
    points: NDArray,
    faces: NDArray | None,
    values: NDArray | None,
    scale: ScalarMappable | None,
    *,
    pixel: float,
    dot_area: float | NDArray = 18,
) -> None:
    """Draw a shaded surface, or dots if there are no faces, from camera coordinates.

    A vertex whose value is NaN is grey, also with no `scale`.
    """
    if faces is not None:
        image, extent = render(points, faces, values, scale.to_rgba if scale else None, pixel)
        ax.imshow(image, extent=extent, origin="lower", aspect="equal")
        return
    order = np.argsort(points[:, 2])
    order = order[~np.isnan(points[order, 2])]
    colors = "0.35" if scale is None or values is None else scale.to_rgba(values[order])
    x, y, _ = points[order].T
    areas = np.broadcast_to(dot_area, len(points))[order]
    ax.scatter(x, y, s=areas, color=colors, edgecolors="0.25", linewidths=0.4, zorder=2)


def add_colorbar(ax: Axes, scale: ScalarMappable, label: str, units: str | None) -> Colorbar:
    values, (low, high) = np.asarray(scale.get_array()), scale.get_clim()
    extend = ["neither", "min", "max", "both"][(values < low).any() + 2 * (values > high).any()]
    # An inset follows the drawing's height, where room taken from the axes would not.
    width = 0.14 / (ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi)
    bar = ax.figure.colorbar(
        scale, cax=ax.inset_axes((1 + width, 0.12, width, 0.76)), extend=extend
    )
    bar.set_label(writable(f"{label} ({units})" if units else label), **PLAIN_TEXT)
    bar.ax.spines["outline"].set_linewidth(0.5)
    bar.ax.locator_params(nbins=6)
    bar.ax.tick_params(width=0.5, labelsize="small")
    return bar


def frame_titles(targets: ArrayLike, n_frames: int) -> list[str]:
    """Write numbers with the fewest shared decimals that keep them true to their spacing."""
    array = np.asarray(targets)
    if array.shape != (n_frames,):
        raise ValueError(f"Give one target for each of {n_frames} frames; got shape {array.shape}.")
    if array.dtype.kind != "f":
        return [writable(target) for target in array]
    tolerance = (np.diff(np.unique(array)) / 50).min(initial=np.abs(array).max() / 2000)
    decimals = next((n for n in range(12) if np.abs(array.round(n) - array).max() <= tolerance), 12)
    return [f"{target:z.{decimals}f}" for target in array]
