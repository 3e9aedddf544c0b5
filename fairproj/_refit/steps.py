"""To first order, prices π lower the limits' statistics by Hπ. That gives each step of a search."""

from __future__ import annotations

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array

_MAX_MULTIPLIER = 20.0  # only keeps the dual finite
_TRUST = 3.0  # the most by which one step may change a slope of H


def least_prices(A: csr_array, excess: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Return the least prices π = Aᵀλ at which AHπ removes the `excess`."""
    scales = np.sqrt(A.multiply(A @ slopes).sum(1).clip(1e-12))
    size = max((excess / scales).max(), 1e-12)

    def evaluate(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        removed = A @ (slopes @ (A.T @ (scaled / scales))) / scales
        wanted = excess / scales / size
        return scaled @ (removed / 2 - wanted), removed - wanted

    found = minimize(
        evaluate,
        np.zeros(len(excess)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, _MAX_MULTIPLIER * scales / size),
        options={"ftol": 1e-14, "gtol": 1e-8},
    )
    return A.T @ (found.x * size / scales)


def updated(slopes: np.ndarray, step: np.ndarray, fall: np.ndarray) -> np.ndarray:
    """Return H after a `step` in the prices has made the statistics `fall`.

    It is the BFGS update, damped as by Powell (1978), since one fit differs from the next by noise.
    """
    expected = slopes @ step
    if (curvature := step @ expected) <= 0:
        return slopes
    ratio = step @ fall / curvature
    if (allowed := np.clip(ratio, 1 / _TRUST, _TRUST)) != ratio:
        fall = expected + (fall - expected) * (allowed - 1) / (ratio - 1)
    return slopes + (np.outer(fall, fall) / allowed - np.outer(expected, expected)) / curvature
