import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, equalized_odds_difference, selection_rate
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.svm import LinearSVC

from fairproj import ProjectionFairRegressor
from fairproj.audit import audit
from fairproj.limits import Correlation, ImpactRatio, OddsGap
from fairproj.metrics import prediction_correlations
from tests.samples import confounded, quick

X, y, S = confounded()
X = X.drop(columns="team")
high = pd.Series(np.where(y > y.median(), "yes", "no"))
FEW = {"n_resamples": 200}


class FirstColumn(RegressorMixin, BaseEstimator):
    def predict(self, X):
        return np.asarray(X)[:, 0]


def figures(report, metric, **labels):
    table = report.to_frame()
    for name, value in {"metric": metric, **labels}.items():
        table = table[table[name] == value]
    assert len(table)
    return table


@pytest.mark.parametrize("weights", [None, 1.0 + np.arange(len(y)) % 3])
def test_a_regressors_figures_are_the_metrics(weights):
    model = LinearRegression().fit(X, y)
    report = audit(model, X, y, sensitive_features=S, sample_weight=weights, **FEW)
    predicted = model.predict(X)
    r = prediction_correlations(y, predicted, sensitive_features=S, sample_weight=weights)
    np.testing.assert_allclose(figures(report, "correlation")["estimate"], np.ravel(r))
    assert figures(report, "R²", section="quality")["estimate"].item() == pytest.approx(
        r2_score(y, predicted, sample_weight=weights)
    )
    assert report.flagged


def test_a_classifiers_figures_are_the_metrics():
    model = LogisticRegression(max_iter=1000).fit(X, high)
    report, predicted = audit(model, X, high, sensitive_features=S, **FEW), model.predict(X)
    rates = figures(report, "selection rate", attribute="sex")
    theirs = MetricFrame(
        metrics=selection_rate,
        y_true=high == "yes",
        y_pred=predicted == "yes",
        sensitive_features=S["sex"],
    )
    np.testing.assert_allclose(rates["estimate"], theirs.by_group)
    assert rates["rows"].tolist() == S["sex"].value_counts().sort_index().tolist()
    assert figures(report, "equalized odds gap", attribute="sex")["estimate"].item() == (
        pytest.approx(
            equalized_odds_difference(
                high == "yes", predicted == "yes", sensitive_features=S["sex"]
            )
        )
    )
    assert figures(report, "AUC", section="quality")["estimate"].item() == pytest.approx(
        roc_auc_score(high, model.predict_proba(X)[:, 1])
    )
    crossed = figures(report, "selection rate", attribute="age × sex")
    assert (len(crossed), crossed["rows"].sum()) == (8, len(y))


def test_a_fair_model_is_not_flagged_and_not_called_proven():
    report = audit(FirstColumn(), X, y, sensitive_features=S, **FEW)
    assert not report.flagged
    assert "not proof" in report.findings[0]


def test_dependence_with_no_correlation_is_found():
    spread = X[["noise"]].mul(np.where(S["sex"] == "male", 4, 1), axis=0)
    spread -= spread.groupby(S["sex"]).transform("mean")
    report = audit(FirstColumn(), spread, y, sensitive_features=S["sex"], **FEW)
    assert not figures(report, "correlation")["flagged"].any()
    assert report.flagged
    assert "A non-linear model can recover sex from the prediction" in repr(report)


def test_the_criterion_decides_what_is_flagged():
    noisy = (y + 5 * X["noise"]).to_frame()
    flagged = [
        audit(FirstColumn(), noisy, y, sensitive_features=S, criterion=criterion, **FEW).flagged
        for criterion in ("independence", "separation")
    ]
    assert flagged == [True, False]


@pytest.mark.slow
def test_our_own_model_brings_its_columns_and_its_transform():
    model = quick(ProjectionFairRegressor, sensitive_columns=["age", "sex"]).fit(X.join(S), y)
    report = audit(model, X.join(S), y, **FEW)
    assert figures(report, "AUC", attribute="sex", output="transform")["estimate"].notna().all()


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (DummyRegressor(), y),
        (DummyClassifier(), high),
        (LinearSVC(), high),
        (LogisticRegression(max_iter=3000), pd.qcut(y, 3, labels=list("abc")).astype(str)),
    ],
)
def test_intervals_hold_their_estimates_for_any_model(model, target):
    rare = S.assign(site=np.where(np.arange(len(y)) < 2, "rare", "usual"))
    report = audit(model.fit(X, target), X, target, sensitive_features=rare, **FEW)
    table = report.to_frame().dropna(subset="low")
    assert (table["low"] <= table["estimate"] + 1e-9).all()
    assert (table["estimate"] <= table["high"] + 1e-9).all()
    assert report.flagged != type(model).__name__.startswith("Dummy")
    assert "nan" not in report.to_html()


def test_names_and_levels_stay_text_on_the_page(tmp_path):
    name, level = "<script>alert(1)</script>", '<img src=x onerror="alert(2)">é'
    attributes = pd.DataFrame({name: S["sex"].replace("male", level)})
    target = high.replace("yes", "<b>yes")
    model = LogisticRegression(max_iter=1000).fit(X, target)
    attributes.iloc[:9] = None
    limit = ImpactRatio(0.9, attributes=name)
    report = audit(model, X, target, sensitive_features=attributes, limits=limit, **FEW)
    report.to_html(tmp_path / "audit.html")
    tags, texts, parser = set(), set(), HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.add
    parser.feed((tmp_path / "audit.html").read_text(encoding="utf-8"))
    assert "svg" in tags
    assert not tags & {"script", "img", "b", "link"}
    assert {name, level} <= texts


def test_the_figures_put_each_group_where_its_numbers_are():
    scores = np.where(S["sex"] == "male", 0.75, 0.25) + 0.01 * X[["noise"]].to_numpy().T
    page = audit(FirstColumn(), scores.T, sensitive_features=S["sex"], threshold=0.5).to_html()
    assert re.findall(r'aria-label="(\w+): median prediction (0.\d)', page) == [
        ("female", "0.2"),
        ("male", "0.7"),
    ]
    assert re.findall(r'<circle cx="([\d.]+)"', page) == ["0.0", "340.0"]


def test_a_report_survives_pickling_and_one_from_the_first_release_still_renders():
    report = audit(FirstColumn(), X, y, sensitive_features=S, limits=Correlation(0.5), **FEW)
    assert pickle.loads(pickle.dumps(report)).to_html() == report.to_html()
    released = ["_table", "model", "criterion", "confidence", "flagged", "findings"]
    report.__dict__ = {name: vars(report)[name] for name in released}
    old = pickle.loads(pickle.dumps(report))
    assert repr(old).startswith("Audit of FirstColumn on 600 rows")
    assert "<h2>Correlations</h2>" in old.to_html()
    assert old.verdicts.empty
    assert old.impact.empty


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"criterion": "parity"}, "criterion must be"),
        ({"confidence": 95}, "confidence must be"),
        ({"n_resamples": 10}, "at least 100"),
        ({"sensitive_features": None}, "no attributes"),
        ({"sensitive_features": S[1:]}, "inconsistent numbers"),
        ({"sensitive_features": S.mask(S == "male")}, "'sex' is constant or missing"),
        ({"threshold": 1, "selection_rate": 0.1}, "not both"),
        ({"threshold": np.nan}, "threshold must be"),
        ({"selection_rate": 10}, "selection_rate must be"),
        ({"pos_label": 1}, "a regressor has none"),
        ({"limits": 0.8}, "limits must be"),
        ({"limits": Correlation(0.1, attributes="race")}, "names 'race'"),
        ({"limits": ImpactRatio(0.8, attributes="sex")}, "Pass a threshold or a selection_rate"),
        ({"limits": OddsGap(0.1, attributes="sex"), "threshold": 0}, "a regressor's y has none"),
        ({"y": None, "criterion": "separation"}, "Pass y"),
        ({"groups": np.arange(5)}, "groups has 5"),
    ],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises(ValueError, match=message):
        audit(FirstColumn(), X, **{"y": y, "sensitive_features": S, **bad})
