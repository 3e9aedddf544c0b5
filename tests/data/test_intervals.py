"""The intervals against statsmodels and scipy, and against the truth."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from fairproj._data.intervals import Levels, Noise, correlation_influence, ratio_influence
from fairproj._data.moments import standardise

Z = stats.norm.ppf(0.975)


def plain_shares(hits, counts):
    chosen = np.concatenate([np.arange(n) < k for k, n in zip(hits, counts, strict=True)])
    codes = np.repeat(np.arange(len(counts)), counts)
    return Levels(codes, np.ones(len(codes)), None).shares(chosen[:, None])


@pytest.mark.parametrize("grouped", [False, True])
def test_a_weighted_mean_has_the_sandwich_error(grouped):
    rng = np.random.default_rng(0)
    groups = rng.integers(60, size=500)
    x = rng.standard_normal(60)[groups] + rng.standard_normal(500)
    weights = np.exp(x / 2)
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    theirs = sm.WLS(x, np.ones(500), weights).fit(**robust if grouped else {"cov_type": "HC1"})
    mean, influence = ratio_influence(x[:, None], np.ones((500, 1)), weights)
    np.testing.assert_allclose(mean, theirs.params)
    np.testing.assert_allclose(Noise.of(influence, groups if grouped else None).errors, theirs.bse)


def test_a_correlation_has_the_bootstraps_error_where_spreads_differ():
    rng = np.random.default_rng(0)
    member = rng.random(4000) < 0.05
    x = rng.standard_normal(4000) * np.where(member, 5, 1)
    theirs = stats.bootstrap(
        (x, member * 1.0),
        lambda a, b: np.corrcoef(a, b)[0, 1],
        paired=True,
        n_resamples=1000,
        method="percentile",
        random_state=0,
    )
    columns = standardise(np.column_stack([x, member]))
    _, influence = correlation_influence(columns[:, 0], columns[:, 1:], np.ones(4000))
    [error] = Noise.of(influence, None).errors
    assert error == pytest.approx(theirs.standard_error, rel=0.07)
    assert error > 2.5 / np.sqrt(4000)


@pytest.mark.parametrize(("hits", "count"), [(2, 2), (0, 30), (3, 40), (50, 100), (950, 1000)])
def test_a_plain_share_has_jeffreyss_interval(hits, count):
    shares = plain_shares([hits], [count])
    down, up = (reach.item() for reach in shares.reaches(Z))
    low, high = proportion_confint(hits, count, method="jeffreys")
    assert hits / count - down == pytest.approx(low * (hits > 0), abs=1e-6)
    assert hits / count + up == pytest.approx(high if hits < count else 1, abs=1e-6)


@pytest.mark.parametrize("counts", [(60, 100, 75, 100), (12, 300, 40, 500), (280, 300, 190, 200)])
def test_two_plain_shares_have_the_usual_intervals(counts):
    shares = plain_shares(counts[::2], counts[1::2])
    gap = confint_proportions_2indep(*counts, method="newcomb")
    ratio = confint_proportions_2indep(*counts, method="score", compare="ratio")
    np.testing.assert_allclose([end[0, 0] for end in shares.gaps(Z)], gap, atol=0.003)
    np.testing.assert_allclose([end[1, 0] for end in shares.ratios(Z)], ratio, rtol=0.04)


@pytest.mark.parametrize("person_has_both", [False, True])
def test_a_gap_has_the_cluster_robust_error(person_has_both):
    rng = np.random.default_rng(0)
    person = np.arange(6000) // 4
    codes = rng.integers(2, size=6000)[slice(None) if person_has_both else person]
    chosen = rng.standard_normal(1500)[person] + 0.4 * rng.standard_normal(6000) > 0.5
    weights = np.where(chosen, 3.0, 1)
    model = sm.WLS(chosen * 1.0, sm.add_constant(codes), weights)
    theirs = model.fit(cov_type="cluster", cov_kwds={"groups": person}).conf_int()[1]
    ends = Levels(codes, weights, person).shares(chosen[:, None]).gaps(Z)
    np.testing.assert_allclose([end[1, 0] for end in ends], theirs, atol=0.003)


def test_a_ratio_is_covered_where_the_selected_are_sampled_one_in_ten():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        codes = rng.integers(2, size=6000)
        chosen = rng.random(6000) < np.array([0.5, 0.395])[codes]
        rows = ~chosen | (rng.random(6000) < 0.1)
        levels = Levels(codes[rows], np.where(chosen[rows], 10.0, 1), None)
        low, high = (end[0, 0] for end in levels.shares(chosen[rows, None]).ratios(Z))
        covered += low <= 0.79 <= high
    assert 276 <= covered <= 296
