"""A small depth-buffer renderer.

matplotlib can only sort whole triangles by depth, which misorders those that overlap, and it
blends colours rather than values, which invents hues that the colour bar does not have.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj.geometry.normals import vertex_normals

_AXES = {
    sign + name: factor * axis
    for name, axis in zip("xyz", np.eye(3), strict=True)
    for sign, factor in [("", 1), ("+", 1), ("-", -1)]
}
_CLAY = (0.93, 0.91, 0.88)
GREY = 0.55  # of a vertex with no value
_LIGHT = np.array([-0.33, 0.42, 0.845])  # From above the viewer's left shoulder.


def camera(view: str | ArrayLike, up: str | ArrayLike | None) -> NDArray:
    """Return the rotation that takes points to (right, up, towards the viewer)."""
    towards = _direction("view", view)
    if up is None:
        up = "+y" if abs(towards[1]) < 0.99 else "+z"
    right = np.cross(_direction("up", up), towards)
    if np.linalg.norm(right) < 1e-6:
        raise ValueError(f"up={up!r} lies along view={view!r}. Choose another axis for up.")
    right /= np.linalg.norm(right)
    return np.column_stack([right, np.cross(towards, right), towards])


def render(
    points: NDArray,
    faces: NDArray,
    values: NDArray | None,
    to_rgba: Callable[[NDArray], NDArray] | None,
    pixel: float,
) -> tuple[NDArray, tuple[float, float, float, float]]:
    """Return an RGBA image of a surface in camera coordinates, bottom row first, and its extent."""
    origin = np.nanmin(points, axis=0) - 2 * pixel
    on_grid = (points - origin) / pixel
    width, height = np.nanmax(on_grid[:, :2], axis=0).astype(int) + 3
    a, b, c = on_grid[faces.T]
    facing = np.cross(b - a, c - a)
    seen = np.abs(facing[:, 2]) > 1e-6  # The others are edge-on.
    triangles, facing = faces[seen], facing[seen] * np.sign(facing[seen, 2:])
    pixels, nearest, weights = _rasterize(on_grid[triangles], width, height)

    # The inside of an open surface is lit like the outside.
    normals = vertex_normals(points, faces)[triangles]
    normals[np.einsum("tca,ta->t", normals, facing) < 0] *= -1
    normals = np.einsum("pc,pca->pa", weights, normals[nearest])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    light = 0.75 * np.clip(normals @ _LIGHT, 0, 1) + 0.25 * np.clip(normals[:, 2], 0, 1)

    values = np.zeros(len(points)) if values is None else values
    blended = np.einsum("pc,pc->p", weights, values[triangles][nearest])
    if to_rgba is None:
        colors = (0.25 + 0.75 * light[:, None]) * np.where(np.isnan(blended)[:, None], GREY, _CLAY)
    else:  # Softer shadows, so that the colours can be read off the bar.
        colors = (0.42 + 0.6 * light[:, None]) * to_rgba(blended)[:, :3]
    image = np.full((height * width, 4), [200, 200, 200, 0], dtype=np.uint8)
    image[pixels, :3] = 255 * np.clip(colors, 0, 1)
    image[pixels, 3] = 255
    left, bottom = origin[:2] - pixel / 2
    extent = (left, left + width * pixel, bottom, bottom + height * pixel)
    return image.reshape(height, width, 4), extent


def _direction(name: str, direction: str | ArrayLike) -> NDArray:
    vector = _AXES.get(direction) if isinstance(direction, str) else np.asarray(direction, float)
    if vector is None or vector.shape != (3,) or not 0 < np.linalg.norm(vector) < np.inf:
        raise ValueError(
            f"{name} must be an axis such as '+z' or '-x', or a vector such as (1, 0, 1); got "
            f"{direction!r}."
        )
    return vector / np.linalg.norm(vector)


def _rasterize(corners: NDArray, width: int, height: int) -> tuple[NDArray, NDArray, NDArray]:
    """Return the covered pixels, the nearest triangle at each, and its barycentric weights."""
    # A pixel's weights are (x, y, 1) @ planes.
    planes = np.linalg.inv(np.dstack([corners[..., :2], np.ones(corners.shape[:2])]))
    triangle, y = _integers_between(corners[..., 1].min(axis=1), corners[..., 1].max(axis=1))

    # Along a row each weight is linear in x, and the triangle is where none is negative.
    slopes = planes[triangle, 0]
    intercepts = planes[triangle, 1] * y[:, None] + planes[triangle, 2]
    roots = -(intercepts + 1e-7) / np.where(slopes == 0, 1, slopes)
    row, x = _integers_between(
        roots.max(axis=1, where=slopes > 0, initial=0),
        roots.min(axis=1, where=slopes < 0, initial=width - 1),
    )

    rise, level = (
        np.einsum("rc,rc->r", of, corners[triangle, :, 2]) for of in (slopes, intercepts)
    )
    pixels, depths = y[row] * width + x, rise[row] * x + level[row]
    buffer = np.full(width * height, -np.inf)
    np.maximum.at(buffer, pixels, depths)
    front = depths == buffer[pixels]
    row, x = row[front], x[front]
    return pixels[front], triangle[row], slopes[row] * x[:, None] + intercepts[row]


def _integers_between(lows: NDArray, highs: NDArray) -> tuple[NDArray, NDArray]:
    """List the integers in each closed interval, as the interval's index and the integer."""
    firsts = np.ceil(lows).astype(int)
    counts = np.maximum(np.floor(highs).astype(int) - firsts + 1, 0)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (firsts - np.cumsum(counts) + counts)[owners]
