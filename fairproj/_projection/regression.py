"""Least squares under limits on the prediction's correlations."""

from __future__ import annotations

import numpy as np
from scipy.optimize import brentq, nnls

from fairproj._data.moments import standardise
from fairproj._projection.ridge import Ridge
from fairproj._projection.weights import mean

_LEAST_SPREAD = 1e-6  # in standard deviations of y; below it a prediction is rounding error


def solve_regression(
    ridge: Ridge, y: np.ndarray, s: np.ndarray, limits: np.ndarray, *, within_target: bool
) -> np.ndarray:
    """Return the affine map to y. With `within_target` the limits are on partial correlations."""
    weights = ridge.weights
    target, s = standardise(y, weights), standardise(s, weights)
    if within_target:
        left = s - target * mean(target * s, weights)
        s = standardise(left, weights) * (left.std(0) > _LEAST_SPREAD)
    best, attributes = ridge.covariance(target)[:, 0], ridge.covariance(s)

    def spread(u: np.ndarray) -> float:
        return np.sqrt(max(ridge.variances @ u**2 - within_target * (best @ u) ** 2, 0))

    # A limit on a correlation is a limit on a covariance once the prediction's spread is known,
    # so look for the spread that reproduces itself.
    def nearest(assumed: float) -> np.ndarray:
        return _nearest_within(best, attributes, limits * assumed)

    def surplus(assumed: float) -> float:
        return spread(nearest(assumed)) - assumed

    least = _LEAST_SPREAD**2
    u = nearest(brentq(surplus, least, 2, xtol=least) if surplus(least) > 0 else 0)
    # Correlations ignore scale, so undo the shrinking that the limits caused.
    u = u * (best @ u) / (u @ u) if u @ u > _LEAST_SPREAD**2 else np.zeros_like(u)
    centre = mean(y, weights)
    affine = ridge.affine(u[:, None] * np.sqrt(mean((y - centre) ** 2, weights)))
    affine[-1] += centre
    return affine


def _nearest_within(point: np.ndarray, normals: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return the u nearest to `point` with |normals' u| <= bounds.

    Least-distance programming, by Lawson and Hanson's reduction to non-negative least squares.
    It is exact, and does not mind attributes that repeat each other.
    """
    if not normals.size:
        return point
    normals, bounds = np.hstack([normals, -normals]), np.tile(bounds + 1e-13, 2)
    system = np.vstack([-normals, point @ normals - bounds])
    goal = np.zeros(len(system))
    goal[-1] = 1
    residual = system @ nnls(system, goal, maxiter=100 * len(bounds))[0] - goal
    return point - residual[:-1] / residual[-1]
