"""The impact table and the verdicts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OutputCodeClassifier
from sklearn.svm import LinearSVC

from fairproj import FairClassifier, metrics
from fairproj.audit import audit
from fairproj.exceptions import FairnessWarning
from fairproj.limits import (
    Correlation,
    DistributionGap,
    ImpactRatio,
    OddsGap,
    OpportunityGap,
    ParityGap,
)

rng, N = np.random.default_rng(0), 2000
S = pd.DataFrame({"sex": rng.choice(["f", "m"], N), "race": rng.choice(list("abc"), N)})
X = rng.standard_normal((N, 2)) + np.column_stack([0.3 * (S["sex"] == "m"), np.zeros(N)])
number = X.sum(1) + rng.standard_normal(N)
y = np.where(number > 0, "yes", "no")
MODEL = LogisticRegression().fit(X, y)
UNCOVERED = "The fitted limit does not cover this cut-off"


def run(model=MODEL, target=None, attributes=S["sex"], rows=slice(None), **options):
    target = None if target is None else target[rows]
    options = {"sensitive_features": attributes[rows], "n_resamples": 100, **options}
    return audit(model, X[rows], target, **options)


def assert_counts(impact, chosen, by=S["sex"]):
    expected = pd.Series(chosen).groupby(by).agg(["size", "sum", "mean"])
    np.testing.assert_allclose(impact[["rows", "selected", "rate"]], expected)
    np.testing.assert_allclose(impact["ratio"], expected["mean"] / expected["mean"].max())


def test_the_impact_table_needs_no_y_and_has_the_intersections():
    report, chosen = run(attributes=S), MODEL.predict(X) == "yes"
    tables = dict(list(report.impact.groupby("attribute")))
    assert_counts(tables["sex"], chosen)
    assert_counts(tables["sex × race"], chosen, [S["sex"], S["race"]])
    ratios = report.to_frame().query("metric == 'impact ratio'")
    np.testing.assert_array_equal(ratios["low"], report.impact["ratio_low"])
    assert report.verdicts.empty

    # Katz's interval for a ratio of two shares.
    women, men = (row for _, row in tables["sex"].iterrows())
    error = np.sqrt(sum(1 / row["selected"] - 1 / row["rows"] for row in (women, men)))
    katz = women["ratio"] * np.exp([-1.96 * error, 1.96 * error])
    np.testing.assert_allclose([women["ratio_low"], women["ratio_high"]], katz, atol=0.01)


def test_each_kind_of_cut_off_selects_the_right_rows():
    p, svm, line = MODEL.predict_proba(X), LinearSVC().fit(X, y), LinearRegression().fit(X, number)
    for model, options, chosen in [
        (MODEL, {"threshold": 0.8}, p[:, 1] >= 0.8),
        (MODEL, {"threshold": 0.8, "pos_label": "no"}, p[:, 0] >= 0.8),
        (MODEL, {"pos_label": "no"}, p[:, 0] > 0.5),
        (MODEL, {"selection_rate": 0.1}, p[:, 1] > np.quantile(p[:, 1], 0.9)),
        (svm, {"threshold": -0.5, "pos_label": "no"}, svm.decision_function(X) <= 0.5),
        (line, {"threshold": 1}, line.predict(X) >= 1),
    ]:
        report = run(model, limits=ImpactRatio(0.8), **options)
        assert_counts(report.impact, chosen)
        assert report.verdicts["achieved"].item() == pytest.approx(report.impact["ratio"].min())


def test_one_of_three_classes_is_selected():
    grade = np.digitize(number, [-1, 1])
    model = LogisticRegression().fit(X, grade)
    assert run(model).impact["output"].tolist() == list("001122")
    assert_counts(
        run(model, threshold=0.3, pos_label=2).impact, model.predict_proba(X)[:, 2] >= 0.3
    )
    with pytest.raises(ValueError, match="Set pos_label"):
        run(model, threshold=0.3)


def test_ties_are_selected_together_and_the_report_says_so():
    coarse = X.round()[:, :1]
    model = LogisticRegression().fit(coarse, y)
    report = audit(model, coarse, sensitive_features=S["sex"], selection_rate=0.25, n_resamples=100)
    assert_counts(report.impact, coarse[:, 0] >= 1)
    assert "selection_rate asks for 25.0%" in repr(report)


def test_verdicts_measure_what_the_metrics_do():
    weights = np.arange(N) % 3
    given = {"sensitive_features": S["sex"], "sample_weight": weights}
    decided, scores = MODEL.predict(X), MODEL.predict_proba(X)[:, 1]
    expected = {
        ImpactRatio(0.8): metrics.impact_ratio(y, decided, **given),
        ParityGap(0.1): metrics.demographic_parity_gap(y, decided, **given),
        OpportunityGap(0.1): metrics.equal_opportunity_gap(y, decided, **given),
        OddsGap(0.1): metrics.equalized_odds_gap(y, decided, agg="worst_case", **given),
        Correlation(0.1): metrics.max_abs_correlation(y, scores, **given),
        DistributionGap(0.1): metrics.distribution_gap(y, scores, **given),
    }
    verdicts = run(target=y, limits=list(expected), sample_weight=weights).verdicts
    assert verdicts["limit"].tolist() == list(map(repr, expected))
    np.testing.assert_allclose(verdicts["achieved"], list(expected.values()))
    assert verdicts["confidence"].tolist() == [0.9] * 4 + [0.95] * 2


def test_a_verdict_needs_the_whole_range_on_one_side():
    ratio = metrics.impact_ratio(None, MODEL.predict(X), sensitive_features=S["sex"])
    gap = metrics.demographic_parity_gap(None, MODEL.predict(X), sensitive_features=S["sex"])
    limits = [ImpactRatio(ratio + step) for step in (-0.1, -0.01, 0.01, 0.1)]
    limits += [ParityGap(gap + step) for step in (0.06, 0.01, -0.01, -0.06)]
    expected = ["met", "too few rows to tell", "too few rows to tell", "not met"]
    assert run(limits=limits).verdicts["verdict"].tolist() == 2 * expected
    for fewer in ({"rows": slice(40)}, {"groups": np.arange(N) // 100}):
        assert set(run(limits=limits, **fewer).verdicts["verdict"]) == {"too few rows to tell"}


def test_what_cannot_be_measured_is_never_met():
    nobody = run(limits=ImpactRatio(0.8), threshold=1)
    assert nobody.impact["ratio"].isna().all()
    assert "nan" not in nobody.to_html()
    lacking = S["race"].mask((S["race"] == "c") & (y == "yes"), "a")
    absent = run(target=y, attributes=lacking, limits=OpportunityGap(0.9))
    for report, note in [(nobody, "none of the rows is selected"), (absent, "no rows of class")]:
        assert report.verdicts["verdict"].item() == "too few rows to tell"
        assert note in report.verdicts["note"].item()


def test_a_rule_within_its_ratio_is_not_headlined_as_a_failure():
    report = run(target=y, limits=ImpactRatio(0.7))
    assert report.flagged
    assert report.findings[0] == "Every limit is met."
    page = report.to_html()
    landmarks = ["Every limit is met", "<h2>Verdicts", "<h2>Impact", "<svg", "exact independence"]
    assert sorted(landmarks, key=page.index) == landmarks


def test_unknown_attributes_are_counted_apart_for_that_attribute_alone():
    unknown = X[:, 1] > 1
    gappy = S.assign(sex=S["sex"].mask(unknown), age=pd.Series(X[:, 0].round(2)).mask(unknown))
    limits = [ImpactRatio(0.8, attributes=["sex", "race"]), Correlation(0.1)]
    with pytest.warns(FairnessWarning, match="differ plainly"):
        report = run(target=y, attributes=gappy, limits=limits)
    dropped = run(target=y, attributes=gappy, limits=limits, rows=~unknown)

    assert dropped.verdicts["verdict"][0] == "met" != report.verdicts["verdict"][0]
    *known, apart = (row for _, row in report.impact.query("attribute == 'sex'").iterrows())
    assert (apart["group"], apart["rows"], apart["known"]) == ("(unknown)", unknown.sum(), False)
    assert apart["rate"] == pytest.approx(np.mean(MODEL.predict(X[unknown]) == "yes"))
    assert np.isnan(apart["ratio"])
    assert apart["rate"] > max(row["rate"] for row in known)
    assert report.impact.query("attribute == 'race'")["rows"].sum() == N

    rows = "attribute in ['sex', 'age'] and section not in ['unknown', 'recovery']"
    np.testing.assert_allclose(*(r.to_frame().query(rows)["estimate"] for r in (report, dropped)))
    pd.testing.assert_frame_equal(
        *(
            r.verdicts.query("attribute != 'race'").drop(columns=["note", "verdict"])
            for r in (report, dropped)
        )
    )


@pytest.fixture(scope="module")
def fair():
    limit = OpportunityGap(0.2)
    parts = {"attribute_estimator": LogisticRegression(), "selection_rate": 0.3, "pos_label": "no"}
    model = FairClassifier(LogisticRegression(), limits=limit, random_state=0, **parts)
    return model.fit(X, y, sensitive_features=S["sex"])


def test_our_model_brings_its_limits_and_its_favourable_class(fair):
    report = run(fair, y)
    assert report.verdicts["limit"].tolist() == ["OpportunityGap(0.2)"]
    assert_counts(report.impact, fair.predict(X) == "no")
    assert UNCOVERED not in repr(report)
    assert UNCOVERED not in repr(run(fair, y, selection_rate=0.3, rows=slice(500)))
    assert UNCOVERED in repr(run(fair, y, selection_rate=0.1))
    assert UNCOVERED in run(fair, y, threshold=0.9).to_html()
    assert UNCOVERED not in repr(run(threshold=0.9, limits=ImpactRatio(0.8)))


def test_a_limit_that_needs_y_is_refused_by_name(fair):
    with pytest.raises(ValueError, match=r"OpportunityGap\(0.2\) .* no y .* model's own"):
        run(fair)
    assert "Without y, these rows cannot test separation" in repr(run(fair, limits=[]))


def test_a_wrapped_model_is_judged_by_the_inner_one(fair):
    frozen = FrozenEstimator(fair)
    for model, decides_anew in [
        (frozen, False),
        (CalibratedClassifierCV(frozen).fit(X, y), True),
        (FixedThresholdClassifier(frozen, threshold=0.7).fit(X, y), True),
    ]:
        report = run(model, y)
        assert (report.criterion, len(report.verdicts)) == ("separation", 1)
        assert (UNCOVERED in repr(report)) == decides_anew


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (MODEL, {"threshold": 80}, "from 0 to 1"),
        (MODEL, {"pos_label": 1}, "pos_label=1 is not one of the classes"),
        (OutputCodeClassifier(LinearSVC(), random_state=0).fit(X, y), {"threshold": 0}, "no score"),
    ],
)
def test_a_bad_cut_off_is_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        run(model, **options)


def test_the_page_says_what_each_limit_asks():
    page = run(target=y, limits=[ImpactRatio(0.8), Correlation(0.1, within_target=True)]).to_html()
    assert "selection rate be at least 0.8 times the highest." in page
    assert "correlate with the attribute by at most 0.1, at a fixed y." in page
