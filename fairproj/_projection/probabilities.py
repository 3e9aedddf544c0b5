"""Class probabilities under limits on their correlations.

The probabilities p nearest in log-loss to the unconstrained η, given their covariances with the
attributes, are p_k = η_k / (ν + a_k). The prices a are affine in E[s|x], and ν makes p sum to 1.
"""

from __future__ import annotations

import numpy as np

from fairproj._data.moments import correlations, standardise
from fairproj._projection.optimise import Evaluation, minimise
from fairproj._projection.ridge import Ridge, apply, whiten
from fairproj._projection.weights import mean

_SLACK = 1e-6  # in a correlation
_CONFIDENCES = (1, 0.9, 0.7, 0.5, 0.3, 0.15, 0.05, 0.01)
# The reach and the steps of each search. Where the limits lie beyond its reach SLSQP flounders, so
# the first only sets a course.
_PATIENT = 60
_SEARCHES = ((0.5, 3), (2, _PATIENT), (8, _PATIENT))


def temper(eta: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return η shrunk until each class has at least its `floor`."""
    return np.maximum((1 - floor.sum()) * eta + floor, 1e-12)


def tilt(eta: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Return η_k / (ν + a_k), for rows of η and a."""
    eta, prices = np.ascontiguousarray(eta.T), np.ascontiguousarray(prices.T)
    prices = prices - prices.min(0)
    nu = (eta - prices).max(0)
    # Newton's method on the total's reciprocal, which is concave in ν: it rises to the root.
    for _ in range(100):
        p = eta / (nu + prices)
        total = p.sum(0)
        if total.max() < 1 + 1e-13:
            break
        nu = nu + (total - 1) * total / (p * p / eta).sum(0)
    return (p / total).T


def solve_prices(
    features: np.ndarray,
    eta: np.ndarray,
    y: np.ndarray,
    s: np.ndarray,
    weights: np.ndarray,
    limits: np.ndarray,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the affine map to the prices and η's floor, or None if none keep the limits.

    A price barely moves a probability near 0 or 1, so a confident η may have no solution. Shrunk
    towards the prior, it makes p nearly linear in the prices, and then one exists.
    """
    s = standardise(s, weights)
    guess = Ridge(features, weights).regress(s)
    to_levers = np.column_stack(
        [guess @ whiten(apply(guess, features), weights), np.eye(len(guess))[-1]]
    )
    levers = apply(to_levers, features)
    best, least = None, np.inf
    for confidence in _CONFIDENCES:
        floor = (1 - confidence) * mean(y, weights)
        problem = _Problem(levers * confidence, temper(eta, floor), y, s, weights, limits)
        theta = np.zeros(levers.shape[1] * (y.shape[1] - 1))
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
        best, least = (to_levers @ problem.unpack(theta) * confidence, floor), loss
    return best


class _Problem:
    """Minimise the log-loss of tilt(η, levers θ), within the limits."""

    def __init__(
        self,
        levers: np.ndarray,
        eta: np.ndarray,
        y: np.ndarray,
        s: np.ndarray,
        weights: np.ndarray,
        limits: np.ndarray,
    ) -> None:
        # These are tall and thin, and numpy works on them several times faster column by column.
        self.levers, self.eta, self.y, self.s = map(np.asfortranarray, (levers, eta, y, s))
        self.limits, self.weights, self.n_classes = limits, weights, y.shape[1]
        self.bounded = [1] if self.n_classes == 2 else list(range(self.n_classes))
        self.scale = 1 / levers[0, -1]  # keeps the slopes near 1 however shrunk η is

    def unpack(self, theta: np.ndarray) -> np.ndarray:
        # ν absorbs a price that all classes share, so the first class has none.
        return np.pad(theta.reshape(-1, self.n_classes - 1), [(0, 0), (1, 0)])

    def probabilities(self, theta: np.ndarray) -> np.ndarray:
        return tilt(self.eta, (self.unpack(theta).T @ self.levers.T).T)

    def is_within(self, theta: np.ndarray) -> bool:
        r = correlations(self.probabilities(theta), self.s, self.weights)
        return bool((np.abs(r) <= self.limits + _SLACK).all())

    def evaluate(self, theta: np.ndarray) -> Evaluation:
        p = self.probabilities(theta)
        give = p * p / self.eta  # how far each probability falls for a unit of its own price
        share = give / give.sum(1, keepdims=True)
        pull = self.y * give / p * self.weights[:, None]
        gradient = self.levers.T @ (pull - pull.sum(1, keepdims=True) * share)[:, 1:] / len(p)
        # Covariance against limit × spread. The ratio of the two would flatten out as they grow.
        rooms, slopes = [], []
        for k in self.bounded:
            z = standardise(p[:, [k]], self.weights)
            moments = (np.vstack([z.T, self.s.T]) * (self.weights / len(p))).T
            by_price = give[:, k, None] * (share - np.eye(self.n_classes)[k])
            by_class = [moments.T @ (self.levers * column[:, None]) for column in by_price.T[1:]]
            value, moved = p[:, k] @ moments, np.stack(by_class, 2).reshape(-1, len(theta))
            for sign in (1, -1):
                rooms.append((self.limits + _SLACK / 2) * value[0] - sign * value[1:])
                slopes.append(np.outer(self.limits + _SLACK / 2, moved[0]) - sign * moved[1:])
        loss = -self.weights @ np.log((p * self.y).sum(1)) / len(p)
        parts = loss, gradient.ravel(), np.ravel(rooms), np.vstack(slopes)
        return Evaluation(*(part * self.scale for part in parts))
