import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairproj import metrics
from fairproj.exceptions import FairnessWarning
from fairproj.metrics import fairness_scorer, max_abs_correlation

rng = np.random.default_rng(0)
sex = pd.Series(rng.choice(["F", "M"], 300), name="sex")
X = pd.DataFrame({"a": rng.normal(size=300) + (sex == "M"), "b": rng.normal(size=300)})
target = X["a"] + X["b"] + rng.normal(size=300)
y = pd.Series(np.where(target > 0.5, "yes", "no"))
indexed = X.set_index(sex, append=True)
weights = rng.integers(4, size=300)
cv = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    ("name", "metric", "sign", "options"),
    [
        ("equal_opportunity", metrics.equal_opportunity_gap, -1, {"pos_label": "no"}),
        ("equalized_odds", metrics.equalized_odds_gap, -1, {"agg": "worst_case"}),
        ("equalized_accuracy", metrics.equalized_accuracy_score, 1, {}),
        ("demographic_parity", metrics.demographic_parity_gap, -1, {}),
    ],
)
def test_a_pickled_scorer_gives_its_metric_with_greater_as_better(name, metric, sign, options):
    model = LogisticRegression().fit(X, y)
    scorer = pickle.loads(pickle.dumps(fairness_scorer(name, **options)))
    expected = metric(y, model.predict(X), sensitive_features=sex, **options)
    assert scorer(model, X, y, sensitive_features=sex) == sign * expected != 0


@pytest.mark.parametrize(
    ("model", "outputs"),
    [
        (Ridge(), lambda model: model.predict(X)),
        (LogisticRegression(), lambda model: model.predict_proba(X)),
        (RidgeClassifier(), lambda model: model.decision_function(X)),
        (
            OutputCodeClassifier(LogisticRegression(), code_size=4, random_state=0),
            lambda model: np.eye(3)[model.predict(X)],
        ),
    ],
)
def test_correlation_examines_the_finest_output_that_the_model_has(model, outputs):
    classes = np.digitize(target, [0, 1])
    model.fit(X, classes)
    expected = max_abs_correlation(classes, outputs(model), sensitive_features=sex)
    assert fairness_scorer("correlation")(model, X, classes, sex) == pytest.approx(-expected)


@pytest.mark.parametrize(
    ("source", "routing"),
    [("column", False), ("column", True), ("index", False), ("index", True), ("routed", True)],
)
def test_searches_and_cross_validation_score_each_fold_with_its_own_rows(source, routing):
    frame = {"column": X.assign(sex=sex), "index": indexed, "routed": X}[source]
    params = {"sensitive_features": sex} if source == "routed" else {}
    scorer = fairness_scorer("equalized_odds", sensitive_columns=None if params else "sex")
    model = make_pipeline(
        make_column_transformer((StandardScaler(), ["a", "b"])), LogisticRegression()
    )
    expected = [
        -metrics.equalized_odds_gap(
            y[test],
            model.fit(X.iloc[train], y[train]).predict(X.iloc[test]),
            sensitive_features=sex[test],
        )
        for train, test in cv.split(X)
    ]
    shared = {"cv": cv, "error_score": "raise"}
    with config_context(enable_metadata_routing=routing):
        scoring = {"gap": scorer, "accuracy": "accuracy"}
        folds = cross_validate(model, frame, y, scoring=scoring, params=params, **shared)
        search = GridSearchCV(model, {}, scoring=scorer, **shared).fit(frame, y, **params)
    assert folds["test_gap"] == pytest.approx(expected)
    assert search.best_score_ == pytest.approx(np.mean(expected))


def test_routed_attributes_do_not_displace_named_columns():
    scoring = {
        "named": fairness_scorer("correlation", sensitive_columns="sex"),
        "routed": fairness_scorer("correlation"),
    }
    with config_context(enable_metadata_routing=True):
        params = {"sensitive_features": X["b"]}
        both = cross_validate(Ridge(), indexed, target, scoring=scoring, params=params)
    alone = cross_validate(Ridge(), indexed, target, scoring=scoring["named"])
    assert both["test_named"] == pytest.approx(alone["test_score"])
    assert both["test_routed"] != pytest.approx(alone["test_score"])


@pytest.mark.parametrize("name", ["equalized_odds", "equalized_accuracy", "correlation"])
def test_a_scorers_whole_weights_are_repeated_rows(name):
    model, scorer = LogisticRegression().fit(X, y), fairness_scorer(name, sensitive_columns="sex")
    rows = np.repeat(np.arange(300), weights)
    found = scorer(model, indexed, y, sample_weight=weights)
    assert found == pytest.approx(scorer(model, indexed.iloc[rows], y.iloc[rows]))
    assert found != pytest.approx(scorer(model, indexed, y))


def weighted_fold_scores(score_weights):
    return [
        -max_abs_correlation(
            None,
            Ridge().fit(X.iloc[train], target[train], weights[train]).predict(X.iloc[test]),
            sensitive_features=sex[test],
            sample_weight=score_weights[test],
        )
        for train, test in cv.split(X)
    ]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("several", [False, True])
def test_a_weighted_search_weights_each_folds_score(routing, several):
    if sklearn.__version__.startswith("1.6.") and not routing:
        pytest.skip("scikit-learn 1.6 gives the weights to no scorer unless they are routed")
    model, scorer = Ridge(), fairness_scorer("correlation", sensitive_columns="sex")
    with config_context(enable_metadata_routing=routing):
        if routing:
            model.set_fit_request(sample_weight=True)
            scorer = pickle.loads(pickle.dumps(scorer.set_score_request(sample_weight=True)))
        scoring = {"score": scorer} if several else scorer
        search = GridSearchCV(model, {}, scoring=scoring, cv=cv, refit=False, error_score="raise")
        search.fit(indexed, target, sample_weight=weights)
    expected = np.mean(weighted_fold_scores(weights))
    assert search.cv_results_["mean_test_score"] == pytest.approx([expected])


@config_context(enable_metadata_routing=True)
def test_routed_weights_must_be_requested_declined_or_aliased():
    model, scorer = Ridge().set_fit_request(sample_weight=True), fairness_scorer("correlation")

    def scores(**extra):
        params = {"sample_weight": weights, "sensitive_features": sex, **extra}
        return cross_validate(model, X, target, scoring=scorer, cv=cv, params=params)["test_score"]

    with pytest.raises(UnsetMetadataPassedError, match="set_score_request"):
        scores()
    scorer.set_score_request(sample_weight=False)
    assert scores() == pytest.approx(weighted_fold_scores(np.ones(300)))
    scorer.set_score_request(sample_weight="survey")
    assert scores(survey=weights[::-1]) == pytest.approx(weighted_fold_scores(weights[::-1]))
    with pytest.raises(ValueError, match="cannot use 'groups'"):
        scorer.set_score_request(groups=True)


def test_a_request_needs_routing():
    with pytest.raises(RuntimeError, match="enable_metadata_routing=True"):
        fairness_scorer("correlation").set_score_request(sample_weight=True)


def test_nan_never_wins_a_search():
    class Unscorable(LogisticRegression):
        def predict(self, X):
            return np.where(X["b"] > 1, "maybe", super().predict(X))

    search = GridSearchCV(
        make_pipeline(LogisticRegression()),
        {"logisticregression": [Unscorable(), LogisticRegression()]},
        scoring=fairness_scorer("equal_opportunity", sensitive_columns="sex"),
    )
    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(FairnessWarning, match="NaN"):
        search.fit(indexed, y)
    assert search.best_index_ == 1


@pytest.mark.parametrize(
    ("columns", "attributes", "message"),
    [
        (None, None, r"sensitive_columns=\[.*enable_metadata_routing=True.*sensitive_features="),
        ("sexx", None, "Did you mean 'sex'"),
        ("sex", sex, "also given sensitive_features"),
        (None, sex[::-1], "indexes of X and sensitive_features disagree"),
    ],
)
def test_a_scorer_explains_why_it_has_no_attributes(columns, attributes, message):
    scorer = fairness_scorer("correlation", sensitive_columns=columns)
    with pytest.raises(ValueError, match=message):
        scorer(Ridge().fit(X, target), indexed, target, sensitive_features=attributes)


def test_minus_one_is_scored_only_if_the_model_has_such_a_class():
    signs = np.where(y == "yes", 1, -1)
    scorer = fairness_scorer("equalized_odds")
    assert scorer(LogisticRegression().fit(X, signs), X, signs, sex) < 0
    model, partly_labelled = LogisticRegression().fit(X, signs > 0), np.r_[-1, signs[1:] > 0]
    with pytest.raises(ValueError, match=r"1 unlabelled rows.*SemiSupervisedSplit"):
        scorer(model, X, partly_labelled, sex)
    weighted = scorer(model, X, partly_labelled, sex, sample_weight=partly_labelled >= 0)
    assert weighted == scorer(model, X[1:], partly_labelled[1:], sex[1:])


def test_a_rate_scorer_refuses_a_regressor():
    with pytest.raises(ValueError, match=r"needs a classifier.*'correlation'"):
        fairness_scorer("demographic_parity")(Ridge().fit(X, target), X, target, sex)


def test_unknown_names_and_options_are_refused_before_any_fit():
    with pytest.raises(ValueError, match=r"'parity'.*'demographic_parity'"):
        fairness_scorer("parity")
    with pytest.raises(ValueError, match="no option 'agg'"):
        fairness_scorer("correlation", agg="mean")
