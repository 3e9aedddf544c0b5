"""Limits on rates and distributions, beside the peers: `python benchmarks/limits.py [PART ...]`."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from reference import gaps, peers, tasks
from reporting import row, run
from sklearn.model_selection import KFold, train_test_split

from fairproj import FairClassifier, FairRegressor, ProjectionFairClassifier
from fairproj.limits import DistributionGap, ImpactRatio, OpportunityGap

EACH, CROSSED = ImpactRatio(0.8), ImpactRatio(0.8, intersections=True)
BY_SEX = OpportunityGap(0.02, attributes="sex")
# For each data set: a limit, and the share to select.
CASES = {
    "compas": [(EACH, None), (CROSSED, None)],
    "adult": [(EACH, None), (CROSSED, None), (BY_SEX, None), (CROSSED, 0.1), (BY_SEX, 0.1)],
}
Decisions = Iterator[tuple[str, Any, float | None, np.ndarray]]


def compare(decide: Any, names: tuple[str, ...] = tuple(CASES), n_splits: int = 10) -> None:
    """Print the means, over the splits, of what `decide` yields for each."""
    row("Data", "Model", "Limit", "Rate", "Accuracy or precision", "Measure", "Splits within")
    for name in names:
        (X, y, S), results = tasks.applicants(name), defaultdict(list)
        for a, b in gaps.splits(y, S, n_splits):
            split = X.iloc[a], y.iloc[a], S.iloc[a], X.iloc[b], S.iloc[b]
            for model, limit, rate, chosen in decide(CASES[name], *split):
                truth = y.iloc[b]
                if isinstance(limit, ImpactRatio):
                    held = S[list(limit.attributes or S)].iloc[b]
                    value = gaps.impact_ratio(chosen, held, intersections=limit.intersections)
                    within = value >= limit.at_least
                else:
                    value = gaps.opportunity_gap(chosen, truth, S["sex"].iloc[b])
                    within = value <= limit.at_most
                quality = truth[chosen == 1].mean() if rate else np.mean(chosen == truth)
                results[model, limit, rate].append((quality, value, within))
        for (model, limit, rate), found in results.items():
            quality, value, within = np.mean(found, axis=0)
            figures = f"{quality:.4f}", f"{value:.4f}", f"{within * n_splits:.0f} of {n_splits}"
            row(name, model, limit, rate or "", *figures)


def wrapper() -> None:
    def decide(cases: list, X: Any, y: Any, S: Any, X_test: Any, _: Any) -> Decisions:
        # The folds' models do not depend on these limits, so `reproject` equals a new fit.
        free = FairClassifier(limits=[], random_state=0).fit(X, y, sensitive_features=S)
        yield "No limit", EACH, None, free.predict(X_test)
        for limit, rate in cases:
            model = free.reproject(X, y, sensitive_features=S, limits=limit, selection_rate=rate)
            yield "FairClassifier", limit, rate, model.predict(X_test)

    compare(decide)


def network() -> None:
    def decide(_: list, X: Any, y: Any, S: Any, X_test: Any, __: Any) -> Decisions:
        model = ProjectionFairClassifier(limits=EACH, random_state=0)
        model.fit(X, y, sensitive_features=S)
        yield type(model).__name__, EACH, None, model.predict(X_test)

    compare(decide, ("adult",))


def thresholds() -> None:
    """fairlearn's ThresholdOptimizer, which needs the attributes and decides at random."""
    from fairlearn.postprocessing import ThresholdOptimizer

    def decide(cases: list, X: Any, y: Any, S: Any, X_test: Any, S_test: Any) -> Decisions:
        A, B = peers._numeric(X, X_test)
        fitted = peers._classifier().fit(A, y)
        for limit in (limit for limit, rate in cases if rate is None and limit != EACH):
            kind, names = (
                ("true_positive_rate", ["sex"]) if limit == BY_SEX else ("selection_rate", list(S))
            )
            model = ThresholdOptimizer(estimator=fitted, constraints=f"{kind}_parity", prefit=True)
            model.fit(A, y, sensitive_features=S[names])
            chosen = model.predict(B, sensitive_features=S_test[names], random_state=0)
            for judged in [BY_SEX] if limit == BY_SEX else [EACH, CROSSED]:
                yield "ThresholdOptimizer", judged, None, chosen

    compare(decide)


def reduction() -> None:
    """fairlearn's ExponentiatedGradient, which decides at random. It is slow, so two splits."""
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    def decide(_: list, X: Any, y: Any, S: Any, X_test: Any, __: Any) -> Decisions:
        A, B = peers._numeric(X, X_test)
        # Its ratio is to everyone's rate, so 0.9 both ways is about 0.8 between two groups.
        model = ExponentiatedGradient(peers._classifier(), DemographicParity(ratio_bound=0.9))
        chosen = model.fit(A, y, sensitive_features=S).predict(B, random_state=0)
        for judged in (EACH, CROSSED):
            yield "ExponentiatedGradient", judged, None, chosen

    compare(decide, n_splits=2)


def oxonfair() -> None:
    """OxonFair with inferred groups, by sex alone: its search grows steeply with the groups."""
    from oxonfair import DataDict, FairPredictor, group_metrics

    def decide(cases: list, X: Any, y: Any, S: Any, X_test: Any, _: Any) -> Decisions:
        (A, B), y, sex = peers._numeric(X, X_test), y.to_numpy(), S["sex"].factorize(sort=True)[0]
        fit, tune = train_test_split(np.arange(len(y)), random_state=0)
        model = FairPredictor(
            peers._classifier().fit(A[fit], y[fit]),
            DataDict(y[tune], A[tune], sex[tune]),
            inferred_groups=peers._classifier().fit(A[fit], sex[fit]),
        )
        goals = {
            EACH: (group_metrics.disparate_impact, 0.8),
            BY_SEX: (group_metrics.recall.diff, 0.02),
        }
        for limit in (limit for limit, rate in cases if rate is None and limit in goals):
            model.fit(group_metrics.accuracy, *goals[limit])
            judged = ImpactRatio(0.8, attributes="sex") if limit == EACH else limit
            yield "OxonFair", judged, None, model.predict(DataDict(np.zeros(len(B), int), B))

    # On COMPAS no row is inferred to be a woman's, and its search then raises an error.
    compare(decide, ("adult",))


def distributions() -> None:
    row("Data", "R²", "Attribute: gap (noise)")
    for name in ("ansur", "communities", "nhanes"):
        X, y, S = tasks.table(name)
        held_out = np.zeros(len(y))
        for a, b in KFold(5, shuffle=True, random_state=0).split(X):
            model = FairRegressor(limits=DistributionGap(0.05), random_state=0)
            model.fit(X.iloc[a], y.iloc[a], sensitive_features=S.iloc[a])
            held_out[b] = model.predict(X.iloc[b])
        found = [
            f"{s}: {gaps.distribution_gap(held_out, S[s]):.3f} "
            f"({gaps.distribution_noise(held_out, S[s]):.3f})"
            for s in S
        ]
        row(name, 1 - np.mean((y - held_out) ** 2) / np.var(y), ", ".join(found))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(wrapper, network, thresholds, reduction, oxonfair, distributions)
