"""Checking arrays of images, and what is learned of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from fairproj._data.blocks import blocks
from fairproj._data.table import check_size
from fairproj._training.kind import InputKind
from fairproj.inputs._arrays import stack_rows

_MAX_VALUES = 2**24  # over 2048 × 2048 × 3
# The pixels are scaled to this total variance. A VAE sums their errors, and over thousands of
# pixels at unit variance that sum drowns every other loss.
_TOTAL_VARIANCE = 128


class Pictures(InputKind):
    """What `Pixels` and `Features` read of an `Image`, and fill in."""

    encoder: Any
    revision: str | None
    size: int | None
    precision: str
    hidden_channels: Any
    shift: float
    erase: float
    relight: float
    flip: bool

    shape_: list[int]
    range_: list[float]
    mean_: np.ndarray
    scale_: np.ndarray
    fingerprint_: str | None
    # Only with a pretrained encoder.
    precision_: str
    axes_: np.ndarray
    mean_image_: np.ndarray
    to_pixels_: np.ndarray
    _recipe = 1
    _filters: Any = None  # only with the pooled networks

    @property
    def _gain(self) -> float:
        return min(_TOTAL_VARIANCE / self.n_values_, 1) ** 0.5


def as_images(X: Any) -> np.ndarray:
    images = stack_rows(X, "Resize every image to one size")
    if images.ndim not in (3, 4) or not images.size:
        raise ValueError(
            f"X has shape {images.shape}, but images are (n, height, width) or (n, height, width, "
            "channels). Reshape your data; a single image is image[None]."
        )
    if images.ndim == 4 and images.shape[1] in (1, 3) and min(images.shape[2:]) > 4:
        raise ValueError(
            f"X has shape {images.shape}, which looks like channels first. "
            "Put them last, with np.moveaxis(X, 1, -1)."
        )
    check_size(images[0].size, _MAX_VALUES, "values in an image", "Shrink the images")
    return images


def value_range(images: np.ndarray) -> tuple[float, float]:
    """Return the least and the greatest value, having checked that all are finite."""
    low, high = float(images.min()), float(images.max())
    if not np.isfinite([low, high]).all():
        row = next(row for row, image in enumerate(images) if not np.isfinite(image).all())
        raise ValueError(f"Row {row} of X has NaN or infinity. Repair that image, or drop it.")
    return low, high


def full_range(images: np.ndarray) -> list[float]:
    """Return the values of black and of white."""
    low, high = value_range(images)
    if images.dtype == np.uint8 or (low >= 0 and 32 < high <= 255):
        return [0.0, 255.0]
    return [0.0, 1.0] if 0 <= low <= high <= 1 or low == high else [low, high]


def check_range(images: np.ndarray, fitted: list[float]) -> None:
    """Refuse the usual slip: a model fitted on 0-255 and given 0-1, or the other way round."""
    low, high = value_range(images)
    too_dark = fitted[1] == 255 and images.dtype.kind == "f" and 0 < high <= 1
    if too_dark or (fitted[1] == 1 and high > 16):
        raise ValueError(
            f"X has values from {low:g} to {high:g}, but the model was fitted on images that run "
            f"from {fitted[0]:g} to {fitted[1]:g}. Scale them as in fit."
        )


def channel_statistics(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's mean and standard deviation, given (n, height, width, channels)."""
    mean = images.mean((0, 1, 2), dtype=np.float64)
    deviations = (images[rows] - mean for rows in blocks(len(images), images[0].size))
    squares = np.sum([np.einsum("nhwc,nhwc->c", block, block) for block in deviations], axis=0)
    return mean, np.where(squares > 0, np.sqrt(squares * len(mean) / images.size), 1)


def with_channels(images: np.ndarray) -> np.ndarray:
    return images if images.ndim == 4 else images[..., None]
