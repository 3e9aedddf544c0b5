"""A log is audited as the model that wrote it is."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OutputCodeClassifier
from sklearn.svm import LinearSVC

from fairproj.audit import audit
from fairproj.limits import Correlation, DistributionGap, ImpactRatio, Leakage, OddsGap

rng, N = np.random.default_rng(0), 300
sex = pd.Series(rng.choice(["f", "m"], N), name="sex")
X = rng.standard_normal((N, 2)) + np.outer(sex == "m", [0.8, 0])
merit = X[:, 0] + rng.standard_normal(N)
y, words = (merit > 0) * 1, np.where(merit > 0, "approved", "declined")
grades, claims = np.digitize(merit, [-0.5, 1]), rng.poisson(np.exp(X[:, 0] / 2))
p = LogisticRegression().fit(X, y).predict_proba(X)[:, 1]
COMMON = {"sensitive_features": sex, "n_resamples": 100}
RATES = [ImpactRatio(0.8), OddsGap(0.1), Correlation(0.2), DistributionGap(0.3)]
UNEVEN = {"sample_weight": np.arange(N) % 4, "groups": np.arange(N) // 3}


def of_log(predictions, truth=y, **options):
    return audit(None, None, truth, predictions=predictions, **COMMON | options)


def decisions(model):
    return model.predict(X)


def matrix(model):
    return model.predict_proba(X)


def named_backwards(model):
    return pd.DataFrame(matrix(model), columns=model.classes_).iloc[:, ::-1]


def only_deciding():
    return OutputCodeClassifier(LogisticRegression(), code_size=4, random_state=0)


@pytest.mark.parametrize(
    ("model", "truth", "log", "options"),
    [
        (only_deciding(), y, decisions, UNEVEN),
        (only_deciding(), words, decisions, {"pos_label": "approved"}),
        (only_deciding(), grades, decisions, {}),
        (LogisticRegression(), y, lambda m: matrix(m)[:, 1], {"threshold": 0.6, **UNEVEN}),
        (
            LogisticRegression(),
            words,
            lambda m: matrix(m)[:, 0],
            {"selection_rate": 0.3, "pos_label": "approved"},
        ),
        (LinearSVC(), y, lambda m: m.decision_function(X), {"threshold": 0.2}),
        (LogisticRegression(), y, matrix, {}),
        (LogisticRegression(), grades, named_backwards, {"pos_label": 2, "selection_rate": 0.2}),
        (PoissonRegressor(), claims, decisions, {"limits": RATES[::2], "selection_rate": 0.4}),
    ],
)
def test_a_log_gives_the_models_own_figures_and_verdicts(model, truth, log, options):
    options = {"limits": RATES, **options}
    own = audit(model.fit(X, truth), X, truth, **COMMON, **options)
    logged = of_log(log(model), truth, **options)
    assert_frame_equal(logged.to_frame(), own.to_frame())
    assert_frame_equal(logged.verdicts, own.verdicts)


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (p >= 0.5, {}),
        (pd.Series(p >= 0.5, dtype="boolean"), {}),
        (((p >= 0.5) * 1.0).tolist(), {}),
        (np.where(p >= 0.5, 1, 2), {"pos_label": 1}),
        (pd.Categorical(np.where(p >= 0.5, "approved", "declined")), {"pos_label": "approved"}),
        (np.floor(300 + 600 * p).astype(int), {"threshold": 600}),
        ([Decimal(value) for value in p], {"threshold": 0.5, "pos_label": "approved"}),
    ],
)
def test_selection_rates_need_no_y(log, options):
    rates = of_log(log, None, **options).impact["rate"]
    np.testing.assert_allclose(rates, pd.Series(p >= 0.5).groupby(sex).mean())


def test_a_log_that_declines_everybody_selects_nobody():
    assert of_log(np.zeros(N, dtype=int), None).impact["selected"].tolist() == [0, 0]


def test_scores_with_no_cut_off_give_only_what_needs_none():
    report = of_log(300 + 600 * p, limits=DistributionGap(0.3))
    table, cut = report.to_frame(), of_log(p, threshold=0.5, limits=DistributionGap(0.3))
    quality = table[table["section"] == "quality"].set_index("metric")["estimate"]
    assert quality.to_dict() == {"AUC": pytest.approx(roc_auc_score(y, p))}
    means = table.loc[table["section"] == "groups", "estimate"]
    np.testing.assert_allclose(means, pd.Series(300 + 600 * p).groupby(sex).mean())
    assert_frame_equal(report.verdicts, cut.verdicts)
    assert not table["metric"].str.contains("given y|rate").any()
    assert "nothing is said of who was selected" in report.to_html()


def test_a_log_may_be_a_frame_whose_weightless_rows_are_blank():
    frame = pd.DataFrame({"sex": sex, "y": y, "p": p, "w": 1.0}).set_axis(np.arange(N)[::-1])
    frame.loc[:250, ["p", "w"]] = np.nan, 0
    options = {"sensitive_columns": "sex", "threshold": 0.5, "sample_weight": frame["w"]}
    report = audit(None, frame, frame["y"], predictions=frame["p"], n_resamples=100, **options)
    rest = of_log(p[50:], y[50:], sensitive_features=sex[50:], threshold=0.5)
    assert_frame_equal(report.to_frame(), rest.to_frame())


def test_the_page_says_that_it_is_of_a_log():
    page = of_log(p > 0.5).to_html()
    assert "<h1>Audit of logged decisions on 300 rows</h1>" in page
    assert "This is an audit of a log" in page
    assert "own predict" not in page


def test_a_risk_in_place_of_a_merit_is_noticed():
    assert "If it holds a risk" in repr(of_log(1 - p, threshold=0.5))
    assert "If it holds a risk" not in repr(of_log(p, threshold=0.5))


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (None, {}, "got neither"),
        (p[1:], {}, "predictions has 299"),
        (pd.Series(p)[::-1], {}, "indexes of predictions and sensitive_features disagree"),
        (np.r_[np.nan, np.inf, p[2:]], {}, "predictions is missing or infinite in 2 of 300"),
        (p, {"limits": ImpactRatio(0.8)}, "Pass the threshold or the selection_rate"),
        (p, {"limits": Correlation(0.1, within_target=True)}, "is about decisions"),
        (p, {"criterion": "separation"}, "is about decisions"),
        (p, {"limits": Leakage(0.1)}, "a log has none"),
        (p, {"threshold": 600}, "must be from 0 to 1"),
        (p, {"truth": words, "threshold": 0.5}, "Set pos_label"),
        (p, {"truth": grades.astype(str)}, "one score a row"),
        (p, {"truth": grades, "pos_label": 2}, "one score a row"),
        (p, {"truth": np.where(p > 0.5, y, np.nan)}, "leave y out"),
        (p.astype(str), {}, "pd.to_numeric"),
        (y, {"selection_rate": 0.3}, "no score"),
        (y, {"truth": merit}, "y is a number"),
        (y > 0, {"truth": claims}, "same labels"),
        (y + 1, {}, "same labels"),
        (words, {}, "same labels"),
        (words, {"truth": None}, "which of 'approved', 'declined' is favourable"),
        (["approved"] * N, {"truth": None}, "in every row"),
        (["approved", 0] * (N // 2), {"truth": None}, "mixes text and numbers"),
        (np.c_[p, y], {}, "not probabilities"),
        (np.c_[p, 1 - p], {"truth": grades}, "cannot be matched"),
        (pd.DataFrame({"good": p, "bad": 1 - p}), {}, "cannot be matched"),
    ],
)
def test_a_bad_or_ambiguous_log_is_refused(log, options, message):
    with pytest.raises(ValueError, match=message):
        of_log(log, **options)


def test_a_model_and_a_log_are_not_both_taken():
    with pytest.raises(ValueError, match="got both"):
        audit(LogisticRegression().fit(X, y), X, y, predictions=p, **COMMON)
