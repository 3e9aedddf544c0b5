"""Least squares under limits on the prediction's correlations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from fairproj._checks.correlation import CorrelationCheck
from fairproj._data.moments import mean
from fairproj._limits.basis import Basis
from fairproj._limits.ridge import whiten
from fairproj._limits.rule import Rule

_LEAST_SPREAD = 1e-6  # in standard deviations of y; below it a prediction is rounding error
_ROUNDS = 500


def solve_regression(basis: Basis, checks: Sequence[CorrelationCheck]) -> Rule:
    """Return the rule nearest to η whose correlations are within each check's aim."""
    estimates = basis.estimates
    eta, weights = basis.eta[:, 0], estimates.weights
    basis.target()
    for check in checks:
        basis.guess(check)
    white, centre = whiten(basis.values, weights), mean(basis.values, weights)
    Z = (basis.values - centre) @ white
    best, normals = weights * eta @ Z / len(Z), np.hstack([Z.T @ c.contrasts for c in checks])
    left = [c.residual(Z) - mean(c.residual(Z), c.weights) for c in checks]
    variances = np.array([(a.T * c.weights) @ a for a, c in zip(left, checks, strict=True)])

    # A limit on a correlation is a limit on a covariance once the prediction's spread is known,
    # so look for the spread that reproduces itself. A margin follows the prediction in the same
    # way.
    u, allowances = best, [c.allowance(eta) for c in checks]
    for _ in range(_ROUNDS):
        aims = [c.aims(Z @ u) + extra for c, extra in zip(checks, allowances, strict=True)]
        spreads = np.sqrt((variances @ u @ u).clip(0))
        bounds = np.concatenate([*map(np.multiply, aims, spreads)])
        before, u = u, _nearest_within(best, normals, bounds)
        if np.linalg.norm(u - before) <= 1e-9 * np.linalg.norm(u) or u @ u < _LEAST_SPREAD**2:
            break
    # Correlations ignore scale, so undo the shrinking that the limits caused.
    u = u * (best @ u) / (u @ u) if u @ u > _LEAST_SPREAD**2 else np.zeros_like(u)
    slopes = white @ u
    offset = mean(estimates.y, weights) - centre @ slopes
    return basis.rule_of("identity", np.append(slopes, offset)[:, None])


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
