"""From limits to a rule: which solve serves them, and how far it should go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairproj._checks import Check, Prediction
from fairproj._data.moments import mean
from fairproj._limits.basis import Basis
from fairproj._limits.binding import bind, check_size
from fairproj._limits.decisions import solve_decisions
from fairproj._limits.distributions import solve_distributions
from fairproj._limits.estimates import Estimates
from fairproj._limits.outcome import Outcome
from fairproj._limits.probabilities import solve_probabilities
from fairproj._limits.regression import solve_regression
from fairproj._limits.report import examine
from fairproj._limits.ridge import constant
from fairproj._limits.rule import Rule, Selection, decisions_of, link, merits
from fairproj.limits import Limit

# What a unit of a limit's measure may cost, in quality. The first only keeps the dual finite. The
# second is the most that one gap between two known groups costs, if decisions are half sure.
_MAX_MULTIPLIER, _COMPROMISE = 20.0, 0.25
_SMALL, _MEDIUM = 0.1, 0.3  # sizes of effect (Cohen, 1988), here of skill
_RARELY = 0.01  # the chance of paying to cancel what is only noise

_CONFLICT = (
    "the limits conflict, since only a model that predicts y hardly better than chance meets them "
    "all, so a compromise was fitted. Loosen or drop one of them"
)


@dataclass(frozen=True, eq=False)
class Solution(Outcome):
    rule: Rule
    basis: Basis

    @property
    def bounds_shares(self) -> bool:
        """Whether any limit is on the share of rows above a cut-off."""
        return any(c.form != "correlations" for c in self.checks if not c.limit._is_idle)

    def prediction(self, *, crossed: bool = False) -> Prediction:
        return self._predict(crossed=True) if crossed and not self.basis.crossed else self._seen

    @cached_property
    def _seen(self) -> Prediction:
        return self._predict(crossed=False)

    def _predict(self, *, crossed: bool) -> Prediction:
        scores = self.basis.outputs(self.rule, crossed=crossed)
        if self.basis.estimates.is_number:
            return Prediction(scores, np.ones_like(scores))
        each = merits(self.rule, scores)[None] if crossed else self.basis.merits(self.rule)
        return Prediction(scores, decisions_of(each))

    def hides_its_mean(self) -> bool:
        """Whether the training rows cannot show what the mean of the folds would give new ones.

        The mean keeps a covariance, but a share only if the folds nearly agree. How they differ in
        the distribution of scores is not corrected for, nor what their memory of a row hides. And
        the mean of a user's own unstable outputs has far less spread, which raises a correlation.
        """
        estimates, selects = self.basis.estimates, self.bounds_shares or self.selection.rate
        if not (estimates.nudges and (selects or estimates.start)):
            return False
        own, *seen, joined = (link(self.rule, *version) for version in self.basis.versions())
        count, lost = len(seen) + 1, ((own - joined) ** 2).mean(0).sum()
        to_share = (1 - 1 / count) ** 2 / max(own.var(0).sum(), 1e-24)
        if lost * to_share <= _SMALL:
            return False
        growth = max(1 - lost * to_share, 1 / count) ** -0.5
        for check in (
            c for c in self.checks if estimates.start and c.form == "correlations" and c.is_held
        ):
            r, bound = check.measure(own[:, check.output]), check.limit._bound
            if r * growth > max(r, bound) + check.size**-0.5:
                return True
        if count > 2 and all(check.form != "cutoffs" for check in self.checks):
            lost -= np.var(seen, axis=0, ddof=1).mean(0).sum() * count / (count - 1)
        return bool(selects and lost * to_share > _SMALL)

    def unlimited(self) -> Solution:
        return _attempt(self.basis.estimates, self.checks, [], self.selection, _MAX_MULTIPLIER)


def solve(estimates: Estimates, limits: Sequence[Limit], selection: Selection) -> Solution:
    """Return the best rule within the limits or, where that would ruin it, near them."""
    checks = bind(limits, estimates.labels, selection.favoured)
    check_size(checks, estimates.y.shape[1])
    held = [check for check in checks if check.is_held]

    def attempt(own: list[Check], max_multiplier: float = _MAX_MULTIPLIER) -> Solution:
        return _attempt(estimates, checks, own, selection, max_multiplier)

    free = attempt([])
    if estimates.start and all(finding.met for finding in examine(held, free.prediction())):
        return free
    strict = attempt(held)
    if not strict.is_worse_than(free):
        return strict

    # An attribute that X does not show still differs by chance. Cancelling that gains nothing.
    left = [check for check in held if not estimates.shows(check.columns, check.rows)]
    while left:
        lenient = attempt([check for check in held if check not in left])
        # Judged on the rule that would predict, since holding the others may bring a bias in.
        noise = [check for check in left if _may_be_chance(check, lenient.prediction())]
        if noise == left and strict.is_worse_than(lenient):
            return replace(lenient, excuses={check: _left_to_chance(check) for check in left})
        left = noise if noise != left else []

    # Selecting everyone is within any limits on rates, so they conflict by ruining the rule.
    if strict.bounds_shares and len(limits) > 1 and strict.skill() < _SMALL:
        alone = (attempt([check for check in held if check.limit == limit]) for limit in limits)
        if all(solution.skill() > _MEDIUM for solution in alone):
            return replace(attempt(held, _COMPROMISE), excuses=dict.fromkeys(held, _CONFLICT))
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
    # What is left of one attribute could offset a bias in another, within each of its levels.
    loose = [check for check in held if check.is_loosened]
    if forms == {"correlations"}:
        held = [*held, *filter(None, (c.given(loose) for c in held if c not in loose))]
    if not held:
        rule = estimates.free.copy()
    elif forms == {"decisions"}:
        rule = solve_decisions(basis, held, selection, max_multiplier)
    elif forms == {"correlations"}:
        rule = _within_correlations(basis, held)
    else:
        rule = solve_distributions(basis, held, selection, max_multiplier)
    if selection.rate is not None and rule["link"] != "decide":
        rule.pop("offsets", None)
        rule["offsets"] = selection.offsets(basis.merits(rule), estimates.weights)
    return Solution(estimates.labels, estimates.features, checks, selection, {}, rule, basis)


def _within_correlations(basis: Basis, checks: list[Any]) -> Rule:
    estimates = basis.estimates
    if estimates.is_number:
        return solve_regression(basis, checks)
    if rule := solve_probabilities(basis, checks):
        return rule
    prior = np.log(mean(estimates.y, estimates.weights))
    basis.target()
    return basis.rule_of("softmax", constant(prior, basis.values.shape[1]))


def _may_be_chance(check: Check, prediction: Prediction) -> bool:
    wide = replace(check, refuting_risk=_RARELY / 2 / check.n_comparisons)
    return any(map(check.limit._is_within, wide.read(check.output_of(prediction))[1:]))


def _left_to_chance(check: Check) -> str:
    return (
        f"X shows next to nothing of this attribute in {check.rows_in_words(check.size)}, so the "
        "bias in them is probably sampling noise. It was left in place, because removing it would "
        "only make the predictions noisier"
    )
