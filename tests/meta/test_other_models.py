"""Ensembles, tuned thresholds and other libraries' models are fitted as they would be alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    AdaBoostRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fairproj import FairClassifier, FairRegressor
from fairproj._wrappers import final_step, input_of_final_step
from fairproj.exceptions import FairnessWarning
from fairproj.limits import Correlation, ParityGap
from fairproj.metrics import max_abs_correlation

pytestmark = pytest.mark.filterwarnings("ignore:The limits remove", "ignore:The predictions still")


def people(n, seed):
    rng = np.random.default_rng(seed)
    male = rng.random(n) < 0.5
    X = pd.DataFrame(rng.standard_normal((n, 3)) + np.outer(male, [0.5, 2, 0]), columns=[*"abc"])
    return X, (X @ [1.5, 0.5, 1] + rng.standard_normal(n)).to_numpy(), male


X, Y, MALE = people(400, 0)
X_NEW, Y_NEW, MALE_NEW = people(1000, 1)
HIGH, HIGH_NEW = (np.where(y > 1, "yes", "no") for y in (Y, Y_NEW))
WEIGHTS = np.where(Y > 1, 4.0, 1.0)  # which move any model far
ROWS = np.arange(len(X))
HALVES = [(ROWS[:200], ROWS[200:]), (ROWS[200:], ROWS[:200])]


def fair(model, **more):
    more = {"limits": [], "cv": HALVES, "attribute_estimator": Ridge(), "random_state": 0} | more
    return (FairClassifier if is_classifier(model) else FairRegressor)(model, **more)


def fitted(model, y, given=None, X=X, **more):
    """Return the user's model as the wrapper has fitted it, and the rows that it was given."""
    attributes = {} if "sensitive_columns" in more else {"sensitive_features": MALE}
    wrapper = fair(model, **more).fit(X, y, **attributes, **given or {})
    return (wrapper.estimator_, ROWS) if wrapper.refit else (wrapper.estimators_[0], ROWS[:200])


def output(model, X=X_NEW):
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)


def parity_gap(model, X=X_NEW):
    selected = model.predict(X) == "yes"
    return abs(selected[MALE_NEW].mean() - selected[~MALE_NEW].mean())


def search(model, **more):
    return GridSearchCV(model, {}, **{"cv": 2, "error_score": "raise"} | more)


def weighted_models(asks):
    """With `asks`, the models request the weights, as a user of metadata routing has them do."""

    def asking(model, wanted=True):
        return model.set_fit_request(sample_weight=wanted) if asks else model

    def scaled(model):
        return make_pipeline(asking(StandardScaler(), False), model)

    def scorer(name):
        return get_scorer(name).set_score_request(sample_weight=True) if asks == "all" else name

    ridge, logistic = asking(Ridge()), asking(LogisticRegression())
    target = {"func": np.arcsinh, "inverse_func": np.sinh}
    tuned = {"cv": 2, "thresholds": 20, "scoring": scorer("accuracy")}
    return {
        "voting": VotingRegressor([("a", ridge), ("b", "drop")]),
        "voting_pipelines": VotingClassifier([("a", scaled(logistic))], voting="soft"),
        "stacking": StackingRegressor([("a", scaled(ridge)), ("b", ridge)], cv=2),
        "default_stacking": StackingClassifier([("a", scaled(logistic))], cv=2),
        "target": TransformedTargetRegressor(ridge, **target),
        "target_nested": scaled(TransformedTargetRegressor(scaled(ridge), **target)),
        "voting_nested": VotingRegressor([("a", TransformedTargetRegressor(ridge, **target))]),
        "searched": search(VotingRegressor([("a", scaled(ridge))]), scoring=scorer("r2")),
        "tuned": TunedThresholdClassifierCV(logistic, **tuned),
        "tuned_nested": scaled(TunedThresholdClassifierCV(scaled(logistic), **tuned)),
        "fixed": FixedThresholdClassifier(logistic, threshold=0.3),
        "calibrated": asking(CalibratedClassifierCV(scaled(logistic), cv=2)),
        "tried": GridSearchCV(
            FixedThresholdClassifier(logistic),
            {"estimator": [asking(LogisticRegression(C=0.1))]},
            scoring=scorer("accuracy"),
            cv=2,
        ),
        "one_vs_rest": OneVsRestClassifier(logistic),
    }


@pytest.mark.parametrize(
    ("routing", "refit"),
    [(False, False), *(pytest.param(r, not r, marks=pytest.mark.slow) for r in (False, True))],
)
@pytest.mark.parametrize("name", weighted_models(False))
def test_weights_reach_the_models_inside_a_wrapper(name, routing, refit):
    with config_context(enable_metadata_routing=routing):
        model = weighted_models(routing)[name]
        y, before = HIGH if is_classifier(model) else Y, pickle.dumps(model)
        own, rows = fitted(model, y, {"sample_weight": WEIGHTS}, refit=refit)
        assert pickle.dumps(model) == before
    with config_context(enable_metadata_routing=True):
        alone = weighted_models("all")[name].fit(X.iloc[rows], y[rows], sample_weight=WEIGHTS[rows])
    np.testing.assert_allclose(output(own), output(alone), atol=1e-6)
    assert np.mean(own.predict(X_NEW) == alone.predict(X_NEW)) > 0.999 or not is_classifier(own)


@pytest.mark.slow
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", ["default_stacking", "voting_pipelines", "tuned"])
def test_a_wrapper_of_classifiers_can_be_refitted(name, routing):
    (x, y, male), (new, y_new, male_new) = people(4000, 2), people(40_000, 3)
    with config_context(enable_metadata_routing=routing):
        model = fair(weighted_models(routing)[name], limits=ParityGap(0.15), refit=True, cv=3)
        selected = model.fit(x, y > 1, sensitive_features=male).predict(new)
    assert 0.08 < selected[male_new].mean() - selected[~male_new].mean() < 0.18
    assert np.mean(selected == (y_new > 1)) > 0.75


def test_groups_go_with_the_weights():
    tuned = TunedThresholdClassifierCV(LogisticRegression(), cv=GroupKFold(2), thresholds=5)
    own, _ = fitted(
        make_pipeline(StandardScaler(), tuned),
        HIGH,
        {"sample_weight": WEIGHTS, "groups": ROWS // 2},
    )
    assert output(own).mean() > np.mean(HIGH_NEW == "yes") + 0.08


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (KNeighborsRegressor(), "KNeighborsRegressor takes no sample_weight"),
        (AdaBoostRegressor(n_estimators=2), "VotingRegressor passes on sample_weight only through"),
    ],
)
def test_weights_that_cannot_arrive_are_warned_of_by_their_cause(other, cause):
    model = VotingRegressor([("a", make_pipeline(StandardScaler(), Ridge())), ("b", other)])
    with pytest.warns(FairnessWarning, match=cause):
        fitted(model, Y, {"sample_weight": WEIGHTS})


def xgboost(**more):
    module = pytest.importorskip("xgboost")
    return module.XGBClassifier(n_estimators=40, max_depth=2, learning_rate=0.6, n_jobs=1, **more)


def nested(model, how):
    """Return the model in a wrapper, and the prefix that the arguments of its fit then need."""
    if how == "pipeline":
        return Pipeline([("same", FunctionTransformer()), ("last", model)]), "last__"
    return search(model) if how == "search" else model, ""


@pytest.mark.parametrize(
    ("classes", "how", "routing", "refit"),
    [
        ([1, 2], "alone", False, False),
        (["no", "yes"], "alone", True, True),
        ([-1, 1], "pipeline", False, True),
        (["no", "yes"], "pipeline", True, False),
        ([1.0, 2.0], "search", False, False),
    ],
)
def test_xgboost_stops_at_the_round_that_it_would_alone(classes, how, routing, refit):
    y, y_new = ((own > 1) * 1 for own in (Y, Y_NEW))
    with config_context(enable_metadata_routing=routing):
        booster = xgboost(early_stopping_rounds=3)
        model, prefix = nested(booster, how)
        if routing:
            booster.set_fit_request(eval_set=True, verbose=True, sample_weight=True)
        pairs = [(X_NEW.assign(male=MALE_NEW), pd.Series(np.take(classes, y_new)))]
        given = {
            prefix * (not routing) + k: v for k, v in [("eval_set", pairs), ("verbose", False)]
        }
        frame, more = X.assign(male=MALE), {"sensitive_columns": ["male"], "refit": refit}
        own, rows = fitted(model, np.take(classes, y), given, frame, **more)
    booster.fit(X.iloc[rows], y[rows], eval_set=[(X_NEW, y_new)], verbose=False)
    assert final_step(own).best_iteration == booster.best_iteration > 1
    assert final_step(own).best_score == booster.best_score


def test_validation_labels_may_be_codes_but_not_strangers():
    def score(labels):
        given = {"eval_set": [(X_NEW, labels)], "verbose": False}
        return fitted(xgboost(early_stopping_rounds=3), HIGH, given)[0].best_score

    assert score((HIGH_NEW == "yes") * 1) == score(list(HIGH_NEW))
    with pytest.raises(ValueError, match=r"validation set has the labels .*'YES'"):
        score(np.char.upper(HIGH_NEW))


@pytest.mark.filterwarnings("ignore:.*eval_set.* deprecated")
@pytest.mark.parametrize("form", ["list", "pair", "apart"])
def test_lightgbm_validates_without_the_sensitive_columns(form):
    booster = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1)
    new, y_new = X_NEW[: len(X)], Y_NEW[: len(X)]  # as many rows as X, which no fold may cut

    def given(x):
        pairs = {"list": [(x, y_new)], "pair": (x, y_new)}
        return {"eval_set": pairs[form]} if form in pairs else {"eval_X": x, "eval_y": y_new}

    def fit(x):
        return fitted(booster, Y, given(x), X.assign(male=MALE), sensitive_columns=["male"])

    own, rows = fit(new.assign(male=1))
    assert own.evals_result_ == booster.fit(X.iloc[rows], Y[rows], **given(new)).evals_result_
    with pytest.raises(ValueError, match=r"4 columns, .* sensitive_columns .*'male'"):
        fit(new.assign(male=1).to_numpy())


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: make_pipeline(StandardScaler(), CalibratedClassifierCV(search(model), cv=2)),
        lambda model: TunedThresholdClassifierCV(model, cv=2, thresholds=5),
    ],
    ids=["calibrated", "nested", "tuned"],
)
def test_xgboost_takes_text_labels_inside_any_wrapper(wrap, refit):
    model = fair(wrap(xgboost().set_params(n_estimators=8)), refit=refit)
    assert model.fit(X, HIGH, sensitive_features=MALE).score(X_NEW, HIGH_NEW) > 0.75


def test_a_threshold_on_xgboost_is_for_the_class_that_it_names():
    model = FixedThresholdClassifier(xgboost(), threshold=0.9, pos_label=1)
    own, _ = fitted(model, (Y > 1) + 1)
    np.testing.assert_array_equal(own.predict(X_NEW) == 0, own.predict_proba(X_NEW)[:, 0] >= 0.9)


def test_an_ensemble_that_codes_the_labels_itself_keeps_them():
    own, _ = fitted(VotingClassifier([("a", xgboost())], voting="soft"), HIGH, refit=True)
    assert own.classes_.tolist() == ["no", "yes"]


def words(X):
    return [" ".join(f"{k}{round(v) + 9}" for k, v in row.items()) for row in X.to_dict("records")]


def resampling(*before):
    sampler = pytest.importorskip("imblearn.under_sampling").RandomUnderSampler(random_state=0)
    pipeline = pytest.importorskip("imblearn.pipeline")
    return pipeline.make_pipeline(*before, sampler, LogisticRegression())


@pytest.mark.parametrize(
    ("kind", "how", "routing"),
    [
        ("text", "alone", False),
        ("text", "search", True),
        ("text", "pipeline", False),
        ("text", "frozen", False),
        ("text", "calibrated", False),
        ("text", "voting", False),
        ("sparse", "alone", True),
    ],
)
def test_the_attributes_model_skips_a_sampler(kind, how, routing):
    x, new = map(words if kind == "text" else csr_matrix, (X, X_NEW))
    model = nested(resampling(*[TfidfVectorizer()] * (kind == "text")), how)[0]
    if how == "frozen":
        model = FrozenEstimator(model.fit(new[:500], HIGH_NEW[:500]))
    elif how == "calibrated":
        model = CalibratedClassifierCV(model, cv=2)
    elif how == "voting":
        model = VotingClassifier([("a", model), ("b", model)], voting="soft")
    plain = make_pipeline(*[TfidfVectorizer()] * (kind == "text"), LogisticRegression())
    with config_context(enable_metadata_routing=routing):
        own, other = (
            fair(one, limits=Correlation(0.02), attribute_estimator=None).fit(
                x, HIGH, sensitive_features=MALE
            )
            for one in (model, plain)
        )
    assert np.corrcoef(output(own, new), output(other, new))[0, 1] > 0.95
    assert max_abs_correlation(None, output(own, new), sensitive_features=MALE_NEW) < 0.25  # of 0.5


def test_new_rows_skip_a_sampler():
    pipeline = resampling(scaler := StandardScaler()).fit(X, HIGH)
    np.testing.assert_array_equal(input_of_final_step(pipeline, X_NEW), scaler.transform(X_NEW))


def test_weights_cannot_pass_a_sampler():
    with pytest.warns(FairnessWarning, match="RandomUnderSampler resamples the rows"):
        fitted(resampling(), HIGH, {"sample_weight": WEIGHTS})
    with pytest.raises(ValueError, match=r"RandomUnderSampler resamples .* class_weight"):
        fitted(resampling(), HIGH, refit=True)


def with_jobs(X):
    return X.assign(job=np.where(X["c"] > 0, "clerk", "smith")).drop(columns="c")


def catboost(kind="CatBoostClassifier", **more):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    cls = getattr(pytest.importorskip("catboost"), kind)
    return cls(iterations=10, depth=3, learning_rate=0.5, cat_features=["job"], **quiet, **more)


@pytest.mark.parametrize(
    ("kind", "how", "routing", "refit"),
    [
        ("CatBoostClassifier", "alone", False, False),
        ("CatBoostClassifier", "alone", True, True),
        ("CatBoostClassifier", "pipeline", True, False),
        ("CatBoostRegressor", "pipeline", False, True),
        ("CatBoostRegressor", "search", False, False),
    ],
)
def test_catboost_is_fitted_as_it_would_be_alone(kind, how, routing, refit):
    is_number = kind == "CatBoostRegressor"
    more = {} if is_number else {"class_weights": {"no": 2, "yes": 1}}
    booster, y, x = catboost(kind, **more), Y if is_number else HIGH, with_jobs(X)
    model = search(booster, scoring="r2") if how == "search" else nested(booster, how)[0]
    with config_context(enable_metadata_routing=routing):
        given = {"sample_weight": WEIGHTS}
        own, rows = fitted(model, y, given, x, refit=refit, attribute_estimator=catboost())
    assert not booster.is_fitted()
    booster.fit(x.iloc[rows], y[rows], sample_weight=WEIGHTS[rows])
    np.testing.assert_allclose(output(own, x), output(booster, x))


@pytest.mark.parametrize("refit", [False, True])
def test_a_wrapper_of_catboost_is_cloned_solved_again_and_saved(refit):
    model = fair(catboost(), limits=ParityGap(0.5), attribute_estimator=None, refit=refit)
    x, new = with_jobs(X), with_jobs(X_NEW)
    model = clone(make_pipeline(model))[0].fit(x, HIGH, sensitive_features=MALE)
    model = model.reproject(x, HIGH, sensitive_features=MALE, limits=ParityGap(0.15))
    assert parity_gap(model, new) < 0.22
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(new), model.predict(new)
    )
    assert b"fairproj" not in pickle.dumps(model.estimator_ if refit else model.estimators_)
