"""Class probabilities under limits on their correlations.

The probabilities p nearest in log-loss to the unconstrained η, given their covariances with the
attributes, are p_k = η_k / (ν + a_k). The prices a are affine in E[s|x], and ν makes p sum to 1.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from fairproj._checks.correlation import CorrelationCheck
from fairproj._data.moments import mean, standardise
from fairproj._limits.basis import Basis
from fairproj._limits.optimise import Evaluation, minimise
from fairproj._limits.ridge import apply, whiten
from fairproj._limits.rule import Rule, temper, tilt

_MARGIN_ROUNDS, _CUSHION = 5, 0.02
_SLACK = 1e-6  # in a correlation
_CONFIDENCES = (1, 0.9, 0.7, 0.5, 0.3, 0.15, 0.05, 0.01)
# The reach and the steps of each search. Where the limits lie beyond its reach SLSQP flounders, so
# the first only sets a course.
_PATIENT = 60
_SEARCHES = ((0.5, 3), (2, _PATIENT), (8, _PATIENT))


def solve_probabilities(basis: Basis, checks: Sequence[CorrelationCheck]) -> Rule | None:
    """Return the rule within each check's aim, or None if none was found."""
    # Every class has the same checks, which take the tightest of their aims.
    first = [check for check in checks if check.output == checks[0].output]
    classes, eta = sorted({check.output for check in checks}), softmax(basis.eta, axis=1)

    def aims_for(p: np.ndarray) -> list[np.ndarray]:
        return [np.min([check.aims(p[:, k]) for k in classes], axis=0) for check in first]

    allowances, aims = [check.allowance(eta[:, check.output]) for check in first], aims_for(eta)
    # A margin follows the probabilities, so it is measured again on each solution.
    for index in range(_MARGIN_ROUNDS):
        rule = _solve(basis, dict(zip(first, map(np.add, aims, allowances), strict=True)))
        if rule is None or not any(check.has_margin for check in first):
            break
        needed = aims_for(basis.outputs(rule))
        if index and (np.concatenate(aims) <= np.concatenate(needed)).all():
            break
        aims = [
            np.minimum(old if index else 1, own * (1 - _CUSHION * check.has_margin))
            for check, old, own in zip(first, aims, needed, strict=True)
        ]
    return rule


def _solve(basis: Basis, aims: dict[CorrelationCheck, np.ndarray]) -> Rule | None:
    """A price barely moves a probability near 0 or 1, so a confident η may have no solution.

    Shrunk towards the prior, it makes p nearly linear in the prices, and then one exists.
    """
    estimates = basis.estimates
    y, weights, eta = estimates.y, estimates.weights, softmax(basis.eta, axis=1)
    for check in aims:
        basis.guess(check)
    white = whiten(basis.values, weights)
    to_prices = np.vstack([white, -mean(basis.values, weights) @ white])
    to_prices = np.column_stack([to_prices, np.eye(len(to_prices))[-1]])
    prices = apply(to_prices, basis.values)
    best, least = None, np.inf
    for confidence in _CONFIDENCES:
        floor = (1 - confidence) * mean(y, weights)
        problem = _Problem(prices * confidence, temper(eta, floor), y, weights, aims)
        theta = np.zeros(prices.shape[1] * (y.shape[1] - 1))
        for reach, steps in _SEARCHES:
            start = theta
            theta = minimise(
                problem.evaluate, start, reach=reach, steps=steps, tolerance=1e-9, penalty=1e3
            )
            if steps == _PATIENT and np.abs(theta - start).max() < 0.99 * reach:
                break
        if not problem.is_within(theta):
            continue
        if (loss := problem.evaluate(theta).loss / problem.scale) >= least:
            break
        best = basis.rule("tilt", to_prices @ problem.unpack(theta) * confidence)
        best["floor"], least = floor, loss
    return best


class _Problem:
    """Minimise the log-loss of tilt(η, basis θ), within the limits."""

    def __init__(
        self,
        basis: np.ndarray,
        eta: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        aims: dict[CorrelationCheck, np.ndarray],
    ) -> None:
        # These are tall and thin, and numpy works on them several times faster column by column.
        self.basis, self.eta, self.y = map(np.asfortranarray, (basis, eta, y))
        self.checks, self.weights, self.n_classes = list(aims), weights, y.shape[1]
        self.aims = [aim + _SLACK / 2 for aim in aims.values()]
        self.bounded = [1] if self.n_classes == 2 else list(range(self.n_classes))
        self.scale = 1 / basis[0, -1]  # keeps the slopes near 1 however shrunk η is

    def unpack(self, theta: np.ndarray) -> np.ndarray:
        # ν absorbs a price that all classes share, so the first class has none.
        return np.pad(theta.reshape(-1, self.n_classes - 1), [(0, 0), (1, 0)])

    def probabilities(self, theta: np.ndarray) -> np.ndarray:
        return tilt(self.eta, (self.unpack(theta).T @ self.basis.T).T)

    def is_within(self, theta: np.ndarray) -> bool:
        p = self.probabilities(theta)
        return all(
            (np.abs(check.correlations(p[:, k])) <= aim + _SLACK / 2).all()
            for k in self.bounded
            for check, aim in zip(self.checks, self.aims, strict=True)
        )

    def evaluate(self, theta: np.ndarray) -> Evaluation:
        p = self.probabilities(theta)
        give = p * p / self.eta  # how far each probability falls for a unit of its own price
        share = give / give.sum(1, keepdims=True)
        pull = self.y * give / p * self.weights[:, None]
        gradient = self.basis.T @ (pull - pull.sum(1, keepdims=True) * share)[:, 1:] / len(p)
        # Covariance against limit × spread. The ratio of the two would flatten out as they grow.
        rooms, slopes = [], []
        for k in self.bounded:
            by_price = give[:, k, None] * (share - np.eye(self.n_classes)[k])
            pulls = np.stack([self.basis * column[:, None] for column in by_price.T[1:]], 2)
            for check, aim in zip(self.checks, self.aims, strict=True):
                z = standardise(check.residual(p[:, [k]]), check.weights)[:, 0]
                moments = np.vstack([z * check.weights, check.contrasts.T])
                value, moved = moments @ p[:, k], moments @ pulls.reshape(len(p), -1)
                for sign in (1, -1):
                    rooms.append(aim * value[0] - sign * value[1:])
                    slopes.append(np.outer(aim, moved[0]) - sign * moved[1:])
        loss = -self.weights @ np.log((p * self.y).sum(1)) / len(p)
        parts = loss, gradient.ravel(), np.concatenate(rooms), np.vstack(slopes)
        return Evaluation(*(part * self.scale for part in parts))
