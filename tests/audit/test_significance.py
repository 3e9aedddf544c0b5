"""Each kind of p-value against scipy's, far into the tail, and what `groups` does to them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin

from fairproj.audit import audit
from fairproj.audit._inference import Inference
from fairproj.audit._recovery import score_guess
from fairproj.audit._significance import correlation_test
from fairproj.exceptions import FairnessWarning
from tests.audit.test_audit import FirstColumn, figures

FEW = {"n_resamples": 100}


class Positive(ClassifierMixin, BaseEstimator):
    classes_ = np.array([0, 1])

    def predict(self, X):
        return (X[:, 0] > 0) * 1


def people(leak, n=1500):
    rng = np.random.default_rng(0)
    S = pd.DataFrame({"age": rng.normal(size=n), "site": rng.choice(list("abcd"), n)})
    y = rng.normal(size=n)
    X = y + rng.normal(size=n) + leak * (S["age"] + 2 * (S["site"] == "b")).to_numpy()
    return np.column_stack([X, rng.normal(size=n)]), y, S


def p_of(report, metric, **labels):
    return figures(report, metric, **labels)["p_value"].item()


def close(p):
    return pytest.approx(p, rel=1e-6, abs=0)


def residual(values, y):
    return values - np.polyval(np.polyfit(y, values, 1), y)


@pytest.mark.parametrize("leak", [0, 0.25, 0.8])
def test_correlations_have_students_and_fishers_tails(leak):
    X, y, S = people(leak)
    report, x = audit(FirstColumn(), X, y, sensitive_features=S, **FEW), X[:, 0]
    assert p_of(report, "correlation", attribute="age") == close(stats.pearsonr(x, S["age"]).pvalue)
    assert p_of(report, "correlation", group="b") == close(
        stats.pearsonr(x, 1.0 * (S["site"] == "b")).pvalue
    )
    r, freedom = np.corrcoef(residual(x, y), residual(S["age"], y))[0, 1], len(y) - 3
    t = abs(r) * np.sqrt(freedom / (1 - r**2))
    assert p_of(report, "correlation given y", attribute="age") == close(2 * stats.t.sf(t, freedom))

    whole = figures(report, "multiple correlation").iloc[0]
    assert whole["p_value"] == close(stats.f_oneway(*(x[S["site"] == s] for s in "abcd")).pvalue)
    means = pd.Series(x).groupby(S["site"]).transform("mean")
    assert whole["estimate"] == pytest.approx(means.std() / x.std(ddof=1))
    f = stats.f.ppf(0.95, 3, len(y) - 4)
    assert whole["chance"] ** 2 == pytest.approx(3 * f / (3 * f + len(y) - 4))

    sites = pd.get_dummies(S["site"]).to_numpy(float)
    left = np.linalg.lstsq(np.column_stack([y, sites]), x)[1].item()
    f = (np.sum(residual(x, y) ** 2) - left) / 3 / (left / (len(y) - 5))
    assert p_of(report, "multiple correlation given y") == close(stats.f.sf(f, 3, len(y) - 5))


@pytest.mark.parametrize("leak", [0, 0.4, 1])
def test_gaps_have_the_chi_squared_tail(leak):
    X, y, S = people(leak)
    report = audit(Positive(), X, (y > 0) * 1, sensitive_features=S["site"], **FEW)

    def pearson(rows):
        counts = pd.crosstab(S["site"][rows], X[rows, 0] > 0)
        return stats.chi2_contingency(counts, correction=False)

    assert p_of(report, "demographic parity gap") == close(pearson(np.isfinite(y)).pvalue)
    assert p_of(report, "equal opportunity gap") == close(pearson(y > 0).pvalue)
    both = pearson(y > 0).statistic + pearson(y <= 0).statistic
    assert p_of(report, "equalized odds gap") == close(stats.chi2.sf(both, 6))


@pytest.mark.parametrize("hits", [2, 5, 8])
def test_a_small_group_that_is_rarely_selected_is_near_fishers_exact_test(hits):
    rare = np.arange(1000) < 10
    chosen = (np.arange(1000) < hits) | (np.arange(1000) >= 970)
    report = audit(Positive(), chosen[:, None] * 1.0, sensitive_features=rare)
    counts = pd.crosstab(rare, chosen)
    exact = stats.fisher_exact(counts).pvalue
    assert stats.chi2_contingency(counts, correction=False).pvalue < exact / 10
    for metric in ("demographic parity gap", "correlation"):
        assert exact / 10 < p_of(report, metric) < exact**0.6


def test_a_rare_level_and_a_long_tail_give_no_false_alarms():
    rng, n = np.random.default_rng(0), 500
    level = stats.zscore(np.arange(n) < 4)[:, None]
    outputs = stats.zscore(rng.lognormal(0, 1, (600, n)), axis=1)
    plain = np.ones(n), None, np.zeros(n, dtype=int)
    ours = [correlation_test(o, level, *plain, confidence=0.95).p_value for o in outputs]
    assert np.sum(np.less(ours, 1e-3)) <= 2
    assert np.sum(stats.pearsonr(outputs, level.T, axis=1).pvalue < 1e-3) > 4


@pytest.mark.parametrize("strength", [0.1, 0.5])
def test_recovery_has_the_tail_of_a_one_sided_correlation(strength):
    rng, n = np.random.default_rng(0), 1500
    truth, inference = rng.normal(size=(n, 1)), Inference(100, 0.95, rng)
    guess = strength**2 * truth + strength * rng.normal(size=(n, 1))
    number = score_guess(guess, truth, np.ones(n), None, inference, True)["p_value"]
    assert number == close(stats.pearsonr(guess[:, 0], truth[:, 0], alternative="greater").pvalue)
    level = score_guess(guess, 1.0 * (truth > 0), np.ones(n), None, inference, False)["p_value"]
    assert level == close(stats.spearmanr(guess, 1.0 * (truth > 0), alternative="greater").pvalue)


@pytest.mark.parametrize("model", [FirstColumn(), Positive()])
def test_copies_of_a_group_add_no_evidence(model):
    X, y, S = people(0.3, 300)
    y = (y > 0) * 1 if isinstance(model, Positive) else y
    S["age"] = S["age"] > 0
    person = np.arange(len(y)).repeat(5)
    once = audit(model, X, y, sensitive_features=S, **FEW).to_frame()
    copies = {"X": X[person], "y": y[person], "sensitive_features": S.iloc[person], **FEW}
    grouped = audit(model, **copies, groups=person).to_frame()
    with pytest.warns(FairnessWarning, match="no groups were given"):
        naive = audit(model, **copies).to_frame()

    tested = once["p_value"].notna() & (once["section"] != "recovery")
    np.testing.assert_allclose(grouped["p_value"][tested], once["p_value"][tested], rtol=0.02)
    for section, rows in once.groupby("section").groups.items():
        one, ours, control = ((t["high"] - t["low"])[rows].mean() for t in (once, grouped, naive))
        assert ours == pytest.approx(one, rel=0.3), section
        assert control < 0.7 * one, section


def test_the_probe_cannot_recognise_a_person_by_another_visit():
    rng, person = np.random.default_rng(0), np.arange(60).repeat(40)
    X, sex = rng.normal(size=(60, 1))[person], rng.integers(2, size=60)[person]
    grouped = audit(FirstColumn(), X, sensitive_features=sex, groups=person, **FEW)
    naive = audit(FirstColumn(), X, sensitive_features=sex, groups=np.arange(len(X)), **FEW)
    assert figures(grouped, "AUC")["estimate"].item() < 0.7
    assert figures(naive, "AUC")["estimate"].item() > 0.8
    assert (grouped.flagged, naive.flagged) == (False, True)
