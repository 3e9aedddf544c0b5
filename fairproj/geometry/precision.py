"""Keeps a template's units, position and rounding errors out of discrete choices."""

from __future__ import annotations

import numpy as np

# Standardised lengths that differ by less than this are tied: several float32 roundings.
TOLERANCE = 2e-6
_GRID = 2.0**-26


def standardise(points: np.ndarray) -> np.ndarray:
    """Centre the points and scale them to a root-mean-square radius of one.

    Snapping to a fine grid makes the result the same to the last bit after a change of units
    or origin in float64.
    """
    points = np.asarray(points, dtype=np.float64)
    points = points - points[0]
    points -= points.mean(axis=0)
    radius = np.sqrt(np.square(points).sum(axis=1).mean()) or 1.0
    return np.rint(points / (radius * _GRID)).astype(np.int64) * _GRID


def rank_with_ties(lengths: np.ndarray) -> np.ndarray:
    """Rank lengths that are sorted along the last axis; near-equal ones share a rank."""
    return (np.diff(lengths, prepend=lengths[..., :1]) > TOLERANCE).cumsum(axis=-1)
