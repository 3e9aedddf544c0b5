"""What a reviewer reads: one interval and one definition for each figure, and what was audited."""

from datetime import date
from html import escape

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import d2_tweedie_score, mean_poisson_deviance
from sklearn.svm import SVC

import fairproj
from fairproj import FairClassifier, metrics
from fairproj.audit import audit
from fairproj.limits import ImpactRatio, OddsGap

rng, N = np.random.default_rng(0), 3000
S = pd.DataFrame({"sex": rng.choice(["f", "m"], N), "race": rng.choice(["a", "b"], N)})
X = rng.standard_normal((N, 2)) + np.outer(S["sex"] == "m", [0.3, 1])
y = X[:, 0] + rng.standard_normal(N) > 0
MODEL = LogisticRegression().fit(X, y)
CELLS = {"sex": list("ffmm"), "race": list("abab")}
AS_GIVEN = LogisticRegression().fit([[0], [1]], [0, 1])  # selects the rows whose one value is 1


def audit_counts(hits, counts, attributes=None, **options):
    chosen = np.concatenate([np.arange(n) < k for k, n in zip(hits, counts, strict=True)])
    attributes = pd.DataFrame({"group": list("abcdef")} if attributes is None else attributes)
    rows = attributes.iloc[np.repeat(np.arange(len(counts)), counts)].reset_index(drop=True)
    options = {"limits": ImpactRatio(0.8), "n_resamples": 100, **options}
    return audit(AS_GIVEN, chosen[:, None] * 1.0, sensitive_features=rows, **options)


def figure(report, metric, **labels):
    table = report.to_frame()
    return table[(table[["metric", *labels]] == [metric, *labels.values()]).all(axis=1)]


def test_two_of_two_are_too_few_to_tell():
    report = audit_counts([300, 295, 2], [1000, 1000, 2])
    assert report.verdicts["verdict"].item() == "too few rows to tell"
    assert audit_counts([300, 295, 20], [1000, 1000, 20]).verdicts["verdict"].item() == "not met"


def test_four_fifths_exactly_is_within_the_rule():
    report = audit_counts([60, 75], [100, 100])
    assert report.verdicts["achieved"].item() == report.impact["ratio"].min() == 0.8
    assert "beyond ImpactRatio" not in report.to_html()
    chosen = np.r_[np.arange(100) < 60, np.arange(100) < 75]
    assert metrics.impact_ratio(chosen, chosen, sensitive_features=np.arange(200) // 100) == 0.8


def test_a_ratio_has_one_interval():
    report = audit_counts([600, 750], [1000, 1000])
    [verdict], lowest = report.verdicts.itertuples(), report.impact.iloc[0]
    assert (lowest["ratio_low"], lowest["ratio_high"]) == (verdict.lower, verdict.upper)


def test_an_intersection_beyond_the_bound_is_marked_though_every_limit_is_met():
    report = audit_counts([760, 1000, 1000, 900], [2000] * 4, CELLS)
    page = report.to_html()
    assert report.findings[0] == "Every limit is met."
    assert any("No limit covers sex × race" in line and "0.760" in line for line in report.findings)
    assert page.count("beyond ImpactRatio(0.8)") == 1
    assert all(escape(line) in page for line in report.findings)


def test_a_figure_is_not_marked_for_another_attributes_bound():
    limits = [ImpactRatio(0.9, attributes="race"), ImpactRatio(0.5, attributes="sex")]
    report = audit_counts([700, 700, 1000, 1000], [2000] * 4, CELLS, limits=limits)
    marked = report.to_frame().loc[list(report._context["beyond"]), "attribute"]
    assert set(marked) == {"sex × race"}


def test_rare_values_do_not_make_a_random_few_look_selected():
    rng = np.random.default_rng(0)
    states, known = np.eye(40)[rng.integers(40, size=N)], rng.random(N) < 0.03
    model, sex = LogisticRegression().fit(states, y), S["sex"].where(known)
    report = audit(model, states, y, sensitive_features=sex, n_resamples=100)
    assert not any("differ plainly" in line for line in report.findings)


def test_the_odds_gap_is_the_limits():
    report = audit(MODEL, X, y, sensitive_features=S["sex"], limits=OddsGap(0.1), n_resamples=100)
    shown = figure(report, "equalized odds gap")[["estimate", "low", "high"]]
    np.testing.assert_allclose(shown, report.verdicts[["achieved", "lower", "upper"]])


def test_the_page_says_what_was_audited():
    fair = FairClassifier(MODEL, attribute_estimator=MODEL, limits=ImpactRatio(0.9), random_state=0)
    fair.fit(X, y, sensitive_features=S["sex"])
    ours, plain = (
        audit(model, X, y, sensitive_features=S["sex"], n_resamples=100).to_html()
        for model in (fair, MODEL)
    )
    for text in (date.today().isoformat()[:4], fairproj.__version__, "limits=ImpactRatio(0.9)"):
        assert text in ours
    assert "It guesses sex from X" in ours
    assert "It guesses" not in plain
    assert "probability" not in ours.lower().replace("not a probability", "")
    assert "Probability" in plain


def test_an_amount_has_its_deviance_and_actual_over_expected():
    claims, exposure = np.random.default_rng(0).poisson(np.exp(X[:, 0])), np.linspace(0.5, 2, N)
    model = PoissonRegressor().fit(X, claims)
    report = audit(model, X, claims, sensitive_features=S, sample_weight=exposure, n_resamples=100)
    expected, men = model.predict(X), exposure * (S["sex"] == "m")
    for metric, labels, value in [
        (
            "mean Poisson deviance",
            {},
            mean_poisson_deviance(claims, expected, sample_weight=exposure),
        ),
        (
            "deviance explained (D²)",
            {},
            d2_tweedie_score(claims, expected, sample_weight=exposure, power=1),
        ),
        (
            "actual over expected",
            {"attribute": "sex", "group": "m"},
            men @ claims / (men @ expected),
        ),
    ]:
        [row] = figure(report, metric, **labels).itertuples()
        assert row.low < row.estimate == pytest.approx(value)
        assert row.high > value


def test_the_scores_of_pairs_of_classes_are_not_read_as_the_classes():
    classes = pd.qcut(X[:300, 0], 3, labels=False)
    ovo, ovr = (
        audit(
            SVC(decision_function_shape=shape).fit(X[:300], classes),
            *(X[:300], classes),
            sensitive_features=S["sex"][:300],
            n_resamples=100,
        ).to_frame()
        for shape in ("ovo", "ovr")
    )
    pd.testing.assert_frame_equal(ovo, ovr)


def test_the_page_states_the_weights_the_clusters_and_a_refitted_threshold():
    model = FairClassifier(LogisticRegression(), limits=[], selection_rate=0.3, refit=True, cv=2)
    model.fit(X, y, sensitive_features=S)
    given = {"sensitive_features": S["sex"], "n_resamples": 100}
    rows = {"sample_weight": 1.0 + y, "groups": np.arange(N) // 2}
    page, plain = audit(model, X, **given, **rows).to_html(), audit(MODEL, X, **given).to_html()
    for fact in ("weighted by", "1,500 people", f"A probability of {model.threshold_:.6g}"):
        assert fact in page
        assert fact not in plain
