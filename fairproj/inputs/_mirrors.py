"""Noticing shapes that are mirror images of the rest, which no rotation can align."""

from __future__ import annotations

import warnings
from typing import Any, TypedDict

import numpy as np
from scipy.stats import median_abs_deviation

from fairproj._data.blocks import blocks
from fairproj._data.frames import preview
from fairproj.exceptions import FairnessWarning
from fairproj.geometry.alignment import handedness, mean_shape

_MOST_ROWS, _MOST_POINTS = 500, 1000  # a sample shows which way round the shapes are
# A mirror image is beyond half the typical handedness on the other side of zero. With zero this
# many deviations from the typical, chance puts one normal row in 10,000 there.
_LEAST_DEVIATIONS = 2.5
_FLAT = 1e-10  # a handedness that is only rounding
_LEAST_LEFT = 0.25  # of the handedness; to allow for a greater loss would magnify noise
_MOST_NAMED = 20


class Hand(TypedDict):
    """Some vertices, their mean in the commoner mirror form, and a row's typical handedness."""

    points: np.ndarray
    shape: np.ndarray
    typical: float  # infinite if the shapes are too flat or too varied to have a mirror form


def learn_hand(X: np.ndarray, is_kept: np.ndarray) -> Hand:
    """X is (n, vertices, 2 or 3), and may hold both forms in any proportion."""
    points = _some(np.flatnonzero(is_kept), _MOST_POINTS)
    shapes = X[np.ix_(_some(np.arange(len(X)), _MOST_ROWS), points)].astype(np.float64)
    shapes[np.isnan(shapes).any(axis=2)] = np.nan
    shape = shapes[np.isnan(shapes).sum(axis=(1, 2)).argmin()]
    # The mean of both forms is flat, so turn them into one: by one row, and then by their mean.
    for _ in range(2):
        alike = shapes.copy()
        alike[handedness(shapes, shape) < 0, :, 0] *= -1
        shape = mean_shape(alike)
    hands = _as_if_whole(shapes, shape)
    if np.sign(hands).sum() < 0:
        shape[:, 0] *= -1
    typical = np.median(np.abs(hands))
    deviation = median_abs_deviation(np.abs(hands), scale="normal")
    is_handed = typical > max(_LEAST_DEVIATIONS * deviation, _FLAT)
    return Hand(points=points, shape=shape, typical=float(typical) if is_handed else np.inf)


def hand_of_mean(mean: np.ndarray, spread: float) -> Hand:
    """For a saved model that has only its mean, and its rows' `spread` about that at each value."""
    points = _some(np.flatnonzero(~np.isnan(mean).any(axis=1)), _MOST_POINTS)
    shape = mean[points]
    thickness = np.linalg.svd(shape - shape.mean(axis=0), compute_uv=False)[-1]
    # Mirroring moves the shape by twice its thickness, which must exceed the rows' own spread.
    is_handed = 2 * thickness > spread * np.sqrt(shape.size)
    typical = float(handedness(shape[None], shape)[0]) if is_handed else np.inf
    return Hand(points=points, shape=shape, typical=typical)


def warn_of_mirrors(X: np.ndarray, hand: Hand, rows: Any) -> None:
    points, shape = hand["points"], hand["shape"]
    hands = [_as_if_whole(X[b][:, points], shape) for b in blocks(len(X), X[0].size)]
    if (found := np.flatnonzero(np.concatenate(hands) < -hand["typical"] / 2)).size:
        named = preview([rows[row] for row in found[:_MOST_NAMED]], _MOST_NAMED)
        warnings.warn(
            f"X has mirror images of the usual training shape in {len(found):,} of its {len(X):,} "
            f"rows: {named}{' and more' * (len(found) > _MOST_NAMED)}. "
            "Alignment never reflects a shape, so the model reads these as extreme shapes and its "
            "results are unreliable. If they are from the other side of the body, or have a "
            "flipped axis, negate one coordinate of those rows, as in X[rows, :, 0] *= -1.",
            FairnessWarning,
            stacklevel=2,
        )


def _as_if_whole(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return each row's handedness, allowing for how much flatter its gaps would make the mean."""
    hands = handedness(shapes, mean)
    if (rows := np.isnan(shapes).any(axis=(1, 2))).any():
        left, whole = handedness(0 * shapes[rows] + mean, mean), handedness(mean[None], mean)
        hands[rows] /= (left / whole.clip(_FLAT)).clip(_LEAST_LEFT)
    return hands


def _some(positions: np.ndarray, most: int) -> np.ndarray:
    # Evenly spaced ones could all be left sides, or all lie along one line of a grid.
    return np.sort(np.random.default_rng(0).permutation(positions)[:most])
