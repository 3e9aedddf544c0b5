"""Limits on decisions and on distributions, on new people, beside controls that fail them."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge

from fairproj import (
    FairClassifier,
    FairRegressor,
    FDVAEClassifier,
    ProjectionFairClassifier,
    ProjectionFairRegressor,
    metrics,
)
from fairproj.exceptions import FairnessWarning
from fairproj.inputs import Image, Mesh
from fairproj.inspection import frontier
from fairproj.limits import (
    Correlation,
    DistributionGap,
    ImpactRatio,
    OddsGap,
    OpportunityGap,
    ParityGap,
)
from fairproj.plotting import FrontierDisplay

pytestmark = pytest.mark.filterwarnings("ignore:The limits remove", "ignore:The predictions still")


def applicants(n, seed):
    """Return X, y and S, and the number that y was cut from. X has a proxy of each attribute."""
    rng = np.random.default_rng(seed)
    male, race = rng.random(n) < 0.5, rng.choice(3, n, p=[0.5, 0.3, 0.2])
    shown = np.column_stack([np.zeros(n), male, race == 1, race == 2])
    X = 2.5 * shown + rng.standard_normal((n, 4))
    worth = 1.5 * X[:, 0] + shown @ [0, 1.2, -0.9, -0.6] + rng.standard_normal(n)
    S = pd.DataFrame({"sex": np.where(male, "m", "f"), "race": np.array(list("abc"))[race]})
    return X, (worth > 0.6).astype(int), S, worth


X, Y, S, WORTH = applicants(6000, 0)
X_NEW, Y_NEW, S_NEW, WORTH_NEW = applicants(60_000, 1)


def wrapper(limits, **parameters):
    models = {"estimator": LogisticRegression(), "attribute_estimator": LogisticRegression()}
    return FairClassifier(limits=limits, random_state=0, **models, **parameters)


@pytest.fixture(scope="module")
def free():
    return wrapper([]).fit(X, Y, sensitive_features=S)


def under(model, limits, y=Y, **options):
    return model.reproject(X, y, sensitive_features=S, limits=limits, **options)


def measured(model, limit, X=X_NEW, y=Y_NEW, **options):
    """Return the limit's measure on new people, at its worst attribute."""
    names = list(limit.attributes or S)
    sets = [names] if getattr(limit, "intersections", False) else names
    metric = {
        ImpactRatio: metrics.impact_ratio,
        ParityGap: metrics.demographic_parity_gap,
        OpportunityGap: metrics.equal_opportunity_gap,
        OddsGap: lambda *a, **k: metrics.equalized_odds_gap(*a, **k, agg="worst_case"),
        DistributionGap: metrics.distribution_gap,
        Correlation: metrics.max_abs_correlation,
    }[type(limit)]
    on_scores = isinstance(limit, DistributionGap | Correlation) and hasattr(model, "classes_")
    predicted = model.predict_proba(X) if on_scores else model.predict(X)
    values = [metric(y, predicted, sensitive_features=S_NEW[own], **options) for own in sets]
    return min(values) if isinstance(limit, ImpactRatio) else max(values)


RATES = [
    ImpactRatio(0.8),
    ImpactRatio(0.7, intersections=True),
    ParityGap(0.08),
    OpportunityGap(0.045, attributes="sex"),
    OddsGap(0.045, attributes="sex"),
]


@pytest.mark.parametrize("limit", RATES, ids=repr)
def test_a_rate_limit_holds_on_new_people_and_not_by_far(free, limit):
    model = under(free, limit)
    assert -0.13 < limit._shortfall(measured(model, limit)) <= 0
    assert limit._shortfall(measured(free, limit)) > 0
    assert model.score(X_NEW, Y_NEW) > 0.75
    table = model.limits_
    assert table["met"].all()
    assert (table["lower"] < table["achieved"]).all()
    assert (table["achieved"] < table["upper"]).all()
    np.testing.assert_array_equal(model.decision_function(X_NEW) > 0, model.predict(X_NEW))


def test_the_table_has_a_row_for_each_limit_and_attribute(free):
    limits = [
        ImpactRatio(0.7),
        OpportunityGap(0.1, attributes="sex"),
        ParityGap(0.3, intersections=True),
    ]
    model = under(free, limits)
    assert list(model.limits_)[:7] == [
        "limit",
        "attribute",
        "bound",
        "achieved",
        "lower",
        "upper",
        "met",
    ]
    assert model.limits_["attribute"].tolist() == ["sex", "race", "sex", "sex × race"]
    assert model.limits_["bound"].tolist() == [0.7, 0.7, 0.1, 0.3]
    assert all(limit._shortfall(measured(model, limit)) <= 0 for limit in limits)


def test_a_limit_that_already_holds_costs_nothing(free):
    np.testing.assert_array_equal(under(free, ParityGap(0.6)).predict(X_NEW), free.predict(X_NEW))


@pytest.mark.slow
def test_the_margin_gives_its_confidence_and_no_more():
    def held(confidence):
        limit, ratios = ImpactRatio(0.8, attributes="sex", confidence=confidence), []
        for seed in range(2, 42):
            x, y, s, _ = applicants(1200, seed)
            model = wrapper(limit, cv=2).fit(x, y, sensitive_features=s[["sex"]])
            rates = pd.Series(model.predict(X_NEW)).groupby(S_NEW["sex"]).mean()
            ratios.append(rates.min() / rates.max())
        return np.mean(np.array(ratios) >= 0.8), np.median(ratios)

    (with_margin, typical), (without, _) = held(0.9), held(None)
    assert without < 0.7 < 0.8 <= with_margin
    assert typical < 0.91


@pytest.mark.parametrize(
    "limit", [ImpactRatio(0.6), OpportunityGap(0.1, attributes="sex")], ids=repr
)
@pytest.mark.parametrize("rate", [0.15, 0.6])
def test_limits_hold_at_the_selection_rate(free, limit, rate):
    model = under(free, limit, selection_rate=rate)
    chosen = model.predict(X_NEW)
    assert chosen.mean() == pytest.approx(rate, abs=0.015)
    assert limit._shortfall(measured(model, limit)) <= 0.005
    scores = model.decision_function(X_NEW)
    assert scores[chosen == 1].min() > 0 >= scores[chosen == 0].max()


def test_a_selection_rate_leaves_limited_probabilities_alone(free):
    plain, top = (under(free, Correlation(0.01), selection_rate=rate) for rate in (None, 0.1))
    np.testing.assert_allclose(top.predict_proba(X_NEW), plain.predict_proba(X_NEW))
    assert top.predict(X_NEW).mean() == pytest.approx(0.1, abs=0.015)
    np.testing.assert_array_equal(top.decision_function(X_NEW) > 0, top.predict(X_NEW))


def test_the_favourable_class_may_be_the_first():
    limit, words = ImpactRatio(0.8), np.array(["declined", "approved"])
    model = wrapper(limit, pos_label="approved", selection_rate=0.3)
    model.fit(X, words[Y], sensitive_features=S)
    assert np.mean(model.predict(X_NEW) == "approved") == pytest.approx(0.3, abs=0.015)
    ratio = measured(model, limit, y=words[Y_NEW], pos_label="approved")
    assert 0.8 <= ratio < 0.95
    scorer = metrics.fairness_scorer("impact_ratio")
    assert min(scorer(model, X_NEW, words[Y_NEW], S_NEW[name]) for name in S) == ratio


@pytest.mark.parametrize("pos_label", [None, 2])
def test_three_classes(pos_label):
    y, y_new = (np.digitize(worth, [-0.6, 1]) for worth in (WORTH, WORTH_NEW))
    limit = ParityGap(0.07, attributes="sex")
    model = wrapper(limit, pos_label=pos_label).fit(X, y, sensitive_features=S)
    assert measured(model, limit, y=y_new, pos_label=pos_label) <= 0.07
    assert measured(under(model, [], y), limit, y=y_new, pos_label=pos_label) > 0.15
    assert model.score(X_NEW, y_new) > 0.58


def test_weights_and_missing_attributes_reach_the_limit():
    # The sample has too few well-off men, and knows the sex of half of its rows.
    kept = np.where((S["sex"] == "m") & (X[:, 0] > 0), 0.4, 1)
    rows = np.random.default_rng(0).random(len(X)) < kept
    s, limit = (
        S[["sex"]].mask(pd.Series(S.index % 2 == 0), axis=0),
        ParityGap(0.08, attributes="sex"),
    )
    weighted, plain = (
        wrapper(limit).fit(X[rows], Y[rows], sensitive_features=s[rows], sample_weight=weights)
        for weights in (1 / kept[rows], None)
    )
    assert measured(weighted, limit) <= 0.08 < 0.11 < measured(plain, limit)


@pytest.mark.slow
@pytest.mark.parametrize("cls", [ProjectionFairClassifier, FDVAEClassifier])
@pytest.mark.parametrize("kind", ["table", "landmarks", "image"])
def test_the_networks_take_the_same_limits(cls, kind):
    inputs, shape = {
        "table": (None, (4,)),
        "landmarks": (Mesh(None), (2, 3)),
        "image": (Image(hidden_channels=(8,), shift=0, erase=0), (4, 4)),
    }[kind]
    x, x_new = (np.tile(a, 4)[:, : np.prod(shape)].reshape(-1, *shape) for a in (X, X_NEW))
    limit = ImpactRatio(0.7, attributes="sex", confidence=0.995)
    model = cls(inputs=inputs, limits=limit, selection_rate=0.3, max_epochs=3, random_state=0)
    model.fit(x, Y, sensitive_features=S)
    chosen = model.predict(x_new[:15_000])
    assert chosen.mean() == pytest.approx(0.3, abs=0.03)
    assert metrics.impact_ratio(None, chosen, sensitive_features=S_NEW["sex"][:15_000]) >= 0.7
    assert model.limits_["met"].all()
    assert Y_NEW[:15_000][chosen == 1].mean() > 0.75


def test_a_group_that_is_too_small_is_named_with_the_rows_it_would_take(free):
    s = S.assign(race=S["race"].mask(S.index < 15, "d"))
    with pytest.warns(FairnessWarning, match=r"15 rows with race='d' are too few .* about \d+"):
        model = free.reproject(X, Y, sensitive_features=s, limits=ImpactRatio(0.8))
    assert model.limits_["met"].tolist() == [True, False]
    assert measured(model, ImpactRatio(0.8)) > 0.78
    assert model.score(X_NEW, Y_NEW) > 0.74


def test_a_group_with_no_positives_is_not_passed_over(free):
    s = S.assign(race=S["race"].mask((S.index < 50) & (Y == 0), "d"))
    with pytest.warns(FairnessWarning, match="no rows of class 1 in \"race='d'\""):
        model = free.reproject(X, Y, sensitive_features=s, limits=OpportunityGap(0.2))
    assert model.limits_["met"].tolist() == [True, False]


@pytest.mark.parametrize("rate", [None, 0.4])
def test_limits_that_conflict_give_the_nearest_rule(free, rate):
    limits = [kind(0.01, attributes="sex", confidence=None) for kind in (ParityGap, OddsGap)]
    with pytest.warns(FairnessWarning, match="is not met"):
        model = under(free, limits, selection_rate=rate)
    assert not model.limits_["met"].all()
    assert model.score(X_NEW, Y_NEW) > 0.7
    assert max(measured(model, a) for a in limits) < max(measured(free, a) for a in limits) - 0.05


def test_the_frontier_takes_any_kind_of_limit(free):
    bounds = [0.5, 0.7, 0.85]
    table = frontier(
        free, X, Y, X_NEW, Y_NEW,
        sensitive_features=S, sensitive_features_test=S_NEW,
        limits=map(ImpactRatio, bounds), others={"free": free},
    )  # fmt: skip
    assert table.attrs == {"quality": "accuracy", "bias": "impact ratio"}
    assert (table["bias"][:3] >= bounds).all()
    assert table["bias"][3] == pytest.approx(measured(free, ImpactRatio(0.8)))
    assert table["quality"][:3].is_monotonic_decreasing
    assert "0.85" in [text.get_text() for text in FrontierDisplay(table).plot().ax_.texts]


def skewed(n, seed):
    """y spreads more among men, and is U-shaped in age: a correlation sees neither."""
    rng = np.random.default_rng(seed)
    male, age, skill = rng.random(n) < 0.5, rng.uniform(-1.7, 1.7, n), rng.standard_normal(n)
    X = np.column_stack([skill * np.where(male, 2, 0.6), male, age, age**2])
    X += 0.15 * rng.standard_normal(X.shape)
    y = X[:, 0] + 0.6 * age**2 + 0.5 * rng.standard_normal(n)
    return X, y, pd.DataFrame({"sex": male, "age": age})


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [FairRegressor(Ridge(), cv=2), ProjectionFairRegressor(max_epochs=8)],
    ids=["wrapper", "network"],
)
def test_a_distribution_gap_removes_what_a_correlation_misses(model):
    (x, y, s), (x_new, y_new, s_new) = skewed(4000, 0), skewed(20_000, 1)
    model = clone(model).set_params(random_state=0)
    with pytest.warns(FairnessWarning, match=r"still depend on 'sex'.*DistributionGap"):
        control = clone(model).fit(x, y, sensitive_features=s)
    model.set_params(limits=DistributionGap(0.06)).fit(x, y, sensitive_features=s)
    assert model.limits_["met"].all()
    for name in s:
        held, missed = (
            metrics.distribution_gap(None, m.predict(x_new), sensitive_features=s_new[name])
            for m in (model, control)
        )
        assert held < 0.09 < 0.15 < missed
    assert model.score(x_new, y_new) > 0.55


def test_a_correlation_that_is_enough_draws_no_warning():
    with warnings.catch_warnings(action="error"):
        FairRegressor(Ridge(), attribute_estimator=Ridge()).fit(X, WORTH, sensitive_features=S)


@pytest.mark.parametrize(
    "limits",
    [
        [DistributionGap(0.06)],
        [Correlation(0.05), ImpactRatio(0.85, attributes="sex")],
        [DistributionGap(0.15), OpportunityGap(0.06, attributes="sex")],
    ],
    ids=repr,
)
@pytest.mark.slow
def test_limits_on_a_classifiers_scores_and_decisions_hold_together(free, limits):
    model = under(free, limits)
    assert model.limits_["met"].all()
    assert all(limit._shortfall(measured(model, limit)) < 0.03 for limit in limits)
    assert model.score(X_NEW, Y_NEW) > 0.75


@pytest.mark.parametrize("is_number", [True, False])
def test_a_distribution_gap_at_a_fixed_y(free, is_number):
    # Men gain so much here that, at a fixed y, an ordinary model still rates them higher.
    rng = np.random.default_rng(0)
    number, number_new = (
        w + 3 * (s["sex"] == "m").to_numpy() + 2 * rng.standard_normal(len(w))
        for w, s in [(WORTH, S), (WORTH_NEW, S_NEW)]
    )

    def gap(model):
        if is_number:
            p = model.predict(X_NEW)
            parts = [(p - np.polyval(np.polyfit(number_new, p, 1), number_new), S_NEW["sex"])]
        else:
            parts = [
                (model.predict_proba(X_NEW[k == Y_NEW]), S_NEW["sex"][k == Y_NEW]) for k in (0, 1)
            ]
        return max(metrics.distribution_gap(None, p, sensitive_features=s) for p, s in parts)

    y, limit = (
        number if is_number else Y,
        DistributionGap(0.05, attributes="sex", within_target=True),
    )
    if is_number:
        free = FairRegressor(Ridge(), limits=[], attribute_estimator=Ridge(), random_state=0)
        free.fit(X, y, sensitive_features=S)
    assert gap(under(free, limit, y)) < 0.07 < 0.09 < gap(free)
