"""`refit=True` gives one plain model of the user's kind, which keeps the limits by itself."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

from fairproj import FairClassifier, FairRegressor
from fairproj._data.labels import read_labels
from fairproj._limits.binding import bind
from fairproj._limits.report import examine, prediction_of
from fairproj.audit import audit
from fairproj.audit._subject import describe_subject
from fairproj.exceptions import FairnessWarning
from fairproj.inspection import frontier
from fairproj.limits import (
    Correlation,
    DistributionGap,
    ImpactRatio,
    OddsGap,
    OpportunityGap,
    ParityGap,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:The limits remove", "ignore:The predictions still", "ignore:.*reads like a refusal"
)


def applicants(n, seed):
    rng = np.random.default_rng(seed)
    male, race = rng.random(n) < 0.5, rng.choice(3, n, p=[0.5, 0.3, 0.2])
    shown = np.column_stack([0.5 * male, 2 * male, 2 * (race == 1), 2 * (race == 2)])
    X = pd.DataFrame(shown + rng.standard_normal((n, 4)), columns=["income", "job", "b", "c"])
    worth = X @ [1.2, 0.5, -0.25, -0.2] + rng.standard_normal(n)
    S = pd.DataFrame({"sex": np.where(male, "m", "f"), "race": np.array(list("abc"))[race]})
    return X.clip(-3, 5), worth, S


X, WORTH, S = applicants(5000, 0)
X_NEW, WORTH_NEW, S_NEW = applicants(40_000, 1)
Y, Y_NEW = (np.where(worth > 0.8, "approved", "declined") for worth in (WORTH, WORTH_NEW))


def refitted(model, limits, **more):
    kind = FairClassifier if model is None or is_classifier(model) else FairRegressor
    more = {"attribute_estimator": LogisticRegression(), "random_state": 0} | more
    return kind(model, limits=limits, refit=True, **more)


def measured(model, limit, y=Y_NEW, pos_label=None):
    """Return by how much the limit is missed on new rows."""
    labels = read_labels(X_NEW, y, S_NEW, None, None, classes=is_classifier(model), gaps="keep")[1]
    favoured = None if pos_label is None else list(model.classes_).index(pos_label)
    findings = examine(bind([limit], labels, favoured), prediction_of(model, X_NEW, labels))
    return max(limit._shortfall(finding.reading.value) for finding in findings)


@pytest.mark.slow
@pytest.mark.parametrize("pos_label", ["approved", "declined"])
@pytest.mark.parametrize(
    ("limit", "rate"),
    [
        (ImpactRatio(0.8), None),
        (ImpactRatio(0.7), 0.25),
        (ImpactRatio(0.6, intersections=True), None),
        (ParityGap(0.1), None),
        (OpportunityGap(0.1, attributes="sex"), None),
        (OddsGap(0.12, attributes="sex"), 0.5),
        (Correlation(0.08, confidence=0.9), None),
        (Correlation(0.1, confidence=0.9, within_target=True), None),
    ],
    ids=repr,
)
def test_the_plain_model_keeps_the_limit_by_itself(limit, rate, pos_label):
    model = refitted(LogisticRegression(), limit, pos_label=pos_label, selection_rate=rate)
    model.fit(X, Y, sensitive_features=S)
    assert type(model.estimator_) is LogisticRegression
    chances = model.estimator_.predict_proba(X_NEW)[:, int(pos_label == "declined")]
    decisions = model.predict(X_NEW)
    np.testing.assert_array_equal(decisions == pos_label, chances > model.threshold_)
    np.testing.assert_array_equal(model.decision_function(X_NEW) > 0, decisions == "declined")
    assert model.limits_["met"].all()
    free = clone(model).set_params(limits=[]).fit(X, Y, sensitive_features=S)
    after, before = (measured(each, limit, pos_label=pos_label) for each in (model, free))
    assert after < 0.005 < 0.02 < before  # the first is the new rows' own standard error
    assert model.score(X_NEW, Y_NEW) > 0.62
    assert np.mean(decisions == pos_label) == pytest.approx(rate or 0.5, abs=0.02 if rate else 0.2)


@pytest.mark.parametrize(
    ("model", "transform"),
    [
        (Ridge(), np.asarray),
        (PoissonRegressor(alpha=1e-4), lambda worth: np.exp(worth / 3)),
        (DecisionTreeRegressor(min_samples_leaf=30), np.asarray),
    ],
)
def test_a_regressor_keeps_its_total_and_its_sign(model, transform):
    y, limit, weights = transform(WORTH), Correlation(0.01), 1 + (X["b"] > 0)
    fair = refitted(model, limit, cv=3).fit(X, y, sensitive_features=S, sample_weight=weights)
    own = clone(model).fit(X, y, sample_weight=weights)
    np.testing.assert_array_equal(fair.predict(X_NEW), fair.estimator_.predict(X_NEW))
    assert fair.limits_["met"].all()
    assert measured(fair, limit, WORTH_NEW) < 0.09 < 0.3 < measured(own, limit, WORTH_NEW)
    assert weights @ fair.predict(X) == pytest.approx(weights @ own.predict(X), rel=0.01)
    assert (fair.predict(X_NEW).min() > 0) == (y.min() > 0)
    assert fair.score(X_NEW, transform(WORTH_NEW)) > 0.25


def test_a_quantile_and_class_weights_keep_their_meaning():
    upper = HistGradientBoostingRegressor(loss="quantile", quantile=0.9, max_iter=30, max_depth=3)
    fair = refitted(upper, Correlation(0.05), cv=2).fit(X, WORTH, sensitive_features=S["sex"])
    assert 0.83 < np.mean(fair.predict(X_NEW) > WORTH_NEW) < 0.92
    fair = refitted(LogisticRegression(class_weight="balanced"), ImpactRatio(0.7))
    fair.fit(X, WORTH > 3.5, sensitive_features=S["sex"])
    assert fair.predict(X_NEW[WORTH_NEW > 3.5]).mean() > 0.65


def test_a_forest_that_recalls_its_rows_keeps_the_limit_and_the_rate():
    forest, limit = RandomForestClassifier(20, max_samples=0.9), ParityGap(0.15, attributes="sex")
    model = refitted(forest, limit, selection_rate=0.3, cv=3)
    model.fit(X[:1500], Y[:1500], sensitive_features=S[:1500])
    assert model.limits_["met"].all()
    assert measured(model, limit) <= 0
    assert np.mean(model.predict(X_NEW) == "declined") == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(("model", "y"), [(LogisticRegression(), Y), (Ridge(), WORTH)])
def test_a_limit_that_does_not_bind_gives_the_users_own_fit(model, y):
    fair = refitted(model, Correlation(0.9)).fit(X, y, sensitive_features=S)
    np.testing.assert_allclose(fair.estimator_.coef_, clone(model).fit(X, y).coef_)
    assert getattr(fair, "threshold_", 0.5) == 0.5


@pytest.mark.parametrize(
    ("model", "y", "limit", "more"),
    [
        (Ridge(), WORTH, Correlation(0.01), {}),
        (
            HistGradientBoostingRegressor(monotonic_cst=[1], max_iter=10),
            WORTH,
            Correlation(0.01),
            {},
        ),
        (LogisticRegression(), Y, Correlation(0.01), {}),
        (LogisticRegression(), Y, ImpactRatio(0.8), {"selection_rate": 0.3}),
    ],
)
def test_a_form_that_cannot_meet_the_limit_says_so(model, y, limit, more):
    # Whatever rises or falls with this one column goes with sex.
    fair = refitted(model, limit, cv=3, **more)
    with pytest.warns(FairnessWarning, match="is not met for 'sex': no fit of this model"):
        fair.fit(X[["job"]], y, sensitive_features=S["sex"])
    assert not fair.limits_["met"].any()
    shown = audit(fair, X_NEW[["job"]], sensitive_features=S_NEW["sex"], n_resamples=100)
    assert fair.limits_["achieved"][0] == pytest.approx(shown.verdicts["achieved"][0], abs=0.1)


@pytest.mark.parametrize(
    ("model", "more", "cause"),
    [
        (None, {}, "estimator is None"),
        (FrozenEstimator(LogisticRegression().fit(X_NEW, Y_NEW)), {}, "FrozenEstimator"),
        (LogisticRegression(), {"limits": DistributionGap(0.1)}, r"cannot hold DistributionGap"),
        (LogisticRegression(), {"cv": TimeSeriesSplit(3)}, "holds out every row once"),
        (LogisticRegression(), {"y": np.digitize(WORTH, [0, 1])}, "two classes, and y has 3"),
        (
            TunedThresholdClassifierCV(KNeighborsClassifier()),
            {},
            "which KNeighborsClassifier does not take",
        ),
        (LinearSVC(), {}, "predict_proba, which LinearSVC lacks"),
        (KNeighborsClassifier(), {}, "sample_weight, which KNeighborsClassifier does not take"),
    ],
)
def test_what_cannot_be_refitted_is_refused_by_name(model, more, cause):
    more = {"limits": ImpactRatio(0.8), "y": Y} | more
    y = more.pop("y")
    with pytest.raises(ValueError, match=f"refit=True .*{cause}.* or set refit=False"):
        refitted(model, **more).fit(X, y, sensitive_features=S)


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_gets_the_weights_that_steer_it(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        scaler, last = StandardScaler(), LogisticRegression()
        fair = refitted(make_pipeline(scaler, last), limit := ImpactRatio(0.8))
        if routing:
            with pytest.raises(ValueError, match=r"set_fit_request\(sample_weight=True\)"):
                fair.fit(X, Y, sensitive_features=S)
            scaler.set_fit_request(sample_weight=False)
            last.set_fit_request(sample_weight=True)
        assert measured(fair.fit(X, Y, sensitive_features=S), limit) <= 0


def test_attributes_that_are_known_for_a_sample_steer_every_row():
    known, limit = S["sex"].where(X.index % 3 == 0), ImpactRatio(0.75, attributes="sex")
    fair = refitted(LogisticRegression(), limit).fit(X, Y, sensitive_features=known)
    assert -0.2 < measured(fair, limit) <= 0


def test_nothing_but_the_model_is_kept_and_it_is_saved_whole():
    frame = X.join(S)
    model = refitted(LogisticRegression(), ImpactRatio(0.8), sensitive_columns=list(S))
    model.set_params(refit=False, attribute_estimator=RandomForestClassifier(2, max_depth=6))
    size = len(pickle.dumps(model.set_params(limits=[]).fit(frame, Y)))
    saved = pickle.dumps(model.set_params(refit=True, limits=ImpactRatio(0.6)).fit(frame, Y))
    assert len(saved) < 5000 < size / 10
    loaded = pickle.loads(saved)
    np.testing.assert_array_equal(loaded.predict(X_NEW), model.predict(X_NEW.join(S_NEW)))
    pd.testing.assert_frame_equal(loaded.limits_, model.limits_)
    assert not hasattr(loaded, "estimators_")
    assert describe_subject(loaded, None)["Reads predicted attributes"] == "No."
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(X_NEW[X.columns[::-1]])
    assert not hasattr(model.set_params(refit=False, limits=[]).fit(frame, Y), "estimator_")


def test_reproject_and_the_frontier_fit_again():
    frame, new = X.join(S), X_NEW.join(S_NEW)[:5000]
    model = refitted(LogisticRegression(), [], sensitive_columns=list(S)).fit(frame, Y)
    before, limits = model.estimator_, [ImpactRatio(0.2), ImpactRatio(0.8)]
    again = model.reproject(frame, Y, limits=limits[1])
    direct = clone(model).set_params(limits=limits[1]).fit(frame, Y)
    np.testing.assert_array_equal(again.predict_proba(new), direct.predict_proba(new))
    assert model.estimator_ is before
    assert again.sensitive_columns == list(S)
    table = frontier(model, frame, Y, new, Y_NEW[:5000], limits=limits)
    assert table["bias"][0] < 0.6 < 0.75 < table["bias"][1]


def test_a_search_chooses_among_refitted_models():
    model = refitted(LogisticRegression(), ImpactRatio(0.7), sensitive_columns=["sex"], cv=2)
    search = GridSearchCV(model, {"estimator__C": [0.1, 1]}, cv=2, error_score="raise")
    best = search.fit(X.join(S["sex"]), Y).best_estimator_
    assert search.best_params_ == {"estimator__C": best.estimator_.C}


def test_a_selection_rate_does_not_move_limited_probabilities():
    each = [
        refitted(LogisticRegression(), Correlation(0.2), selection_rate=rate)
        .fit(X, Y, sensitive_features=S)
        .predict_proba(X_NEW)
        for rate in (None, 0.1)
    ]
    np.testing.assert_allclose(*each, atol=0.01)


def test_a_total_that_is_not_kept_is_reported():
    class Capped(Ridge):
        """Whatever it is fitted to after its first target, it loses a tenth of its level."""

        def fit(self, X, y):
            super().fit(X, y)
            self.intercept_ += (20 if np.isin(y, WORTH + 20).all() else 18) - self.predict(X).mean()
            return self

    with pytest.warns(FairnessWarning, match="does not keep its total: .* is 18, .* 20"):
        fair = refitted(Capped(), Correlation(0.1), cv=2).fit(X, WORTH + 20, sensitive_features=S)
    assert "mean prediction is 18" in fair.limits_["note"][0]


def test_an_ensemble_is_steered_and_its_plain_model_can_be_audited():
    voters = [("a", LogisticRegression()), ("b", LogisticRegression(C=0.01))]
    fair = refitted(VotingClassifier(voters, voting="soft"), limit := ImpactRatio(0.7), cv=2)
    fair.fit(X, Y, sensitive_features=S)
    given = {"sensitive_columns": list(S), "limits": limit, "n_resamples": 100}
    report = audit(fair.estimator_, X_NEW.join(S_NEW)[:9000], threshold=fair.threshold_, **given)
    assert set(report.verdicts["verdict"]) == {"met"}


def test_a_group_that_is_too_small_is_blamed_before_the_models_form():
    rare = pd.Series(np.where(X["income"].rank() <= 25, "rare", "common"), name="origin")
    fair = refitted(LogisticRegression(), ImpactRatio(0.8), cv=2, selection_rate=0.3)
    with pytest.warns(FairnessWarning, match="the 25 rows with origin='rare'.* too few"):
        fair.fit(X[["income"]], WORTH > 0.8, sensitive_features=rare)
