"""Scores under limits on their whole distributions, alone or beside any other limits.

The score f = Φθ is as near to η as the limits allow. Its basis Φ holds η, the predicted
groups, and those times ramps along a first fair score z, so each group's scores can be bent as well
as shifted. A step at a cut-off is softened, which makes every constraint smooth, and an augmented
Lagrangian solves them. Between its rounds each bound moves by the error of the softening.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice, product

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from fairproj._checks import Check
from fairproj._checks.shares import CUTOFFS
from fairproj._data.moments import mean, quantiles
from fairproj._limits.basis import Basis
from fairproj._limits.estimates import Estimates
from fairproj._limits.ridge import apply
from fairproj._limits.rule import Rule, Selection, decisions_of

_KNOTS = np.array([0.01, 0.2, 0.5, 0.8, 0.99])
_SOFTNESS = 0.025  # the share of the rows that a softened step spans, on each side
_ROUNDS, _STEPS = 20, 30
_STIFFNESS = 30.0
_CUSHION = 0.1  # standard errors inside each bound, so as to end within it
_BENDING_COST = 0.01


def solve_distributions(
    basis: Basis, checks: Sequence[Check], selection: Selection, max_multiplier: float
) -> Rule:
    """Return the rule within the checks or else the nearest, with its multipliers capped."""
    estimates = basis.estimates
    target, weights = basis.eta, estimates.weights
    straight, start = _add_bends(basis, checks)
    to_scores = basis.whitened()
    versions = islice(basis.versions(), None if any(c.on_decisions for c in checks) else 1)
    bases = np.stack([apply(to_scores, values) for _, values in versions])
    problem = _Problem(bases, target, estimates, checks, selection)
    # What lies outside the span of the straight columns is bending, which may be mere noise.
    problem.straight = np.linalg.qr(problem.project(basis.values[:, straight]))[0]
    theta = problem.solve(problem.project(start), max_multiplier)

    scores = to_scores @ theta
    if target.shape[1] > 1:
        return basis.rule_of("softmax", scores)
    # No limit minds the scale, so undo the shrinking that they caused.
    fitted = apply(scores, basis.values)[:, 0]
    middle = mean(fitted, weights)
    spread = mean((fitted - middle) ** 2, weights)
    gain = max(mean((fitted - middle) * target[:, 0], weights), 0) / spread if spread > 1e-12 else 0
    scale, level = estimates.scale, estimates.level
    if not scale.is_linear_at(np.append(fitted, level + gain * (fitted - middle))):
        return basis.rule_of("identity", scale.with_mean(scores, fitted, weights, level))
    scores *= gain
    scores[-1] += level - gain * middle
    return basis.rule_of("identity", scores)


def _add_bends(basis: Basis, checks: Sequence[Check]) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns that are not bent, and scores that no group has a higher mean of."""
    estimates = basis.estimates
    etas, weights = basis.target(), estimates.weights
    shifts = np.concatenate([basis.unclipped(check) for check in checks])
    bent = np.unique(np.concatenate([basis.guess(check) for check in checks]))
    straight = np.arange(basis.values.shape[1])
    contrasts = np.hstack(
        [
            c.transposed_residual(c.contrasts - np.outer(c.weights, c.contrasts.sum(0)))
            for c in checks
        ]
    )
    moved = contrasts.T @ basis.values
    cancel = np.linalg.lstsq(moved[:, shifts], moved[:, etas], rcond=1e-2)[0]
    slopes = np.eye(len(straight), len(etas))
    np.subtract.at(slopes, shifts, cancel)
    start = basis.values @ slopes
    start += mean(basis.eta - start, weights)
    if len(etas) == 2:
        slopes = slopes[:, 1:] - slopes[:, :1]
    for column in slopes.T:
        knots = np.unique(quantiles(basis.values[:, straight] @ column, weights, _KNOTS))
        if len(knots) > 1 and np.diff(knots).min() > 1e-9:
            ramps = basis.ramps(column, knots)
            basis.products(np.array(list(product(ramps, bent))))
    return straight, start


class _Problem:
    straight: np.ndarray

    def __init__(
        self,
        bases: np.ndarray,
        target: np.ndarray,
        estimates: Estimates,
        checks: Sequence[Check],
        selection: Selection,
    ) -> None:
        self.bases, self.basis, self.checks, self.selection = bases, bases[0], checks, selection
        self.weights, self.is_number = (
            estimates.weights / estimates.weights.sum(),
            estimates.is_number,
        )
        self.scale, self.own_offsets = estimates.scale, estimates.free.get("offsets", 0)
        self.target, self.eta = target, self.outputs(target)

    def project(self, values: np.ndarray) -> np.ndarray:
        return (self.basis.T * self.weights) @ values

    def outputs(self, scores: np.ndarray) -> np.ndarray:
        return self.scale.outputs(scores) if self.is_number else softmax(scores, axis=1)

    def loss(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the distance from η, and its gradient."""
        scores = self.basis @ theta
        if self.is_number:
            value = self.weights @ self.scale.losses(scores, self.target)[:, 0]
        else:
            value = -self.weights @ (self.eta * log_softmax(scores, axis=1)).sum(1)
        bending = (theta - self.straight @ (self.straight.T @ theta))[:-1]
        gradient = self.project(self.outputs(scores) - self.eta)
        gradient[:-1] += _BENDING_COST * bending
        return value + _BENDING_COST * (bending**2).sum() / 2, gradient

    def solve(self, theta: np.ndarray, max_multiplier: float) -> np.ndarray:
        multipliers: list[np.ndarray | float] = [0.0] * len(self.checks)
        rounds = []
        for index in range(_ROUNDS):
            versions = self.bases @ theta
            soft = [_Softened(self, check, versions) for check in self.checks]
            excess = max(constraint.real_excess for constraint in soft)
            merit = -self.loss(theta)[0] - max_multiplier * max(excess, 0)
            rounds.append((excess <= 0, merit, index, theta))
            if index > 3 and excess <= 0 and abs(merit - rounds[-2][1]) < 5e-4:
                break
            theta = minimize(
                self._lagrangian(soft, multipliers, max_multiplier),
                theta.ravel(),
                jac=True,
                method="L-BFGS-B",
                options={"maxiter": _STEPS},
            ).x.reshape(theta.shape)
            multipliers = [
                constraint.penalty(self.basis @ theta, old, max_multiplier)[2]
                for constraint, old in zip(soft, multipliers, strict=True)
            ]
        return max(rounds)[-1]

    def _lagrangian(
        self, soft: list[_Softened], multipliers: list[np.ndarray | float], max_multiplier: float
    ) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        def evaluate(flat: np.ndarray) -> tuple[float, np.ndarray]:
            theta = flat.reshape(self.basis.shape[1], -1)
            scores, (value, gradient) = self.basis @ theta, self.loss(theta)
            pulls = np.zeros_like(scores)
            for constraint, own in zip(soft, multipliers, strict=True):
                penalty, pull, _ = constraint.penalty(scores, own, max_multiplier)
                value, pulls = value + penalty, pulls + pull
            return value, (gradient + self.basis.T @ pulls).ravel()

        return evaluate


class _Softened:
    """A check's constraints as smooth functions of the scores, near those that it is given."""

    def __init__(self, problem: _Problem, check: Check, versions: np.ndarray) -> None:
        self.problem, self.check, weights, scores = problem, check, problem.weights, versions[0]
        self.offsets, self.temperature = np.zeros(scores.shape[1]), 1.0
        self.cutoffs = self.widths = np.empty(0)
        if check.on_decisions:
            self.offsets = problem.selection.offsets(versions, weights)
            self.offsets += problem.own_offsets * (problem.selection.rate is None)
            ordered = np.sort(scores + self.offsets, axis=1)
            leads = ordered[:, -1] - ordered[:, -2]
            self.temperature = max(float(quantiles(leads, weights, np.array(2 * _SOFTNESS))), 1e-3)
            real = decisions_of(versions + self.offsets)[:, [check.output]]
        else:
            real = output = check.residual(problem.outputs(scores)[:, [check.output]])
            if check.form == "cutoffs":
                shares = CUTOFFS + np.array([[-_SOFTNESS], [0], [_SOFTNESS]]) * 0.8
                below, self.cutoffs, above = quantiles(
                    output[check.rows, 0], weights[check.rows], shares
                )
                self.widths = ((above - below) / 2).clip(1e-3 * output.std() + 1e-9)
                real = (output > self.cutoffs).astype(float)
        (self.A, aim), (A, b) = check.constraints(real, _CUSHION), check.constraints(real, 0)
        soft = self.A @ (check.contrasts.T @ self.respond(scores)[0])
        exact = self.A @ (check.contrasts.T @ real)
        if self.cutoffs.size:
            exact = soft + check.unseen(problem.outputs(scores)[:, check.output], soft)[:, None]
        needed = exact + (A - self.A) @ (check.contrasts.T @ real)
        self.real_excess, self.bounds = float((needed - b).max()) - 1e-9, aim - (exact - soft)
        if self.cutoffs.size and check.has_margin:
            # The verdict reads the real steps, where the margin may be wider than at the soft ones.
            judged = problem.outputs(scores)[:, check.output]
            _, rows, enough = check.scarcest(judged)
            missed = check.limit._shortfall(check.read(judged).upper) - self.real_excess
            if missed > 0 and rows >= enough:
                self.real_excess, self.bounds = self.real_excess + missed, self.bounds - missed

    def respond(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the response, its slope in the output, and the output's slope in the scores."""
        k, outputs = (
            self.check.output,
            self.problem.outputs((scores + self.offsets) / self.temperature),
        )
        output, slopes = outputs[:, [k]], self.problem.scale.slopes(scores)
        if not self.problem.is_number:
            slopes = output * (np.eye(scores.shape[1])[k] - outputs) / self.temperature
        if not self.cutoffs.size:
            return output, np.ones_like(output), slopes
        above = expit((self.check.residual(output) - self.cutoffs) / self.widths)
        return above, above * (1 - above) / self.widths, slopes

    def penalty(
        self, scores: np.ndarray, multipliers: np.ndarray | float, max_multiplier: float
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the augmented Lagrangian's term, its slope in the scores, and new multipliers."""
        check, (response, by_output, by_score) = self.check, self.respond(scores)
        raised = multipliers + _STIFFNESS * (self.A @ (check.contrasts.T @ response) - self.bounds)
        new = raised.clip(0, max_multiplier)
        pull = (check.contrasts @ (self.A.T @ new) * by_output).sum(1, keepdims=True)
        if self.cutoffs.size:
            pull = check.transposed_residual(pull)
        return float((new * (raised - new / 2)).sum()) / _STIFFNESS, pull * by_score, new
