"""Each claim of fairness, on new rows, beside a control that fails it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold

from fairproj import FDVAEClassifier, ProjectionFairClassifier, ProjectionFairRegressor
from fairproj.metrics import equalized_odds_gap, max_abs_correlation, prediction_correlations
from tests.samples import MAIN, confounded, output, target_for
from tests.shared import SHARED, needs_shared

X, Y, S = confounded(3000)
X_NEW, Y_NEW, S_NEW = confounded(20_000, seed=1)
CLASSIFIERS = [ProjectionFairClassifier, FDVAEClassifier]
FITTED = {}  # several tests read the same model


def fit(cls, y=Y, s=S, **parameters):
    model = cls(**{"random_state": 0, "max_epochs": 10, **parameters})
    if y is not Y or s is not S:
        return model.fit(X, target_for(model, y) if y is Y else y, sensitive_features=s)
    if repr(model) not in FITTED:
        FITTED[repr(model)] = model.fit(X, target_for(model, Y), sensitive_features=S)
    return FITTED[repr(model)]


def bias(model):
    return max_abs_correlation(None, output(model, X_NEW), sensitive_features=S_NEW)


def quality(model):
    if hasattr(model, "classes_"):
        return roc_auc_score(target_for(model, Y_NEW), model.decision_function(X_NEW))
    return r2_score(Y_NEW, model.predict(X_NEW))


@pytest.mark.parametrize("cls", MAIN)
@pytest.mark.slow_for([FDVAEClassifier])
def test_independence_holds_on_new_rows(cls):
    fair = fit(cls, criterion="independence")
    assert bias(fair) < 0.05
    assert quality(fair) > (0.4 if cls is ProjectionFairRegressor else 0.78)
    assert bias(fit(cls, criterion="independence", max_correlation=1)) > 0.3


@pytest.mark.parametrize("limit", [0, 0.2])
@pytest.mark.parametrize("cls", [ProjectionFairRegressor, ProjectionFairClassifier])
def test_the_limit_is_used_and_kept(cls, limit):
    assert bias(fit(cls, max_correlation=limit)) == pytest.approx(limit, abs=0.05)


def test_attributes_left_out_of_a_dict_are_free():
    model = fit(ProjectionFairRegressor, max_correlation={"sex": 0.0})
    r = prediction_correlations(None, model.predict(X_NEW), sensitive_features=S_NEW)
    assert abs(r["sex"]) < 0.04
    assert r["age"] > 0.3


@pytest.mark.parametrize("cls", [ProjectionFairRegressor, ProjectionFairClassifier])
def test_the_papers_projection_removes_most_of_the_bias(cls):
    paper = fit(cls, max_correlation=None)
    assert bias(paper) < 0.1
    assert quality(paper) > (0.4 if cls is ProjectionFairRegressor else 0.78)
    assert bias(fit(cls, max_correlation=None, fairness_weight=0)) > 0.3
    # There z_p is a projection of the code, and nothing else.
    code, z = paper.encode(X), paper.transform(X)
    weights = np.linalg.lstsq(code, z, rcond=None)[0]
    np.testing.assert_allclose(code @ weights, z, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_separation_equalizes_the_odds(cls):
    def gap(model):
        y = target_for(model, Y_NEW)
        return equalized_odds_gap(y, model.predict(X_NEW), sensitive_features=S_NEW["sex"])

    fair = fit(cls, criterion="separation")
    assert gap(fair) < 0.05
    assert fair.score(X_NEW, target_for(fair, Y_NEW)) > 0.78
    assert gap(fit(cls, criterion="separation", max_correlation=1)) > 0.1


@pytest.mark.parametrize("limit", [0.01, None])
def test_separation_for_a_number_bounds_the_partial_correlation(limit):
    def partial(model):
        p = model.predict(X_NEW)
        left = p - np.polyval(np.polyfit(Y_NEW, p, 1), Y_NEW)
        return max_abs_correlation(None, left, sensitive_features=S_NEW)

    fair = fit(ProjectionFairRegressor, criterion="separation", max_correlation=limit)
    assert partial(fair) < 0.06
    assert bias(fair) > 0.2  # it still follows the attributes through y
    assert partial(fit(ProjectionFairRegressor)) > 0.2


@pytest.mark.parametrize("criterion", ["independence", "separation"])
@pytest.mark.slow
def test_several_classes(criterion):
    def third(y):
        return np.digitize(y, Y.quantile([1 / 3, 2 / 3]))

    def worst(model):
        if criterion == "independence":
            return bias(model)
        decisions, y = np.eye(3)[model.predict(X_NEW)], third(Y_NEW)
        # The classes' far corners hold too few decisions to measure.
        return max(
            max_abs_correlation(None, decisions[y == k, k], sensitive_features=S_NEW[y == k])
            for k in range(3)
        )

    fair = fit(ProjectionFairClassifier, third(Y), criterion=criterion)
    free = fit(ProjectionFairClassifier, third(Y), criterion=criterion, max_correlation=1)
    assert worst(fair) < 0.09 < 0.15 < worst(free)
    assert fair.score(X_NEW, third(Y_NEW)) > 0.5
    assert fair.transform(X_NEW[:4]).shape == (4, 3)


@pytest.mark.slow
@pytest.mark.parametrize("cls", MAIN)
def test_unlabelled_rows_train_the_autoencoder_only(cls):
    y = target_for(cls(), Y).astype(float).mask(Y.index % 3 == 0)
    s = S.mask(pd.Series(S.index % 3 == 1), axis=0)

    def semi(y, s):
        return fit(cls, y, s, semi_supervised=True, criterion="independence", max_epochs=6)

    model = semi(y, s)
    assert bias(model) < 0.08
    # What else is known of an unlabelled row must not matter.
    other = semi(y, s.assign(age=s["age"].mask(Y.index % 3 == 0, 99)))
    np.testing.assert_array_equal(output(model, X_NEW[:50]), output(other, X_NEW[:50]))


@pytest.mark.parametrize("cls", [ProjectionFairRegressor, FDVAEClassifier])
@pytest.mark.filterwarnings("ignore:The predictions still depend")
@pytest.mark.slow_for(CLASSIFIERS)
def test_rows_with_no_attribute_still_train_the_target(cls):
    def curved(X):
        return target_for(cls(), (X["test"] * X["noise"] + X["height"] / 40).rename(None))

    def model(rows):
        s = S[["sex"]].where(pd.Series(S.index < 150), axis=0)
        estimator = cls(criterion="independence", max_epochs=12, random_state=0)
        return estimator.fit(X[rows], curved(X)[rows], sensitive_features=s[rows])

    everyone, known = model(slice(None)), model(slice(150))
    assert everyone.score(X_NEW, curved(X_NEW)) > known.score(X_NEW, curved(X_NEW)) + 0.05
    found = max_abs_correlation(None, output(everyone, X_NEW), sensitive_features=S_NEW["sex"])
    assert found < everyone.limits_["upper"][0] < 0.2


@pytest.mark.parametrize("limit", [0.01, None])
@pytest.mark.parametrize("direction", ["pattern", "projection"])
def test_frames_are_predicted_as_their_targets(direction, limit):
    model = fit(ProjectionFairRegressor, max_correlation=limit, max_epochs=20, latent_dim=6)
    frames = model.traverse([65, 71, 77], direction=direction)
    assert list(frames) == list(X)
    np.testing.assert_allclose(model.predict(frames), [65, 71, 77], atol=2)
    numbers = frames.drop(columns="team")
    effect = model.effect(65, 77, direction=direction)
    np.testing.assert_allclose(effect[numbers.columns], numbers.iloc[2] - numbers.iloc[0])


@pytest.mark.parametrize("criterion", ["independence", "separation"])
def test_the_effect_leaves_out_the_confounders(criterion):
    def effect(limit):
        model = fit(ProjectionFairClassifier, criterion=criterion, max_correlation=limit)
        change = model.effect(0.3, 0.7)
        return (change["height"] / X["height"].std()) / change["test"]

    assert abs(effect(0.01)) < 0.25
    assert effect(1) > 0.45


@needs_shared
@pytest.mark.slow
def test_separation_where_a_whole_group_ends_near_the_threshold():
    adult = pd.read_csv(SHARED / "data/tabular/adult.csv.gz")
    X, y = adult.drop(columns=["income", "fnlwgt", "split", "race"]), adult["income"]
    train, test = list(KFold(5, shuffle=True, random_state=0).split(X))[3]
    model = ProjectionFairClassifier(
        criterion="separation", sensitive_columns=["sex"], random_state=0
    )
    assert model.fit(X.iloc[train], y[train]).score(X.iloc[test], y[test]) > 0.855
