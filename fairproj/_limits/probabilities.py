"""Class probabilities under limits on their correlations.

The probabilities p nearest in log-loss to the unconstrained η, given their covariances with the
attributes, are p_k = η_k / (ν + a_k). The prices a are affine in E[s|x], and ν makes p sum to 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import softmax

from fairproj._checks.correlation import CorrelationCheck
from fairproj._data.moments import mean
from fairproj._limits.basis import Basis
from fairproj._limits.correlations import Aims, is_within, rooms, search, with_margins
from fairproj._limits.optimise import Evaluation
from fairproj._limits.ridge import apply
from fairproj._limits.rule import Rule, temper, tilt

_CONFIDENCES = (1, 0.9, 0.7, 0.5, 0.3, 0.15, 0.05, 0.01)


def solve_probabilities(basis: Basis, checks: Sequence[CorrelationCheck]) -> Rule | None:
    """Return the rule within each check's aim, or None if none was found."""
    return with_margins(basis, checks, partial(_solve, basis))


def _solve(basis: Basis, aims: Aims) -> Rule | None:
    """A price barely moves a probability near 0 or 1, so a confident η may have no solution.

    Shrunk towards the prior, it makes p nearly linear in the prices, and then one exists.
    """
    estimates = basis.estimates
    weights, eta = estimates.weights, softmax(basis.eta, axis=1)
    y = eta if estimates.start else estimates.y  # what the probabilities are to stay near
    for check in aims:
        basis.guess(check)
    to_prices = basis.whitened()
    prices = apply(to_prices, basis.values)
    best, least = None, np.inf
    for confidence in _CONFIDENCES:
        floor = (1 - confidence) * mean(y, weights)
        problem = _Problem(prices * confidence, temper(eta, floor), y, weights, aims)
        theta = search(problem.evaluate, np.zeros(prices.shape[1] * (y.shape[1] - 1)))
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
        aims: Aims,
    ) -> None:
        # These are tall and thin, and numpy works on them several times faster column by column.
        self.basis, self.eta, self.y = map(np.asfortranarray, (basis, eta, y))
        self.aims, self.weights, self.n_classes = aims, weights, y.shape[1]
        self.bounded = [1] if self.n_classes == 2 else list(range(self.n_classes))
        self.scale = 1 / basis[0, -1]  # keeps the slopes near 1 however shrunk η is

    def unpack(self, theta: np.ndarray) -> np.ndarray:
        # ν absorbs a price that all classes share, so the first class has none.
        return np.pad(theta.reshape(-1, self.n_classes - 1), [(0, 0), (1, 0)])

    def probabilities(self, theta: np.ndarray) -> np.ndarray:
        return tilt(self.eta, (self.unpack(theta).T @ self.basis.T).T)

    def is_within(self, theta: np.ndarray) -> bool:
        p = self.probabilities(theta)
        return all(is_within(self.aims, p[:, k]) for k in self.bounded)

    def evaluate(self, theta: np.ndarray) -> Evaluation:
        p = self.probabilities(theta)
        give = p * p / self.eta  # how far each probability falls for a unit of its own price
        share = give / give.sum(1, keepdims=True)
        pull = self.y * give / p * self.weights[:, None]
        gradient = self.basis.T @ (pull - pull.sum(1, keepdims=True) * share)[:, 1:] / len(p)
        found = []
        for k in self.bounded:
            by_price = give[:, k, None] * (share - np.eye(self.n_classes)[k])
            pulls = np.stack([self.basis * column[:, None] for column in by_price.T[1:]], 2)
            found.append(rooms(self.aims, p[:, k], pulls.reshape(len(p), -1)))
        loss = -self.weights @ (self.y * np.log(p)).sum(1) / len(p)
        parts = loss, gradient.ravel(), *map(np.concatenate, zip(*found, strict=True))
        return Evaluation(*(part * self.scale for part in parts))
