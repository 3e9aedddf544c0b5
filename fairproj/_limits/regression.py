"""The number nearest to η under limits on its correlations."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.optimize import nnls

from fairproj._checks.correlation import CorrelationCheck
from fairproj._data.moments import mean
from fairproj._limits.basis import Basis
from fairproj._limits.correlations import Aims, is_within, rooms, search, with_margins
from fairproj._limits.optimise import Evaluation
from fairproj._limits.ridge import apply
from fairproj._limits.rule import Rule

_LEAST_SPREAD = 1e-6  # in standard deviations of y; below it a prediction is rounding error
_ROUNDS = 500
_SHRINKS = (1, 0.3, 0.1, 0.01)  # of the scores that a search starts from


def solve_regression(basis: Basis, checks: Sequence[CorrelationCheck]) -> Rule:
    """Return the rule nearest to η whose correlations are within each check's aim."""
    estimates = basis.estimates
    weights, scale = estimates.weights, estimates.scale
    basis.target()
    for check in checks:
        basis.guess(check)
    to_scores = basis.whitened()
    Z = apply(to_scores, basis.values)[:, :-1]
    u = _solve_affine(Z, basis.eta[:, 0], weights, checks)
    middle = mean(basis.eta, weights).item() if scale.unit else estimates.level
    if not scale.is_linear_at(Z @ u + middle):
        if rule := with_margins(basis, checks, partial(_solve_bent, basis, to_scores, u, middle)):
            return rule
        u, middle = 0 * u, 0.0 if scale.unit else middle  # only a constant was found
    return basis.rule_of("identity", to_scores @ np.append(u, middle)[:, None])


def _solve_affine(
    Z: np.ndarray, eta: np.ndarray, weights: np.ndarray, checks: Sequence[CorrelationCheck]
) -> np.ndarray:
    """Return the u that puts Zu nearest to η, for whitened Z."""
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
    return u * (best @ u) / (u @ u) if u @ u > _LEAST_SPREAD**2 else np.zeros_like(u)


def _solve_bent(
    basis: Basis, to_scores: np.ndarray, u: np.ndarray, middle: float, aims: Aims
) -> Rule | None:
    """Go on from the scores Zu, where their `Scale` bends them.

    The less they vary the less it does, so a search that fails starts again nearer to a constant.
    """
    estimates, eta = basis.estimates, basis.eta[:, 0]
    weights, scale = estimates.weights / estimates.weights.sum(), estimates.scale
    wanted = scale.outputs(eta)
    # In units of η's spread, so that the search's reach and tolerance suit any y.
    spread = np.sqrt(weights @ (eta - weights @ eta) ** 2).clip(_LEAST_SPREAD)
    Z = apply(to_scores, basis.values) * spread

    def evaluate(theta: np.ndarray) -> Evaluation:
        outputs = scale.outputs(scores := Z @ theta)
        room = rooms(aims, outputs / spread, Z * scale.slopes(scores)[:, None] / spread)
        loss, gradient = weights @ scale.losses(scores, eta), weights * (outputs - wanted) @ Z
        return Evaluation(loss / spread**2, gradient / spread**2, *room)

    for shrink in _SHRINKS:
        theta = search(evaluate, np.append(u * shrink, middle) / spread)
        if is_within(aims, scale.outputs(Z @ theta)):
            scores = scale.with_mean(
                to_scores @ theta * spread, Z @ theta, weights, estimates.level
            )
            return basis.rule_of("identity", scores[:, None])
    return None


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
