"""From limits to a rule: which solve serves them, and how far it should go."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairproj._checks import Check, Prediction
from fairproj._checks.correlation import CorrelationCheck
from fairproj._data.moments import inverse_spread, mean
from fairproj._limits.basis import Basis
from fairproj._limits.binding import bind, check_size
from fairproj._limits.decisions import solve_decisions
from fairproj._limits.distributions import solve_distributions
from fairproj._limits.estimates import Estimates
from fairproj._limits.probabilities import solve_probabilities
from fairproj._limits.regression import solve_regression
from fairproj._limits.ridge import constant
from fairproj._limits.rule import Rule, merits, predict
from fairproj._limits.selection import Selection
from fairproj.limits import Limit

_CHANCE = 3  # standard errors, within which a figure cannot be told from none
# Cross-fitted guesses of pure noise can seem to explain a tenth of it, far beyond those errors.
_FAINT = 0.12
_RUINOUS = 0.05  # a loss of skill
_MAX_MULTIPLIER, _MODEST = 20.0, 0.25  # what a unit of a limit's measure may cost, in quality
_USELESS = 0.25  # of the skill that there is under each limit alone

_CONFLICT = "the limits conflict: only a model that tells next to nothing of y is within them all"


class Solution(NamedTuple):
    """A rule, and all that a report on it needs."""

    rule: Rule
    basis: Basis
    checks: list[Check]
    selection: Selection
    excuses: dict[Check, str]  # why a check was not held in full

    @property
    def bounds_shares(self) -> bool:
        """Whether any limit is on the share of rows above a cut-off."""
        return any(c.form != "correlations" for c in self.checks if not c.limit._is_idle)

    def prediction(self, *, crossed: bool = False) -> Prediction:
        return predict(self.rule, self.basis.outputs(self.rule, crossed=crossed))

    def skill(self) -> float:
        """Return the share of a blind rule's errors, squared or of decisions, that is avoided."""
        y, weights = self.basis.estimates.y, self.basis.estimates.weights
        prior, (scores, decisions) = mean(y, weights), self.prediction()
        if not any(check.on_decisions for check in self.checks):
            errors = [mean(((y - guess) ** 2).sum(1), weights) for guess in (scores, prior)]
            return 1 - errors[0] / errors[1] if errors[1] else 0.0
        blind = prior.max() if self.selection.rate is None else mean(decisions, weights) @ prior
        return float((mean((y * decisions).sum(1), weights) - blind) / (1 - blind))

    def unlimited(self) -> Solution:
        return _attempt(self.basis.estimates, self.checks, [], self.selection, _MAX_MULTIPLIER)


def solve(estimates: Estimates, limits: Sequence[Limit], selection: Selection) -> Solution:
    """Return the best rule within the limits or, where that would ruin it, near them."""
    checks = bind(limits, estimates.labels, selection.favoured)
    check_size(checks, estimates.y.shape[1])
    held = [c for c in checks if not c.limit._is_idle and inverse_spread(c.columns[c.rows]).any()]
    strict = _attempt(estimates, checks, held, selection, _MAX_MULTIPLIER)
    free = strict.unlimited()
    if strict.skill() < free.skill() - _RUINOUS:
        # An attribute that X does not show still differs by chance. Cancelling that gains nothing.
        unlimited = free.prediction()
        noise = [check for check in held if _is_noise(check, estimates, unlimited)]
        if noise:
            held = [check for check in held if check not in noise]
            lenient = _attempt(estimates, checks, held, selection, _MAX_MULTIPLIER)
            if strict.skill() < lenient.skill() - _RUINOUS:
                return lenient._replace(excuses={check: _left_to_chance(check) for check in noise})
            held += noise
    # Selecting everyone is within any limits on rates, so they conflict by ruining the rule.
    if (
        strict.bounds_shares
        and len(limits) > 1
        and max(strict.skill(), 0) < _USELESS * free.skill()
    ):
        each = ([check for check in held if check.limit == limit] for limit in limits)
        alone = min(
            _attempt(estimates, checks, own, selection, _MAX_MULTIPLIER).skill() for own in each
        )
        if max(strict.skill(), 0) < _USELESS * alone:
            modest = _attempt(estimates, checks, held, selection, _MODEST)
            return modest._replace(excuses=dict.fromkeys(held, _CONFLICT))
    return strict


def _attempt(
    estimates: Estimates,
    checks: list[Check],
    held: list[Check],
    selection: Selection,
    max_multiplier: float,
) -> Solution:
    # Fitted values overstate how well X shows an attribute, by just what makes a solve shrink its
    # correction where the rows are few. That suits a plain correlation, but breaks any promise.
    basis = Basis(estimates, crossed=any(check.is_promise for check in checks))
    forms = {check.form for check in held}
    if not held:
        rule = estimates.free.copy()
    elif forms == {"decisions"}:
        rule = solve_decisions(basis, held, selection, max_multiplier)
    elif forms == {"correlations"}:
        rule = _within_correlations(basis, held)
    else:
        rule = solve_distributions(basis, held, selection, max_multiplier)
    if selection.rate is not None and rule["link"] != "decide":
        rule["offsets"] = selection.offsets(merits(rule, basis.outputs(rule)), estimates.weights)
    return Solution(rule, basis, checks, selection, {})


def _within_correlations(basis: Basis, checks: list[Any]) -> Rule:
    estimates = basis.estimates
    free = predict(estimates.free, basis.outputs(estimates.free))
    aims = [_shrunk_aims(check, check.output_of(free)) for check in checks]
    if estimates.is_number:
        return solve_regression(basis, checks, aims)
    if rule := solve_probabilities(basis, checks, aims):
        return rule
    prior = np.log(mean(estimates.y, estimates.weights))
    basis.target()
    return basis.rule_of("softmax", constant(prior, basis.values.shape[1]))


def _shrunk_aims(check: CorrelationCheck, output: np.ndarray) -> np.ndarray:
    """Leave the share of many levels' correlations that is noise, as James and Stein would."""
    aims = np.full(len(check.names), check.aim)
    if check.has_margin or not check.has_too_many_levels:
        return aims
    overall, chance = check.overall(output)
    return aims + np.abs(check.correlations(output)) * chance**2 / max(overall, chance) ** 2


def _is_noise(check: Check, estimates: Estimates, prediction: Prediction) -> bool:
    reading = check.read(check.output_of(prediction))
    may_be_within = min(map(check.limit._shortfall, reading[1:])) <= 1 / np.sqrt(check.size)
    share, significance = estimates.shown(check.columns, check.rows)
    return may_be_within and (significance < _CHANCE or share < _FAINT)


def _left_to_chance(check: Check) -> str:
    return (
        f"X shows next to nothing of this attribute in {check.rows_in_words(check.size)}, so "
        "what they show by chance was left: only added noise could cancel it"
    )
