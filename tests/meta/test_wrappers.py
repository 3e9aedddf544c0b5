"""The wrappers take the models that users have, and hold each to its limit on new rows."""

import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from fairproj import FairClassifier, FairRegressor
from fairproj.audit import audit
from fairproj.exceptions import FairnessWarning
from fairproj.inspection import frontier
from fairproj.limits import Correlation, ImpactRatio
from fairproj.metrics import fairness_scorer, max_abs_correlation
from fairproj.model_selection import best_within
from tests.samples import confounded, output

FRAME, Y, S = confounded(1500)
FRAME_NEW, Y_NEW, S_NEW = confounded(5000, seed=1)
X, X_NEW = (frame.drop(columns="team") for frame in (FRAME, FRAME_NEW))
HIGH, HIGH_NEW = (np.where(y > Y.median(), "yes", "no") for y in (Y, Y_NEW))
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())


def fair(estimator, cls=FairRegressor, **parameters):
    return cls(estimator, **{"attribute_estimator": Ridge(), "random_state": 0, **parameters})


def bias(model, X=X_NEW, s=S_NEW):
    return max_abs_correlation(None, output(model, X), sensitive_features=s)


def with_checks(*estimators):
    return estimator_checks.parametrize_with_checks(
        estimators,
        expected_failed_checks=lambda _: {
            f"check_sample_weight_equivalence_on_{form}_data": "repeated rows fall in other folds"
            for form in ("dense", "sparse")
        },
    )


@with_checks(FairRegressor(Ridge()), FairClassifier(LOGISTIC[1]))
@pytest.mark.filterwarnings("ignore")
def test_check_estimator(estimator, check):
    check(estimator)


@with_checks(FairRegressor(cv=2), FairClassifier(cv=2))
@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_check_estimator_on_the_default_boosting(estimator, check):
    check(estimator)


@with_checks(FairRegressor(Ridge(), refit=True), FairClassifier(LOGISTIC[1], refit=True))
@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_check_estimator_on_a_refit(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("cls", "y", "y_new"), [(FairRegressor, Y, Y_NEW), (FairClassifier, HIGH, HIGH_NEW)]
)
def test_the_defaults_take_a_frame_as_it_comes(cls, y, y_new):
    frame = FRAME.assign(noise=FRAME["noise"].mask(FRAME.index % 9 == 0), empty=np.nan).join(S)
    model = cls(sensitive_columns=["age", "sex"], random_state=0).fit(frame, y)
    new = FRAME_NEW.assign(empty=1.0, team=FRAME_NEW["team"].replace("red", "purple"))
    free = model.reproject(frame, y, limits=[])
    assert bias(model, new) < 0.06 < 0.3 < bias(free, new)
    assert model.score(new, y_new) > (0.4 if cls is FairRegressor else 0.7)
    assert model.limits_["met"].tolist() == [True, True]
    np.testing.assert_array_equal(
        output(pickle.loads(pickle.dumps(model)), new), output(model, new)
    )
    assert model.__getstate__()["foreign"] == {}


def test_a_forest_that_memorises_its_rows_keeps_its_limit_on_new_ones():
    # X shows the attribute only faintly, so a memory of it would mislead the solve.
    rng = np.random.default_rng(0)
    s, x = rng.standard_normal(9000), rng.standard_normal((9000, 4))
    x[:, 1] += 0.7 * s
    y, old, new = (
        x[:, 0] + 0.7 * s + 0.5 * rng.standard_normal(9000),
        slice(2000),
        slice(2000, None),
    )
    forest = RandomForestRegressor(15, random_state=0)
    model = fair(forest, attribute_estimator=forest).fit(x[old], y[old], sensitive_features=s[old])
    seen = FrozenEstimator(clone(forest).fit(x[old], y[old]))
    with pytest.warns(FairnessWarning, match="seems to have been trained on these rows"):
        fair(seen).fit(x[old], y[old], sensitive_features=s[old])
    assert bias(model, x[new], s[new]) < 0.05 < 0.15 < bias(seen, x[new], s[new])


@pytest.mark.filterwarnings("ignore:The predictions still depend")
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_boosting_libraries(library, n_classes):
    module = pytest.importorskip(library)
    options = {"n_estimators": 15, "max_depth": 3, "n_jobs": 1}
    if library == "xgboost":
        booster = module.XGBClassifier(enable_categorical=True, **options)
    else:
        booster = module.LGBMClassifier(verbose=-1, **options)
    cuts = Y.quantile(np.arange(1, n_classes) / n_classes)
    y, y_new = (np.array(["low", "mid", "top"])[np.digitize(v, cuts)] for v in (Y, Y_NEW))
    frame, new = (f.astype({"team": "category"}) for f in (FRAME, FRAME_NEW))
    model = fair(booster, FairClassifier, attribute_estimator=booster, cv=3)
    model.fit(frame, y, sensitive_features=S["sex"])
    assert bias(model, new, S_NEW["sex"]) < 0.06
    assert model.score(new, y_new) > 1 / n_classes + 0.18


@pytest.mark.parametrize("container", [list, pd.Series, np.array, "frame", "sparse"])
def test_text(container):
    def letters(X):
        words = [
            name
            + ((X[name] - X[name].mean()) / X[name].std() * 2)
            .round()
            .add(20)
            .astype(int)
            .astype(str)
            for name in X
        ]
        return [" ".join(row) for row in zip(*words, strict=True)]

    old, new, words = letters(X), letters(X_NEW), TfidfVectorizer()
    pipeline = make_pipeline(words, LogisticRegression())
    if container == "frame":
        old, new = (pd.DataFrame({"letter": text, "pages": 1.0}) for text in (old, new))
        pipeline = make_pipeline(make_column_transformer((words, "letter")), LogisticRegression())
    elif container == "sparse":
        old, new = (csr_matrix(words.fit(letters(X)).transform(text)) for text in (old, new))
        pipeline = LogisticRegression()
    else:
        old, new = container(old), container(new)
    model = FairClassifier(pipeline, random_state=0).fit(old, HIGH, sensitive_features=S)
    assert bias(model, new) < 0.07 < 0.3 < bias(pipeline.fit(old, HIGH), new)
    assert model.score(new, HIGH_NEW) > 0.68


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        TransformedTargetRegressor,
        lambda model: make_pipeline(FunctionTransformer(), VotingRegressor([("only", model)])),
    ],
)
def test_a_column_that_the_pipeline_drops_is_never_read(wrap):
    pipeline = make_pipeline(make_column_transformer(("passthrough", list(X))), Ridge())
    model = FairRegressor(wrap(pipeline), cv=2, random_state=0)
    model.fit(X.assign(leak=Y), Y, sensitive_features=S["sex"])
    np.testing.assert_array_equal(*(model.predict(X.assign(leak=leak)) for leak in (Y, 0)))


def test_a_frozen_model_is_not_fitted_again():
    trusted = clone(LOGISTIC).fit(X_NEW[:1000], HIGH_NEW[:1000])
    weights = trusted[-1].coef_.copy()
    model = fair(FrozenEstimator(trusted), FairClassifier).fit(X, HIGH, sensitive_features=S)
    assert [frozen.estimator for frozen in model.estimators_] == [trusted]
    np.testing.assert_array_equal(trusted[-1].coef_, weights)
    assert bias(model) < 0.06 < 0.3 < bias(trusted)
    with pytest.raises(ValueError, match="frozen model was fitted on 'no', 'yes'"):
        model.fit(X, HIGH == "yes", sensitive_features=S)


def test_a_model_with_no_probabilities():
    model = fair(make_pipeline(StandardScaler(), LinearSVC()), FairClassifier)
    assert bias(model.fit(X, HIGH, sensitive_features=S)) < 0.08
    assert model.score(X_NEW, HIGH_NEW) > 0.7


@pytest.mark.filterwarnings("ignore:The limits remove most")
@pytest.mark.parametrize("routing", [False, True])
def test_a_search_inside_gets_the_groups_and_the_weights(routing):
    weights, groups = np.where(X["test"] > 0, 3.0, 0.5) * (X.index > 9), X.index // 3
    with sklearn.config_context(enable_metadata_routing=routing):
        ridge = Ridge()
        if routing:
            ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(ridge, {"alpha": [1e4]}, cv=GroupKFold(2), error_score="raise")
        model = fair(search, cv=[(np.arange(710), np.arange(720, 1500))])
        model.fit(X, Y, sensitive_features=S, sample_weight=weights, groups=groups)
    expected = Ridge(1e4).fit(X[10:710], Y[10:710], sample_weight=weights[10:710])
    np.testing.assert_allclose(model.estimators_[0].best_estimator_.coef_, expected.coef_)


def test_a_search_outside_routes_the_attributes_and_the_groups():
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(
            make_pipeline(StandardScaler(), fair(Ridge())),
            {"fairregressor__limits": [Correlation(0), Correlation(0.15), []]},
            scoring={"r2": "r2", "bias": fairness_scorer("correlation")},
            refit=best_within("r2", {"bias": 0.25}),
            cv=GroupKFold(2),
            error_score="raise",
        ).fit(X.to_numpy(), Y, sensitive_features=S, groups=X.index // 2)
    assert search.best_estimator_[-1].limits == Correlation(0.15)


def test_parallel_fits_give_the_same_model():
    one, two = (fair(RandomForestRegressor(3), n_jobs=n) for n in (1, 2))
    with joblib.parallel_config(backend="threading"):
        predictions = [m.fit(X, Y, sensitive_features=S).predict(X_NEW) for m in (one, two)]
    np.testing.assert_array_equal(*predictions)


def test_rows_with_no_attribute_still_train_the_model():
    s = S.assign(age=S["age"].where(S.index < 300))
    model = fair(Ridge()).fit(X, Y, sensitive_features=s)
    everyone = fair(Ridge()).fit(X, Y, sensitive_features=S)
    np.testing.assert_array_equal(model.estimators_[0].coef_, everyone.estimators_[0].coef_)
    age, sex = model.limits_["upper"]
    assert bias(model, s=S_NEW["age"]) < age
    assert bias(model, s=S_NEW["sex"]) < sex < age / 1.8  # sex is held on all of its rows


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True), TimeSeriesSplit(3)])
def test_reproject_equals_a_fit_at_that_limit(cv):
    model = fair(KNeighborsRegressor(2), cv=cv).fit(X, Y, sensitive_features=S)
    again = pickle.loads(pickle.dumps(model)).reproject(
        X, Y, sensitive_features=S, max_correlation=0.2
    )
    assert again.limits == [Correlation(0.2)]
    refit = clone(again).fit(X, Y, sensitive_features=S)
    np.testing.assert_allclose(again.predict(X_NEW), refit.predict(X_NEW))


def test_the_frontier_and_the_audit():
    model = fair(Ridge(), sensitive_columns=["age", "sex"]).fit(X.join(S), Y)
    table = frontier(model, X.join(S), Y, X_NEW.join(S_NEW), Y_NEW, limits=[0, 0.2, 0.4])
    np.testing.assert_allclose(table["bias"], [0, 0.2, 0.4], atol=0.06)
    assert table["quality"].is_monotonic_increasing
    report = audit(model, X_NEW[:300].join(S_NEW), Y_NEW[:300], n_resamples=100)
    assert report.to_frame().query("metric == 'correlation'")["estimate"].abs().max() < 0.15


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (FairRegressor(LogisticRegression()), "scikit-learn regressor"),
        (FairRegressor(Correlation(0.1)), "Limits go in limits="),
        (FairRegressor(attribute_estimator="trees"), "attribute_estimator"),
        (FairRegressor(limits=0.1), r"such as \[ImpactRatio"),
        (FairRegressor(limits=ImpactRatio(0.8)), "use DistributionGap"),
        (FairRegressor(limits=Correlation(0.1, attributes="race")), "names 'race'"),
        (FairRegressor(cv=1), "cv must be"),
        (FairRegressor(cv=KFold().split(X)), "cv is a generator"),
        (FairRegressor(cv=ShuffleSplit(5, test_size=0.5)), "more than once"),
        (FairRegressor(cv=KFold(2, shuffle=True)), "both sides"),
        (FairClassifier(limits=ImpactRatio(0.8)), "'age' is continuous"),
        (FairClassifier(selection_rate=10), "share between 0 and 1"),
        (FairClassifier(pos_label="Yes"), "pos_label='Yes' is not one"),
    ],
)
def test_refusals(model, message):
    y = HIGH if isinstance(model, FairClassifier) else Y
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, sensitive_features=S, groups=X.index // 2)
    assert not hasattr(model, "limits_")


def test_weights_that_a_model_cannot_take_are_not_dropped_in_silence():
    with pytest.warns(FairnessWarning, match="KNeighborsRegressor takes no sample_weight"):
        fair(KNeighborsRegressor()).fit(X, Y, sensitive_features=S, sample_weight=X.index % 2 + 1)


def test_torch_is_never_imported():
    script = """
import sys
from sklearn.datasets import load_diabetes
from fairproj import FairRegressor
from fairproj.inspection import frontier
X, y = load_diabetes(return_X_y=True, as_frame=True)
frontier(FairRegressor(cv=2, sensitive_columns=["age"]).fit(X, y), X, y, X, y, limits=[0.1])
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_a_part_of_the_training_rows_does_not_pass_for_new():
    model = fair(RandomForestRegressor(10)).fit(X, Y, sensitive_features=S)
    with pytest.warns(FairnessWarning, match="trained on, but not all of them"):
        part = model.reproject(X[1:], Y[1:], sensitive_features=S[1:], max_correlation=0.1)
    assert not part.limits_["met"].any()
    new = model.reproject(X_NEW, Y_NEW, sensitive_features=S_NEW, max_correlation=0.1)
    assert new.limits_["met"].all()


@pytest.mark.filterwarnings("ignore:The limits remove most", "ignore:selection_rate=0.15 selects")
@pytest.mark.parametrize("stable", [False, True])
def test_unstable_models_select_the_share_that_was_asked(stable):
    def curved(X):
        return X["test"] * X["noise"] + np.cos(7 * X["tenure"]) / 3 + X["height"] / 20 > 8.9

    noisy = curved(X) ^ (X.index % 6 == 0)
    model = LOGISTIC if stable else DecisionTreeClassifier(min_samples_leaf=4)
    model = fair(model, FairClassifier, limits=ImpactRatio(0.5), selection_rate=0.15)
    model.fit(X, HIGH == "yes" if stable else noisy, sensitive_features=S["sex"])
    assert ("one of them predicts" in model.limits_["note"][0]) != stable
    assert model.predict(X_NEW).mean() == pytest.approx(0.15, abs=0.035)
    model._uses_one_fold = False
    assert stable or model.predict(X_NEW).mean() < 0.1


def test_fixed_splits_count_the_rows_that_weigh_nothing():
    weights = (X.index >= 100) * 1.0
    model = fair(Ridge(), cv=PredefinedSplit(X.index // 750))
    model.fit(X, Y, sensitive_features=S, sample_weight=weights)
    np.testing.assert_allclose(
        model.estimators_[1].coef_, Ridge().fit(X[100:750], Y[100:750]).coef_
    )


def test_a_search_at_the_end_of_a_pipeline_gets_the_groups():
    def model(cv):
        search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=cv, error_score="raise")
        return fair(make_pipeline(StandardScaler(), search), cv=2)

    given = {"sensitive_features": S, "groups": X.index // 2}
    assert bias(model(GroupKFold(2)).fit(X, Y, **given)) < 0.06
    with pytest.warns(FairnessWarning, match="cv ignores groups"):
        model(2).fit(X, Y, **given)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_model_that_tunes_itself_is_no_search():
    model = fair(make_pipeline(StandardScaler(), LogisticRegressionCV(Cs=2, cv=2)), FairClassifier)
    assert bias(model.fit(X, HIGH, sensitive_features=S)) < 0.08
