"""Another model beside the audited one, at the same selection rate."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import ttest_rel
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from fairproj import FairClassifier
from fairproj.audit import audit
from fairproj.limits import ImpactRatio

rng, N = np.random.default_rng(0), 300
sex = pd.Series(rng.choice(["f", "m"], N), name="sex")
X = pd.DataFrame(rng.standard_normal((N, 2)) + np.outer(sex == "m", [0, 1]), columns=["a", "b"])
merit = X["a"] + X["b"] + rng.standard_normal(N)
y = (merit > 0.5) * 1
OLD = LogisticRegression().fit(X, y)
old, new = OLD.predict_proba(X)[:, 1], X["a"].to_numpy()
COMMON = {"sensitive_features": sex, "n_resamples": 100}


def compare(baseline, truth=y, predictions=new, rows=X, **options):
    options = {**COMMON, "selection_rate": 0.3, **options}
    return audit(None, rows, truth, predictions=predictions, baseline=baseline, **options)


def top(scores, count=90):
    return pd.Series(scores >= np.sort(scores)[-count])


def figures(report, metric):
    return report.comparison[report.comparison["metric"] == metric]


@pytest.fixture(scope="module")
def report():
    return compare(OLD, limits=ImpactRatio(0.8))


def test_the_baseline_selects_as_many_and_the_swaps_are_counted(report):
    ours, theirs, rates = top(new), top(old), figures(report, "selection rate")
    assert rates["swapped_in"].tolist() == (ours & ~theirs).groupby(sex).sum().tolist()
    assert rates["swapped_out"].tolist() == (~ours & theirs).groupby(sex).sum().tolist()
    np.testing.assert_allclose(rates["baseline"], shares := theirs.groupby(sex).mean())
    np.testing.assert_allclose(figures(report, "impact ratio")["baseline"], shares / shares.max())
    assert f"{(ours & ~theirs).sum()} that it passes over are swapped in" in repr(report)
    assert "not at the same" not in repr(report)


def test_a_change_in_quality_has_a_paired_interval(report):
    [accuracy], [auc] = (figures(report, name).itertuples() for name in ("accuracy", "AUC"))
    assert accuracy.baseline == pytest.approx(accuracy_score(y, top(old)))
    assert auc.change == pytest.approx(roc_auc_score(y, new) - roc_auc_score(y, old))
    ends = ttest_rel((top(new) == y) * 1, (top(old) == y) * 1).confidence_interval()
    assert (accuracy.change_low, accuracy.change_high) == pytest.approx(ends, abs=1e-3)


def test_a_baseline_changes_none_of_the_audited_figures(report):
    alone, table = compare(None, limits=ImpactRatio(0.8)), report.to_frame()
    assert_frame_equal(table[table["section"] != "baseline"], alone.to_frame())
    assert_frame_equal(report.impact, alone.impact)
    assert figures(report, "impact ratio")["model_low"].min() == report.verdicts["lower"].item()
    assert alone.comparison.empty
    assert "aseline" not in alone.to_html()
    assert pickle.loads(pickle.dumps(report)).to_html() == report.to_html()


def test_a_baselines_log_stands_for_it(report):
    logged = compare(old, rows=None, limits=ImpactRatio(0.8))
    assert_frame_equal(logged.comparison, report.comparison)
    assert "<th>Baseline</th><td>Logged scores</td>" in logged.to_html()


@pytest.mark.parametrize("as_fitted", [pd.DataFrame, np.asarray])
def test_a_baseline_need_not_know_the_sensitive_columns(report, as_fitted):
    blind = LogisticRegression().fit(as_fitted(X), y)
    by_name = {"sensitive_features": None, "sensitive_columns": "sex", "limits": ImpactRatio(0.8)}
    assert_frame_equal(
        compare(blind, rows=X.assign(sex=sex), **by_name).comparison, report.comparison
    )


@pytest.mark.parametrize("baseline", [OLD, old])
def test_the_rate_is_matched_by_weight(baseline):
    weights = np.where(sex == "f", 3, np.arange(N) % 2)
    rates = figures(compare(baseline, sample_weight=weights), "selection rate")
    masses = pd.Series(weights).groupby(sex).sum() / weights.sum()
    assert rates["baseline"].to_numpy() @ masses == pytest.approx(0.3, abs=3 / weights.sum())
    assert rates["rows"].sum() == np.count_nonzero(weights)


@pytest.mark.parametrize(
    ("baseline", "why"),
    [(old > 0.5, "has no scores"), (np.where(old > 0.5, 0.8, 0.2), "gives many rows the same")],
)
def test_a_baseline_that_cannot_reach_the_rate_says_so(baseline, why):
    report = compare(baseline)
    [caution] = [line for line in report.findings if "not at the same selection rate" in line]
    assert why in caution
    assert f"selects {np.mean(old > 0.5):.1%} of the rows, not 30.0%" in caution
    assert len(figures(report, "AUC")) == (baseline.dtype != bool)


def test_a_fair_baseline_whose_cut_off_is_moved_is_said_to_lose_its_limit():
    linear = {"estimator": LogisticRegression(), "attribute_estimator": LinearRegression()}
    fair = FairClassifier(**linear, limits=ImpactRatio(0.5, confidence=None), random_state=0)
    fair.fit(X, y, sensitive_features=sex)
    assert "The baseline's cut-off was moved" in repr(compare(fair))


def test_scores_with_no_cut_off_are_compared_only_where_their_scale_does_not_matter():
    comparison = compare(600 + 100 * new, selection_rate=None).comparison
    assert comparison["metric"].tolist() == ["AUC", "correlation"]
    np.testing.assert_allclose(comparison["change"], 0, atol=1e-12)


@pytest.mark.parametrize("everybody", [False, True])
def test_a_rate_of_none_or_all_is_matched(everybody):
    report = compare(old, predictions=np.full(N, everybody), selection_rate=None)
    assert figures(report, "selection rate")["baseline"].tolist() == [everybody] * 2
    assert "0 that it passes over" in report.to_html()


@pytest.mark.parametrize("options", [{}, {"pos_label": 1}])
def test_a_model_of_three_classes_swaps_nobody_with_itself(options):
    model = LogisticRegression().fit(X, grades := np.digitize(merit, [-0.5, 1.5]))
    report = audit(model, X, grades, baseline=model, **COMMON, **options)
    assert (report.comparison["change"] == 0).all()
    assert figures(report, "selection rate")["swapped_in"].tolist() == [0] * (2 if options else 6)
    assert ("not at the same selection rate" in report.to_html()) == (not options)


def test_regressors_with_no_cut_off_are_compared_by_quality_and_correlation():
    plain = LinearRegression().fit(X, merit)
    report = compare(plain, merit, selection_rate=None)
    predicted = plain.predict(X)
    assert figures(report, "R²")["baseline"].item() == pytest.approx(r2_score(merit, predicted))
    means = figures(report, "mean prediction")["baseline"]
    np.testing.assert_allclose(means, pd.Series(predicted).groupby(sex).mean())
    assert f"against the baseline's {np.corrcoef(predicted, sex == 'm')[0, 1]:.3f}" in repr(report)
    assert "Swapped" not in report.to_html()


@pytest.mark.parametrize(
    ("baseline", "options"),
    [
        (LinearRegression().fit(X, OLD.decision_function(X)), {}),
        (top(old), {"truth": merit}),
        (OLD, {"truth": merit}),
        (LogisticRegression().fit(X, 1 - y), {"truth": None, "pos_label": 0}),
    ],
)
def test_models_of_different_kinds_are_compared_by_whom_they_select(report, baseline, options):
    other = compare(baseline, **options)
    ours, theirs = (figures(r, "selection rate").reset_index(drop=True) for r in (report, other))
    assert_frame_equal(ours, theirs)
    assert (figures(other, "correlation")["baseline"] > 0).all()


def test_rows_with_no_attribute_are_swapped_too_and_names_stay_text():
    names = sex.replace({"f": "<b>f</b>", "m": "(unknown)"}).mask(np.arange(N) % 10 == 0)
    report = compare(OLD, sensitive_features=names.rename("<i>"))
    assert figures(report, "selection rate")["swapped_in"].sum() == (top(new) & ~top(old)).sum()
    section = report.to_html().split("<h2>Beside the baseline</h2>")[1]
    assert "&lt;b&gt;f&lt;/b&gt;" in section.split("<h2>")[0]
    assert "<b>" not in section
    assert "<i>" not in section


@pytest.mark.parametrize(
    ("baseline", "options", "message"),
    [
        (OLD, {"rows": None}, "needs X"),
        (OLD, {"rows": X[["a"]]}, "baseline cannot be read"),
        (LogisticRegression(), {}, "baseline cannot be read.*not fitted"),
        (LogisticRegression().fit(X, y + 1), {}, "baseline cannot be read"),
        (old[1:], {}, "baseline has 299"),
        (pd.Series(old)[::-1], {}, "and baseline disagree"),
        (np.r_[np.nan, old[1:]], {}, "baseline is missing"),
        (np.where(y, "yes", "no"), {}, "baseline holds the decisions"),
        (np.full((N, 4), 0.25), {"truth": None}, "its scores for the favourable class"),
    ],
)
def test_a_bad_baseline_is_named(baseline, options, message):
    with pytest.raises(ValueError, match=message):
        compare(baseline, **options)
