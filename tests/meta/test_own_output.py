"""A wrapper gives the user's model's own output, and a limit changes that as little as it can."""

import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, SGDClassifier
from sklearn.metrics import d2_tweedie_score, recall_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fairproj import FairClassifier, FairRegressor, ProjectionFairRegressor
from fairproj.exceptions import FairnessWarning
from fairproj.limits import Correlation, DistributionGap, ImpactRatio, OddsGap, ParityGap
from fairproj.metrics import distribution_gap, impact_ratio, max_abs_correlation

pytestmark = pytest.mark.filterwarnings("ignore:The limits remove", "ignore:The predictions still")


def policies(n, seed):
    """Return X, a group, a latent risk, and counts of claims over each exposure."""
    rng = np.random.default_rng(seed)
    s, exposure = rng.random(n) < 0.4, rng.uniform(0.2, 2, n)
    X = rng.standard_normal((n, 3)) + np.outer(s, [0.4, 2, 0])
    risk = X @ [1, 0.3, 0.5]
    counts = rng.poisson(np.exp(risk - 2) * exposure) / exposure
    return X, s, risk + rng.standard_normal(n), counts, exposure


X, S, RISK, CLAIMS, EXPOSURE = policies(4000, 0)
X_NEW, S_NEW, RISK_NEW, CLAIMS_NEW, _ = policies(30_000, 1)
X_NEW = X_NEW.clip(X.min(0), X.max(0))
OLD = policies(1000, 2)
TARGETS = {
    "signed": lambda risk: risk,
    "positive": lambda risk: risk + 20,
    "two": lambda risk: np.where(risk > 1, "high", "low"),
    "three": lambda risk: np.digitize(risk, [0, 1]),
}


def fair(model, limits, **more):
    kind = FairClassifier if hasattr(model, "decision_function") else FairRegressor
    kind = FairClassifier if hasattr(model, "predict_proba") else kind
    guesser = LogisticRegression()
    return kind(model, limits=limits, attribute_estimator=guesser, random_state=0, **more)


def by_folds(wrapper, x):
    return np.mean([model.predict(x) for model in wrapper.estimators_], axis=0)


@pytest.mark.filterwarnings("ignore:The frozen model seems")
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (Ridge(3000), "signed"),
        (Ridge(3000), "positive"),
        (LogisticRegression(class_weight={"high": 5, "low": 1}), "two"),
        (LogisticRegression(C=0.001), "three"),
        (RandomForestClassifier(10, random_state=0), "two"),
        (LinearSVC(class_weight={"high": 5, "low": 1}), "two"),
        (SGDClassifier(alpha=1e-9, random_state=0), "three"),
    ],
)
@pytest.mark.parametrize("limits", [[], Correlation(0.9), DistributionGap(0.9)], ids=repr)
def test_a_limit_that_does_not_bind_changes_nothing(model, target, limits):
    own = clone(model).fit(OLD[0], TARGETS[target](OLD[2]))
    wrapper = fair(FrozenEstimator(own), limits, cv=2)
    wrapper.fit(X[:900], TARGETS[target](RISK[:900]), sensitive_features=S[:900])
    x = X[:900] * 0.9
    if hasattr(own, "predict_proba"):
        np.testing.assert_allclose(wrapper.predict_proba(x), own.predict_proba(x), atol=1e-9)
    if hasattr(own, "classes_"):
        np.testing.assert_array_equal(wrapper.predict(x), own.predict(x))
    else:
        np.testing.assert_allclose(wrapper.predict(x), own.predict(x), atol=1e-9)


@pytest.mark.parametrize(
    "limits", [[], ParityGap(0.25), Correlation(0.2), [ParityGap(0.3), Correlation(0.3)]], ids=repr
)
def test_a_models_own_threshold_is_kept(limits):
    model, y = FixedThresholdClassifier(LogisticRegression(), threshold=0.15), RISK > 1
    own = clone(model).fit(X, y).predict(X_NEW)
    decisions = fair(model, limits).fit(X, y, sensitive_features=S).predict(X_NEW)
    assert np.mean(decisions == own) > (0.8 if limits else 0.99)
    assert decisions.mean() == pytest.approx(own.mean(), abs=0.1)
    assert own.mean() > LogisticRegression().fit(X, y).predict(X_NEW).mean() + 0.25


@pytest.mark.parametrize("shift", [0, 20])
@pytest.mark.parametrize("limit", [Correlation(0.02), DistributionGap(0.1)], ids=repr)
def test_a_quantile_stays_a_quantile(limit, shift):
    model = HistGradientBoostingRegressor(loss="quantile", quantile=0.9, max_iter=40, max_depth=3)
    wrapper = fair(model, limit, cv=3).fit(X, RISK + shift, sensitive_features=S)
    assert 0.84 < np.mean(RISK_NEW + shift < wrapper.predict(X_NEW)) < 0.92
    assert wrapper.limits_["met"].all()


@pytest.mark.parametrize("limit", [ImpactRatio(0.6), OddsGap(0.2), Correlation(0.05)], ids=repr)
def test_class_weights_keep_their_recall(limit):
    def recall(**weights):
        wrapper = fair(LogisticRegression(**weights), limit).fit(
            X, RISK > 2.5, sensitive_features=S
        )
        return recall_score(RISK_NEW > 2.5, wrapper.predict(X_NEW))

    assert recall() < 0.45 < 0.65 < recall(class_weight="balanced")


@pytest.mark.parametrize(
    "limits",
    [
        Correlation(0.01),
        Correlation(0.08, confidence=0.9),
        Correlation(0.01, within_target=True),
        DistributionGap(0.05),
        [DistributionGap(0.1), Correlation(0.02)],
    ],
    ids=repr,
)
def test_premiums_stay_positive_and_keep_their_total(limits):
    wrapper = fair(PoissonRegressor(alpha=1e-4), limits)
    wrapper.fit(X, CLAIMS, sensitive_features=S, sample_weight=EXPOSURE)
    premiums = wrapper.predict(X_NEW)
    assert wrapper.limits_["met"].all()
    assert premiums.min() > 0
    total, own = (EXPOSURE @ each for each in (wrapper.predict(X), by_folds(wrapper, X)))
    assert total == pytest.approx(own, rel=0.005)
    assert d2_tweedie_score(CLAIMS_NEW, premiums, power=1) > 0.25
    if not getattr(limits, "within_target", False):
        measure = max_abs_correlation if isinstance(limits, Correlation) else distribution_gap
        before, after = (
            measure(None, each, sensitive_features=S_NEW)
            for each in (by_folds(wrapper, X_NEW), premiums)
        )
        assert after < 0.12 < 0.2 < before


@pytest.mark.parametrize(
    "model",
    [
        FairRegressor(cv=2, random_state=0),
        FairRegressor(cv=2, limits=[], random_state=0),
        FairRegressor(cv=2, limits=[DistributionGap(0.1), Correlation(0.02)], random_state=0),
        fair(RandomForestRegressor(5, min_samples_leaf=10), Correlation(0.01), cv=2),
        ProjectionFairRegressor(max_epochs=2, random_state=0),
        ProjectionFairRegressor(max_epochs=2, max_correlation=None, random_state=0),
    ],
    ids=["default", "free", "distribution", "forest", "network", "unsolved"],
)
def test_an_amount_is_never_predicted_below_zero(model):
    amounts = (RISK - 1).clip(0)
    predicted = clone(model).fit(X, amounts, sensitive_features=S).predict(X_NEW)
    assert predicted.min() == 0
    # One negative y makes it an ordinary number again.
    signed = clone(model).fit(X, np.append(-1e-9, amounts[1:]), sensitive_features=S)
    assert getattr(model, "estimator", None) is not None or signed.predict(X_NEW).min() < 0


@pytest.mark.parametrize("kind", [FairRegressor(cv=2), ProjectionFairRegressor(max_epochs=2)])
def test_a_correlation_holds_for_predictions_that_stop_at_zero(kind):
    model = clone(kind).set_params(random_state=0).fit(X, (RISK - 2).clip(0), sensitive_features=S)
    new = X_NEW, (RISK_NEW - 2).clip(0)
    predicted = model.reproject(*new, sensitive_features=S_NEW, limits=Correlation(0.01)).predict(
        X_NEW
    )
    assert np.mean(predicted == 0) > 0.1
    assert max_abs_correlation(None, predicted, sensitive_features=S_NEW) < 0.0101
    assert predicted.mean() == pytest.approx(new[1].mean(), rel=1e-3)


def test_a_limit_changes_only_as_many_decisions_as_it_must():
    y, model = RISK > 1, LogisticRegression()
    own = clone(model).fit(X, y).predict(X_NEW)
    changed = []
    for bound in (0.2, 0.6, 0.9):
        decisions = fair(model, ImpactRatio(bound)).fit(X, y, sensitive_features=S).predict(X_NEW)
        assert impact_ratio(None, decisions, sensitive_features=S_NEW) > bound
        changed.append(np.mean(decisions != own))
    assert changed[0] < 0.002 < changed[1] < changed[2] < 0.25


def test_deep_trees_keep_a_loose_correlation_that_their_mean_would_break():
    y = RISK + 3 * np.random.default_rng(0).standard_normal(len(X))
    wrapper = fair(DecisionTreeRegressor(), Correlation(0.15)).fit(X, y, sensitive_features=S)
    assert max_abs_correlation(None, wrapper.predict(X_NEW), sensitive_features=S_NEW) < 0.17
    wrapper._uses_one_fold = False
    assert max_abs_correlation(None, wrapper.predict(X_NEW), sensitive_features=S_NEW) > 0.18


def test_the_mean_of_deep_trees_keeps_a_correlation_of_probabilities():
    wrapper = fair(DecisionTreeClassifier(min_samples_leaf=3), Correlation(0.01))
    chances = wrapper.fit(X, RISK > 1, sensitive_features=S).predict_proba(X_NEW)
    assert max_abs_correlation(None, chances, sensitive_features=S_NEW) < 0.04


def test_a_threshold_on_margins_is_kept():
    own = FixedThresholdClassifier(LinearSVC(), threshold=-0.5).fit(OLD[0], OLD[2] > 1)
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):
        wrapper = fair(FrozenEstimator(own), []).fit(X, RISK > 1, sensitive_features=S)
    np.testing.assert_array_equal(wrapper.predict(X_NEW), own.predict(X_NEW))


@pytest.mark.filterwarnings("ignore:Some values are so far", "ignore::RuntimeWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("stray", [30, 999])
def test_one_wild_prediction_hides_no_correlation(stray, refit):
    x = X.copy()
    x[7, 2] = stray
    wrapper = fair(PoissonRegressor(alpha=1e-4), Correlation(0.02), refit=refit)
    premiums = wrapper.fit(x, CLAIMS, sensitive_features=S).predict(X_NEW)
    assert max_abs_correlation(None, premiums, sensitive_features=S_NEW) < 0.08
    assert premiums.mean() == pytest.approx(CLAIMS_NEW.mean(), rel=0.25)


def test_a_few_negative_predictions_do_not_make_others_negative():
    y = (X[:, 0] + 2.5).clip(0) * np.random.default_rng(0).gamma(8, 1 / 8, len(X))
    wrapper = fair(Ridge(), Correlation(0.01)).fit(X, y, sensitive_features=S)
    own = by_folds(wrapper, X_NEW)
    assert 0 < np.mean(own < 0) < 0.01
    assert wrapper.predict(X_NEW)[own > 0.05].min() > 0
