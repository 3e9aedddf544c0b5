"""Survival targets, ordered classes, and a y whose index is not X's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import permutation_test_score

from fairproj import (
    FairClassifier,
    FairRegressor,
    FairTransformer,
    ProjectionFairClassifier,
    ProjectionFairRegressor,
    metrics,
)
from fairproj.audit import audit
from fairproj.exceptions import FairnessWarning
from fairproj.limits import Correlation, ImpactRatio
from tests.samples import confounded, quick

X, Y, S = confounded(300)
X, SEX = X.drop(columns="team"), S["sex"]
IS_CASE = Y.median() < Y
STATUS = pd.Series(pd.Categorical.from_codes(IS_CASE * 1, ["control", "case"], ordered=True))
SURVIVAL = np.array(list(zip(IS_CASE, Y, strict=True)), dtype=[("event", bool), ("time", float)])


@pytest.mark.parametrize(
    "model",
    [
        FairClassifier(LogisticRegression()),
        FairRegressor(Ridge()),
        quick(ProjectionFairClassifier),
        quick(ProjectionFairRegressor),
        quick(FairTransformer),
    ],
)
@pytest.mark.parametrize("y", [SURVIVAL, SURVIVAL.view(np.recarray), pd.DataFrame(SURVIVAL)])
def test_a_target_of_two_fields_is_refused(model, y):
    with pytest.raises(ValueError, match=r"y should be a 1d array.*survival"):
        model.fit(X, y, sensitive_features=SEX)


def test_score_and_audit_refuse_a_survival_target():
    model = FairRegressor(Ridge(), cv=2).fit(X, Y, sensitive_features=SEX)
    with pytest.raises(ValueError, match="the fields 'event', 'time'"):
        model.score(X, SURVIVAL)
    with pytest.raises(ValueError, match="one target at a time"):
        audit(model, X, SURVIVAL, sensitive_features=SEX)


def test_an_effect_runs_towards_the_last_ordered_category_and_names_it():
    model = quick(ProjectionFairClassifier).fit(X, STATUS, sensitive_features=SEX)
    assert model.classes_.tolist() == ["case", "control"]
    auc = roc_auc_score(IS_CASE, model.predict_proba(X)[:, 0])
    assert get_scorer("roc_auc")(model, X, STATUS) == pytest.approx(auc)
    assert auc > 0.6

    wanted = model.effect(0, 1, per="target", label="case")
    assert wanted["test"] > 0.5
    plain = STATUS.astype(str)
    again = model.reproject(X, plain, sensitive_features=SEX, max_correlation=0.05)
    for effect in (
        lambda: model.effect(0, 1, per="target"),
        lambda: pickle.loads(pickle.dumps(again)).effect(0, 1, per="target"),
        lambda: model.traverse([0, 1], per="target").diff().iloc[1],
        lambda: model.effect_band(X, plain, 0, 1, sensitive_features=SEX, per="target").effect,
    ):
        with pytest.warns(FairnessWarning, match="for the class 'case'.*not for 'control'"):
            assert_allclose(effect(), wanted, atol=1e-6)
    with pytest.warns(FairnessWarning, match="for the class 'control'.*opposite sign"):
        assert model.fit(X, plain, sensitive_features=SEX).effect(0, 1, per="target")["test"] < -0.5


def test_saliency_is_of_the_last_ordered_category_that_occurs():
    grade = pd.qcut(Y, 3, labels=["low", "medium", "high"]).cat.add_categories("extreme")
    model = quick(ProjectionFairClassifier, max_correlation=1).fit(X, grade, sensitive_features=SEX)
    with pytest.warns(FairnessWarning, match="for the class 'high'"):
        assert_array_equal(model.saliency(X[:3]), model.saliency(X[:3], label="high"))


def test_a_favourable_class_that_is_not_the_last_category_is_named():
    named = "ends with 'case', but 'control' is taken as the favourable"
    model = FairClassifier(LogisticRegression(max_iter=500), limits=ImpactRatio(0.3), cv=2)
    with pytest.warns(FairnessWarning, match=named):
        model.set_params(random_state=0).fit(X, STATUS, sensitive_features=SEX)
    for metric in (metrics.impact_ratio, metrics.equal_opportunity_gap):
        with pytest.warns(FairnessWarning, match=named):
            metric(STATUS, model.predict(X), sensitive_features=SEX)
        metric(STATUS, model.predict(X), sensitive_features=SEX, pos_label="case")
    with pytest.warns(FairnessWarning, match=named):
        metrics.fairness_scorer("impact_ratio")(model, X, STATUS, sensitive_features=SEX)
    assert "class 'control'" in str(audit(model, X, STATUS, sensitive_features=SEX))
    model.set_params(pos_label="case").fit(X, STATUS, sensitive_features=SEX)


@pytest.mark.parametrize(
    ("good", "bad"), [("approved", "declined"), ("ACCEPT", "REJECT"), ("Hired", "Not hired")]
)
def test_a_refusal_is_not_favoured_in_silence(good, bad):
    y, given = np.where(IS_CASE, good, bad), {"sensitive_features": SEX}
    model = FairClassifier(LogisticRegression(max_iter=500), limits=[], selection_rate=0.5, cv=2)
    for call in (
        lambda: model.set_params(random_state=0).fit(X, y, **given),
        lambda: audit(model, X, y, **given),
        lambda: metrics.impact_ratio(None, y, **given),
    ):
        with pytest.warns(FairnessWarning, match=f"{bad!r} reads like a refusal"):
            call()
    audit(model.set_params(pos_label=good).fit(X, y, **given), X, y, **given)
    metrics.impact_ratio(None, np.where(IS_CASE, "retained", bad.upper()), **given)


def test_ordered_predictions_correlate_in_their_own_order():
    found = metrics.prediction_correlations(None, STATUS, sensitive_features=Y)
    assert found.item() == pytest.approx(np.corrcoef(IS_CASE, Y)[0, 1])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")  # y is noise
@pytest.mark.parametrize("scoring", [None, "equal_opportunity"])
def test_a_permutation_test_takes_a_frame_and_a_series(scoring):
    model = FairClassifier(LogisticRegression(), sensitive_columns=["sex"], cv=2, random_state=0)
    scorer = scoring and metrics.fairness_scorer(scoring, sensitive_columns=["sex"])
    options = {"scoring": scorer, "cv": 2, "n_permutations": 1}
    found, wanted = (
        permutation_test_score(model, X.join(SEX), y, **options)[1]
        for y in (IS_CASE, IS_CASE.to_numpy())
    )
    assert_array_equal(found, wanted)


def test_y_pairs_by_position_while_the_attributes_index_is_checked():
    y, weights = Y.set_axis(Y.index[::-1]), pd.Series(np.arange(300) % 3)
    model = FairRegressor(Ridge(), limits=Correlation(0.2), cv=2, random_state=0)
    model.fit(X, y, sensitive_features=SEX)
    options = {"sensitive_features": SEX, "sample_weight": weights, "baseline": Y * 0.9}
    found, wanted = (audit(model, X, own, **options).to_frame() for own in (y, Y))
    assert found["estimate"][0] == wanted["estimate"][0]
    scorer = metrics.fairness_scorer("correlation")
    assert scorer(model, X, y, SEX) == scorer(model, X, Y, SEX)
    for rows, target in [(X, y), (X, Y), (X.to_numpy(), Y)]:
        with pytest.raises(ValueError, match="and sensitive_features disagree"):
            model.fit(rows, target, sensitive_features=SEX[::-1])
