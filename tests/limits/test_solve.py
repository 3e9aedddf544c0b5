"""The solve keeps its limits on the rows that it is given, whatever they are."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import null_space

from fairproj import FDVAEClassifier
from fairproj._data.labels import read_labels
from fairproj._data.moments import inverse_spread, standardise
from fairproj._limits.advice import report
from fairproj._limits.estimates import Estimates
from fairproj._limits.rule import Selection, read_out, tilt
from fairproj._limits.solve import solve
from fairproj.exceptions import FairnessWarning
from fairproj.limits import Correlation
from tests.samples import confounded, quick_fit

problems = given(
    seed=st.integers(0, 10_000),
    n_attributes=st.integers(1, 3),
    limit=st.sampled_from([0.0, 0.01, 0.1]),
)
quickly = settings(max_examples=15, deadline=None, derandomize=True)


def draw(seed, n_attributes, n_classes=0, n=400):
    rng = np.random.default_rng(seed)
    s = rng.standard_normal((n, n_attributes))
    s[:, 0] = s[:, 0] > 0.5
    x = rng.standard_normal((n, 8)) + standardise(s) @ rng.standard_normal((n_attributes, 8))
    y = x @ rng.standard_normal((8, 1)) + rng.standard_normal((n, 1))
    if n_classes:
        cuts = np.quantile(y, np.arange(1, n_classes) / n_classes)
        y = np.eye(n_classes)[np.digitize(y[:, 0], cuts)]
    return x, y, s


def estimates_of(x, y, s):
    classes = y.shape[1] > 1
    y = y.argmax(1) if classes else y[:, 0]
    labels = read_labels(x, y, s, None, None, classes=classes, gaps="keep")[1]
    return Estimates(x, inverse_spread(x), labels)


def solution(x, y, s, limit, within_target=False):
    return solve(
        estimates_of(x, y, s), [Correlation(limit, within_target=within_target)], Selection()
    )


def solved(x, y, *problem, **options):
    outputs = read_out(solution(x, y, *problem, **options).rule, x)
    return outputs if y.shape[1] > 1 else outputs * y.std() + y.mean()


def largest_r(a, b):
    return np.abs(standardise(a).T @ standardise(b)).max() / len(a)


@quickly
@problems
def test_regression(seed, n_attributes, limit):
    x, y, s = draw(seed, n_attributes)
    p = solved(x, y, s, limit)
    assert largest_r(p, s) <= limit + 1e-6
    assert largest_r(p, y) > 0.1


def test_a_zero_limit_is_least_squares_in_the_null_space():
    x, y, s = draw(0, 2, n=5000)
    x = x - x.mean(0)
    allowed = x @ null_space(s.T @ x)
    expected = allowed @ np.linalg.lstsq(allowed, y, rcond=None)[0] + y.mean()
    repeated = np.hstack([s, 3 * s[:, :1], np.ones((len(s), 1))])
    np.testing.assert_allclose(solved(x, y, repeated, 0.0), expected, atol=0.01 * y.std())


@pytest.mark.parametrize("n_classes", [2, 3])
@quickly
@problems
def test_probabilities(n_classes, seed, n_attributes, limit):
    x, y, s = draw(seed, n_attributes, n_classes)
    p = solved(x, y, s, limit)
    np.testing.assert_allclose(p.sum(1), 1)
    assert largest_r(p, s) <= limit + 2e-6
    assert largest_r(p[:, -1:], y[:, -1:]) > 0.1


@quickly
@problems
def test_decisions(seed, n_attributes, limit):
    x, y, s = draw(seed, n_attributes, 2)
    decision = solved(x, y, s, limit, within_target=True).argmax(1)
    for rows in y.T > 0:
        own, z = decision[rows], standardise(s[rows])
        allowed = (limit + 3 / np.sqrt(len(own))) * own.std() * len(own)
        assert (np.abs(own @ z) <= np.maximum(allowed, np.abs(z).max(0))).all()
    assert np.mean(decision == y.argmax(1)) > 0.6


@pytest.mark.parametrize("seed", range(4))
def test_decisions_hit_a_limit_that_is_within_reach(seed):
    x, y, s = draw(seed, 1, 2, n=4000)
    decision = solved(x, y, s, 0.01, within_target=True).argmax(1)[:, None]
    assert max(largest_r(decision[rows] * 1.0, s[rows]) for rows in y.T > 0) < 0.0101


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_decisions_do_not_chase_an_attribute_that_is_noise(seed):
    rng = np.random.default_rng(seed)
    y, s = np.eye(3)[rng.integers(3, size=1000)], np.eye(4)[rng.integers(4, size=1000)]
    x = np.hstack([2.5 * y, np.zeros((1000, 3))]) + rng.standard_normal((1000, 6))
    assert np.mean(solved(x, y, s, 0.01, within_target=True).argmax(1) == y.argmax(1)) > 0.88


def test_a_chance_correlation_is_left_only_if_it_is_ruinous_to_remove():
    rng = np.random.default_rng(0)
    y, other, noise = standardise(rng.standard_normal((400, 3))).T[:, :, None]
    s = noise - y * np.mean(y * noise) + 0.1 * y
    assert largest_r(solved(np.hstack([y, other]), y, s, 0.01), y) > 0.99
    with pytest.warns(
        FairnessWarning, match="not met for 's0': X shows next to nothing of this attribute"
    ):
        [row] = report(solution(np.hstack([y, other]), y, s, 0.01))
    assert (row["met"], round(row["achieved"], 1)) == (False, 0.1)
    assert largest_r(solved(np.hstack([y, s]), y, s, 0.01), s) < 0.0101


@pytest.mark.parametrize("n_classes", [0, 2])
def test_cross_fitted_values_hold_nothing_of_their_own_rows(n_classes):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((600, 100)), rng.standard_normal((600, 1))
    y = np.eye(2)[(y[:, 0] > 0) * 1] if n_classes else y
    eta = estimates_of(x, y, None).eta
    assert largest_r(eta.values(True), y) < 0.12 < 0.3 < largest_r(eta.values(False), y)


def test_tilt_is_the_closed_form_for_two_classes():
    rng = np.random.default_rng(0)
    eta, a = rng.random(100), rng.normal(0, 2, 100)
    p = tilt(np.column_stack([1 - eta, eta]), np.column_stack([0 * a, a]))
    np.testing.assert_allclose(p[:, 1], 2 * eta / (1 + a + np.sqrt((1 + a) ** 2 - 4 * a * eta)))


def test_a_faint_attribute_is_held_where_other_limits_would_let_its_bias_in():
    # Cancelling the first attribute takes a column that also shows a little of the second.
    rng = np.random.default_rng(0)
    cause, first, second, noise = rng.standard_normal((4, 6000, 1))
    proxy = first + 0.3 * second + 0.3 * noise
    x, y = np.hstack([cause + first, proxy, noise + rng.normal(0, 1, (6000, 1))]), cause + first
    s = np.hstack([first, second])
    assert largest_r(y, second) < 0.03 < 0.15 < largest_r(solved(x, y, first, 0.01), second)
    assert largest_r(solved(x, y, s, 0.01), s) < 0.0101


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
@pytest.mark.parametrize("n", [100, 200, 400, 1600])
def test_a_correlation_of_decisions_is_met_only_within_its_bound(n):
    for seed in range(5):
        for row in report(solution(*draw(seed, 2, 2, n), 0.01, within_target=True)):
            is_measured = "nothing to compare" not in row["note"]
            assert row["met"] == (is_measured and row["achieved"] <= 0.01001)


def test_too_few_rows_to_steer_the_decisions_are_named_as_the_cause():
    with pytest.warns(FairnessWarning, match=r"60 rows of class \d are so few that one decision"):
        model = quick_fit(FDVAEClassifier, *confounded(120), max_epochs=3)
    assert not model.limits_["met"].all()
