"""The limits as values, and their metrics against references that were written apart."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression

from fairproj import limits
from fairproj.exceptions import FairnessWarning
from fairproj.limits import Correlation, DistributionGap, ImpactRatio, OddsGap, ParityGap
from fairproj.metrics import distribution_gap, fairness_scorer, impact_ratio
from fairproj.model_selection import best_within
from tests.samples import confounded

KINDS = [getattr(limits, name) for name in limits.__all__]


@pytest.mark.parametrize("kind", KINDS)
def test_a_limit_is_an_immutable_value_that_prints_as_typed(kind):
    names = ["sex"]
    limit = kind(np.float64(0.25), attributes=names, confidence=0.95)
    names.append("race")
    assert repr(limit) == f"{kind.__name__}(0.25, attributes=['sex'], confidence=0.95)"
    assert repr(kind(0.25)) == f"{kind.__name__}(0.25)"
    assert {limit} == {pickle.loads(pickle.dumps(limit)), eval(repr(limit), vars(limits))}
    assert kind(0.25).confidence == (
        None if kind in (Correlation, DistributionGap, limits.Leakage) else 0.9
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        limit.confidence = 0.5


def test_limits_of_other_kinds_differ():
    assert ParityGap(0.1) != OddsGap(0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ImpactRatio(80), "at_least must be a number from 0 to 1"),
        (lambda: ParityGap("0.1"), "at_most"),
        (lambda: Correlation(np.nan), "at_most"),
        (lambda: OddsGap(0.1, confidence=90), "confidence"),
        (lambda: OddsGap(0.1, intersections="yes"), "True or False"),
        (lambda: DistributionGap(0.1, attributes=[]), "empty"),
    ],
)
def test_bad_limits_are_refused_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_the_impact_ratio_is_over_intersections():
    X, _, S = confounded()
    S, chosen = S.assign(age=S["age"] > 40), np.where(X["test"] + X["tenure"] > 3, "yes", "no")
    for label in ("yes", "no"):
        rates = pd.Series(chosen == label).groupby([S["age"], S["sex"]]).mean()
        found = impact_ratio(None, chosen, sensitive_features=S, pos_label=label)
        assert found == pytest.approx(rates.min() / rates.max())


def test_selecting_nobody_has_no_ratio():
    with pytest.warns(FairnessWarning, match="no row is predicted as 1"):
        assert np.isnan(impact_ratio([0, 1], [0, 0], sensitive_features=["a", "b"]))


@pytest.mark.parametrize("n", [299, 300, 301])
def test_the_distribution_gap_is_the_worst_kolmogorov_distance(n):
    X, y, S = confounded(n)
    scores, S = y.round(), S.assign(age=X["tenure"])
    thirds = [own for _, own in scores.groupby(pd.qcut(S["age"], 3), observed=True)]
    by_age = max(ks_2samp(a, b, method="asymp").statistic for a in thirds for b in thirds)
    by_sex = ks_2samp(*(own for _, own in scores.groupby(S["sex"])), method="asymp").statistic
    assert distribution_gap(None, scores, sensitive_features=S["age"]) == pytest.approx(by_age)
    assert distribution_gap(None, scores, sensitive_features=S) == pytest.approx(
        max(by_age, by_sex)
    )


def test_a_weight_repeats_a_row_in_the_distribution_gap():
    _, y, S = confounded(200)
    weights = np.arange(200) % 4
    rows = np.repeat(np.arange(200), weights)
    weighted = distribution_gap(None, y, sensitive_features=S["age"], sample_weight=weights)
    repeated = distribution_gap(None, y[rows], sensitive_features=S["age"][rows])
    assert weighted == pytest.approx(repeated)


def test_greater_scores_are_fairer():
    X, y, S = confounded()
    X, y, sex = X[["test", "height"]], y > y.median(), S["sex"]
    model = LogisticRegression().fit(X, y)
    ratio = impact_ratio(y, model.predict(X), sensitive_features=sex)
    gap = distribution_gap(y, model.predict_proba(X), sensitive_features=sex)
    assert fairness_scorer("impact_ratio")(model, X, y, sex) == ratio < 0.7
    assert fairness_scorer("distribution_gap")(model, X, y, sex) == -gap < -0.2


def test_a_search_can_be_held_to_an_impact_ratio():
    results = {
        "params": [{}] * 3,
        "mean_test_accuracy": [0.9, 0.8, 0.7],
        "mean_test_ratio": [0.6, 0.81, 0.95],
    }
    assert best_within("accuracy", {"ratio": ImpactRatio(0.8)})(results) == 1
    with pytest.raises(ValueError, match=r"ImpactRatio\(0.8\)"):
        best_within("accuracy", {"ratio": 0.8})(results)
