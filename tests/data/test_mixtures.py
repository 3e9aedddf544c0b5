"""Rates of groups that are known by probabilities, against those of the true groups."""

import numpy as np
import pandas as pd
import pytest

from fairproj._data.intervals import Levels
from fairproj._data.mixtures import Mixture, read_probabilities
from fairproj.limits import ImpactRatio
from tests.guesses import people, rates

Z = 1.645  # leaves 5% on one side


def test_the_estimate_is_right_where_the_usual_ones_flatter():
    X, y, P, group, _ = people(200_000, 0, separation=1.2)
    P, chosen = P.to_numpy(), (2 * X[:, 0] - X[:, 1] - X[:, 2] > 0) * 1.0
    for rows in (y >= 0, y == 1):
        truth = rates(chosen, group, rows)
        found = Mixture(P, np.ones(len(y)), None, rows).estimate(chosen[rows])[0]
        assert found == pytest.approx(truth, abs=0.015)
        weighted = chosen[rows] @ P[rows] / P[rows].sum(0)
        for usual in (weighted, rates(chosen, P.argmax(1), rows)):
            assert np.ptp(usual) < 0.7 * np.ptp(truth)
    within_the_class = np.linalg.lstsq(P[rows], chosen[rows])[0]
    assert np.abs(within_the_class - truth).max() > 0.05


@pytest.mark.parametrize(
    ("separation", "shares", "visits", "among"),
    [
        (2.0, (0.5, 0.3, 0.2), 1, 1.0),
        (0.7, (0.7, 0.3), 1, 1.0),
        (2.0, (0.96, 0.04), 1, 1.0),
        (1.2, (0.7, 0.3), 1, 0.5),
        (1.2, (0.7, 0.3), 4, 1.0),
    ],
    ids=["sharp", "weak", "small group", "one class", "weights and groups"],
)
def test_intervals_cover_the_true_groups(separation, shares, visits, among):
    rng, truth, found = np.random.default_rng(0), np.array([0.45, 0.25, 0.35]), []
    for seed in range(150):
        _, _, P, group, _ = people(1500, seed, separation, shares)
        person = np.arange(1500).repeat(visits)
        chosen = (rng.random(1500) < truth[group])[person]
        rows = (rng.random(1500) < among ** (1 + group))[person]
        weights = rng.lognormal(0, 0.7 * (visits > 1), 1500)[person]
        mixture = Mixture(P.to_numpy()[person], weights, person, rows)
        own = mixture.shares(chosen[rows, None])
        value, down, up = (a[1, 0] for a in (own.values, *own.reaches(Z)))
        found.append([value, down, up, ImpactRatio._interval(own, Z)[0]])
    values, down, up, least_ratio = np.transpose(found)
    for covered in (values - down <= 0.25, values + up >= 0.25, least_ratio <= 0.25 / 0.45):
        assert covered.mean() >= 0.92
    assert np.median(down + up) < 1.3 * 2 * Z * values.std()


@pytest.mark.parametrize("visits", [1, 5])
def test_certain_probabilities_give_what_known_groups_do(visits):
    _, y, _, group, _ = people(600, 0)
    person = np.arange(600).repeat(visits)
    group, chosen = group[person], y[person, None]
    weights = np.random.default_rng(0).uniform(1, 3, len(person))
    plain = Levels(group, weights, person).shares(chosen)
    found = Mixture(np.eye(3)[group], weights, person, group >= 0).shares(chosen)
    assert found.values == pytest.approx(plain.values)
    assert found.pair_reach(Z) == pytest.approx(plain.pair_reach(Z), rel=0.05)


def test_a_group_for_each_probability_is_not_certain():
    """The regression then fits each of `groups` exactly, and leaves no error to see."""
    tract = np.arange(3000) % 3
    P = (0.7 * np.eye(3) + 0.1)[tract]
    chosen = np.random.default_rng(0).random((3000, 1)) < 0.5
    found = Mixture(P, np.ones(3000), tract, tract >= 0).shares(chosen)
    assert ImpactRatio._interval(found, Z)[0] < 0.5


def test_rounded_and_unknown_rows_are_read():
    P = people(500, 0).P
    given = P.round(2).mask(P["a"] > 0.99)
    known = given["a"].notna().to_numpy()
    assert np.ptp(given[known].sum(axis=1)) > 0.015
    assert read_probabilities(given).sum(1) == pytest.approx(known * 1.0)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda P: 100 * P, "sums to 100. Divide percentages"),
        (lambda P: P[["a", "b"]], "must sum to 1.*a column for every group"),
        (lambda P: P.mask(P["a"] > 0.9, 0.0), "sums to 0. Set them to NaN"),
        (lambda P: P.assign(a=P["a"] + 0.1, b=P["b"] - 0.1), "negative in"),
        (lambda P: P.mask(P < 0.001), "partly missing"),
        (lambda P: P.assign(c=pd.Categorical(P["c"] > 0.5)), "must be numbers, but 'c'"),
        (lambda P: 0 * P + [0.5, 0.3, 0.2], "cannot tell the groups apart"),
        (lambda P: P.assign(b=0.3 * (1 - P["a"]), c=0.7 * (1 - P["a"])), "cannot tell"),
    ],
)
def test_bad_probabilities_are_refused(spoil, message):
    with pytest.raises(ValueError, match=message):
        read_probabilities(spoil(people(200, 0).P))
