"""Keeping a small spot of high values in sight, on a surface or over an image."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from fairproj.plotting._render import camera, render

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable

_SIDES = ("+z", "-z", "+x", "-x", "+y", "-y")
_TRIAL_PIXELS = 150
_HALF_IN_SHADOW = 6  # 255 × 0.5⁴ × 0.42: half of the peak, in the deepest shade
_SPOTS = 64  # along an image's longer side, so that each is about a millimetre in its panel


def clearest_side(vertices: NDArray, faces: NDArray, values: NDArray) -> str | None:
    """Return the side from which a surface's highest values show, or None if none shows them.

    It is "+z" if that will do.
    """
    heat = np.nan_to_num(values)
    if not heat.any():
        return _SIDES[0]
    pixel = np.nanmax(np.nanmax(vertices, axis=0) - np.nanmin(vertices, axis=0)) / _TRIAL_PIXELS
    heat, seen = (heat / heat.max()) ** 4, []  # so that a spot outweighs a wide, faint wash
    for side in _SIDES:
        image, _ = render(vertices @ camera(side, None), faces, heat, _grey, pixel)
        seen.append(image[image[..., 3] > 0, 0])
    if max(pixels.max(initial=0) for pixels in seen) < _HALF_IN_SHADOW:
        return None
    totals = [pixels.sum() for pixels in seen]
    return _SIDES[0 if totals[0] >= max(totals) / 3 else int(np.argmax(totals))]


def draw_overlay(
    ax: Axes, corners: NDArray, grey: NDArray, values: NDArray, scale: ScalarMappable
) -> None:
    """Colour an image, given from 0 to 1, where the values are high."""
    # A large image is shrunk into its panel, which would average a few pixels away.
    values = maximum_filter(np.nan_to_num(values), size=max(values.shape) // (2 * _SPOTS) * 2 + 1)
    # From half of the bar up, the colours are the bar's own.
    opacity = np.clip(2 * values / scale.get_clim()[1], 0, 1)[..., None]
    colors = opacity * scale.to_rgba(values)[..., :3] + (1 - opacity) * (
        0.3 + 0.7 * grey[..., None]
    )
    extent = tuple(corners[:, :2].T.ravel())
    ax.imshow(colors.clip(0, 1), extent=extent, origin="upper", aspect="equal")


def _grey(values: NDArray) -> NDArray:
    return np.repeat(values[:, None], 3, axis=1)
