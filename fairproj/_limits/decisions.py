"""The most accurate decisions D under limits that are linear in them: A CᵀD ≤ b.

The true contrasts C are unknown for a new row, so their expectations Ĉ given x stand in. By
duality the best rule takes the class with the largest η − ĈAᵀλ, for some multipliers λ ≥ 0. Rounds
of solving for λ then correct each statistic by δ, the error of Ĉ on the held-out rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import block_diag, csr_array
from scipy.special import softmax

from fairproj._checks import Check
from fairproj._limits.basis import Basis
from fairproj._limits.ridge import apply
from fairproj._limits.rule import Rule, Selection, decisions_of

_TEMPERATURES = (0.1, 0.03, 0.01)  # τ of the first rounds; the last stays
_ROUNDS = 40
_DAMPING = 0.6
_CUSHION = 0.05  # standard errors inside each bound, since decisions move in jumps
_SETTLED = 0.005  # standard errors, by which the corrections still move
_MISS_COST = 1.0  # in accuracy, of a unit by which the nearest rule misses
_NEAR_ENOUGH = 2e-4  # of accuracy, to what the multipliers say that the slack is worth


class _Round(NamedTuple):
    prices: np.ndarray  # on each statistic: Aᵀλ
    offsets: np.ndarray  # of each class, for the selection rate
    accuracy: float  # less the share of rows by which it misses the selection rate
    excess: np.ndarray  # A CᵀD − b, in standard errors
    is_aside: bool  # whether ties allow a nearer rate, at which the limits fail


def solve_decisions(
    basis: Basis, checks: Sequence[Check], selection: Selection, max_multiplier: float
) -> Rule:
    """Return the rule within the checks or else the nearest, with no λ above `max_multiplier`."""
    problem = _Problem(basis, checks, selection)
    rounds = problem.solve(max_multiplier)
    best = max(rounds, key=lambda r: (r.excess.max() <= 0, problem.merit(r, max_multiplier)))

    n_classes = len(problem.eta)
    prices = np.zeros((basis.values.shape[1] + 1, n_classes, n_classes))
    prices[-1] -= best.offsets + problem.bonus[:, 0]
    parts = np.split(best.prices, np.cumsum([len(check.names) for check in checks]))
    for check, affine, part in zip(checks, problem.affines, parts, strict=False):
        prices[:, :, check.output] += np.outer(affine @ part, check.among)
    rule = basis.rule("decide", prices.reshape(len(prices), -1))
    rule.pop("offsets", None)  # the prices hold them
    return rule


class _Problem:
    """Arrays have a row for each class or statistic, and a column for each held-out row."""

    def __init__(self, basis: Basis, checks: Sequence[Check], selection: Selection) -> None:
        self.checks, self.selection = checks, selection
        self.weights = basis.estimates.weights / basis.estimates.weights.sum()
        self.eta = np.ascontiguousarray(softmax(basis.eta, axis=1).T)
        # What makes a model's own cut-off, if it has one, the point at which two classes tie.
        self.bonus = np.zeros((len(self.eta), 1))
        if "offsets" in (free := basis.estimates.free) and selection.rate is None:
            self.bonus[1] = np.tanh(free["offsets"][1] / 2)
        guesses = [basis.guess(check) for check in checks]
        self.affines = [
            self._expectation(basis.values, check, guess)
            for check, guess in zip(checks, guesses, strict=True)
        ]
        self.versions = [self._chances_and_contrasts(*version) for version in basis.versions()]
        self.expected = self.versions[0][1]
        self.contrasts = np.vstack([check.contrasts.T for check in checks])
        self.outputs = np.repeat([c.output for c in checks], [len(c.names) for c in checks])
        self.of_class = np.eye(len(self.eta))[:, self.outputs]

        self.A = self._constraints(self.eta, 0)[0]
        # A rough standard error of each constraint, and the spread of its predicted attribute.
        self.errors = self._norms(self.contrasts @ self.contrasts.T) / 2
        self.scales = self._norms((self.expected * self.weights) @ self.expected.T).clip(0.03)

    def solve(self, max_multiplier: float) -> list[_Round]:
        found, decisions = self._decide(np.zeros(len(self.outputs)))
        rounds, multipliers = [found], np.zeros(len(self.errors) + 1)
        if found.excess.max() <= 0 and not found.is_aside:
            return rounds  # no rule is more accurate
        delta = self._statistics(self.contrasts - self.expected * self.weights, decisions)
        steps, last, usual = np.full(len(delta), _DAMPING), 0 * delta, decisions
        for index in range(_ROUNDS):
            tau = _TEMPERATURES[min(index, len(_TEMPERATURES) - 1)]
            self.A, b = self._constraints(usual, _CUSHION)
            multipliers, expected = self._dual(multipliers, b - self.A @ delta, tau, max_multiplier)
            found, decisions = self._decide(self.A.T @ multipliers[:-1])
            rounds.append(found)
            slack_worth = multipliers[:-1] @ (-found.excess * self.errors)
            change = self._statistics(self.contrasts, decisions) - expected - delta
            is_settled = np.abs(self.A @ change / self.errors).max() < _SETTLED
            if index > 3 and (
                is_settled
                or (found.excess.max() <= 0 and not found.is_aside and slack_worth < _NEAR_ENOUGH)
            ):
                break
            # A correction that overshoots takes shorter steps, and one that creeps longer ones.
            steps = (steps * np.where(change * last < 0, 0.6, 1.15)).clip(0.02, 1)
            delta, last = delta + steps * change, change
            usual = usual + (decisions - usual) * (_DAMPING if index else 1)
        return rounds

    def merit(self, found: _Round, max_multiplier: float) -> float:
        return (
            found.accuracy
            - min(max_multiplier, _MISS_COST) * (found.excess.clip(0) * self.errors).max()
        )

    def _constraints(self, decisions: np.ndarray, cushion: float) -> tuple[csr_array, np.ndarray]:
        parts = [c.constraints(decisions[c.output, :, None], cushion) for c in self.checks]
        return csr_array(block_diag([A for A, _ in parts])), np.vstack([b for _, b in parts])[:, 0]

    def _expectation(self, values: np.ndarray, check: Check, guess: np.ndarray) -> np.ndarray:
        """Return the affine map of the basis that, times P(y is among these | x), gives Ĉ."""
        chances = self.weights * (check.among @ self.eta)
        centres = chances @ values[:, guess] / chances.sum()
        affine = np.zeros((values.shape[1] + 1, len(guess)))
        # A group's rate is everyone's, plus a covariance over the group's share.
        level, scales = check.contrasts.sum(0), check.targets[1]
        affine[guess], affine[-1] = np.diag(1 / scales), level - centres / scales
        return affine / chances.sum()

    def _chances_and_contrasts(
        self, logits: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return η and Ĉ."""
        eta, parts = softmax(logits, axis=1).T, zip(self.checks, self.affines, strict=True)
        return eta, np.vstack([apply(affine, values).T * (c.among @ eta) for c, affine in parts])

    def _norms(self, products: np.ndarray) -> np.ndarray:
        return np.sqrt((self.A.multiply(self.A @ products)).sum(1).clip(1e-24))

    def _statistics(self, contrasts: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        return (decisions @ contrasts.T * self.of_class).sum(0)

    def _merits(self, prices: np.ndarray) -> np.ndarray:
        return self.eta + self.bonus - (self.of_class * prices) @ self.expected

    def _decide(self, prices: np.ndarray) -> tuple[_Round, np.ndarray]:
        """Return the better rule at these prices, and the decisions nearest to the rate."""
        merits = np.stack(
            [(eta + self.bonus - self.of_class * prices @ own).T for eta, own in self.versions]
        )
        (favoured, rate), each = self.selection, []
        rounds: list[_Round] = []
        for offsets in self.selection.choices(merits, self.weights):
            each.append(decisions := decisions_of(merits + offsets).T)
            A, b = self._constraints(decisions, 0)
            excess = (A @ self._statistics(self.contrasts, decisions) - b - 1e-12) / self.errors
            missed = 0 if rate is None else abs(decisions[favoured] @ self.weights - rate)
            accuracy = float((decisions * (self.eta + self.bonus)).sum(0) @ self.weights - missed)
            rounds.append(_Round(prices, offsets, accuracy, excess, bool(rounds)))
        return next((r for r in rounds if r.excess.max() <= 0), rounds[0]), each[0]

    def _dual(
        self, start: np.ndarray, goal: np.ndarray, tau: float, max_multiplier: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return λ, with the selection rate's multiplier last, and the expected statistics."""
        favoured, rate = self.selection.favoured or 0, self.selection.rate
        scales = np.append(self.scales, 1) / np.sqrt(tau)
        found = {}

        def evaluate(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            multipliers = scaled / scales
            merits = self._merits(self.A.T @ multipliers[:-1])
            merits[favoured] -= multipliers[-1]
            top = merits.max(0)
            soft = np.exp((merits - top).clip(-30 * tau) / tau)
            total = soft.sum(0)
            soft *= self.weights / total
            found["expected"] = self._statistics(self.expected, soft)
            bounds = np.append(goal, rate or 0)
            used = np.append(self.A @ found["expected"], soft[favoured].sum())
            value = (top + tau * np.log(total)) @ self.weights + multipliers @ bounds
            return value, (bounds - used) / scales

        free = np.inf if rate is not None else 0
        low, high = np.append(0 * goal, -free), np.append(0 * goal + max_multiplier, free)
        result = minimize(
            evaluate,
            start * scales,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(low * scales, high * scales),
            options={"ftol": 1e-13, "gtol": 2e-6, "maxiter": 100},
        )
        evaluate(result.x)
        return result.x / scales, found["expected"]
