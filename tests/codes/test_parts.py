"""Each part of a bounded code, beside a control that lacks it."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from scipy.stats import norm

from fairproj import FairTransformer
from fairproj._codes import continuous, search
from fairproj._codes.cells import encode_cells, fit_cells
from fairproj._codes.features import Features, contrasts_of
from fairproj._data.labels import read_labels
from fairproj._limits.binding import bind
from fairproj.limits import Leakage
from fairproj.metrics import leakage
from fairproj.nn import hiding
from tests.codes.samples import gap, people, r2, variation

RNG = np.random.default_rng(0)


def first_code(differ, monkeypatch):
    """Return the gap and the quality of the first continuous code, whatever the probes say."""
    monkeypatch.setattr(search, "_excess", lambda _: 0)
    (x, y, sex, _), (new, new_y, new_sex, _) = (people(6000, seed, differ) for seed in (0, 1))
    model = FairTransformer(limits=Leakage(0.1), max_epochs=8, random_state=0)
    code = model.fit(x, y, sensitive_features=sex).transform(new)
    return gap(code, new_sex), r2(code, new_y)


@pytest.mark.filterwarnings("ignore:.* is not met")
def test_training_hides_a_spread_that_the_linear_start_shows(monkeypatch):
    trained = first_code("spread", monkeypatch)
    monkeypatch.setattr(continuous, "_RATE", 1e-12)
    untrained = first_code("spread", monkeypatch)
    assert trained[0] < 0.15
    assert untrained[0] > 0.3
    assert trained[1] > 0.6


def test_the_critic_hides_a_skew_that_the_moments_miss(monkeypatch):
    x, _, sex, _ = people(12_000, differ="skew")
    x, members = x.to_numpy()[:, :3] / np.sqrt(3), pd.get_dummies(sex).to_numpy(float)
    features = Features(x[:, :0], x, np.zeros((len(x), 2)))
    contrasts, gaps = 4 * contrasts_of(members, members.mean(0)), []
    for rate in (hiding._CRITIC_RATE, 1e-12):
        monkeypatch.setattr(hiding, "_CRITIC_RATE", rate)
        # The skewed column is the widest, so the start keeps it.
        wide = features._replace(content=x * [1.2, 1, 1])
        rng = np.random.default_rng(0)
        encoder = continuous.fit_continuous(wide, np.ones(len(x)), contrasts, 2, rng, is_retry=True)
        gaps.append(gap(continuous.encode_continuous(encoder, wide), sex))
    assert gaps[0] < gaps[1] - 0.08


def test_only_a_real_difference_in_spread_is_hidden():
    shares = []
    for differ in ("nothing", "spread"):
        x, _, sex, _ = people(3000, differ=differ)
        tensors = (torch.tensor(a.to_numpy(float)) for a in (x, pd.get_dummies(sex)))
        shares.append(hiding.real_share_of_spreads(*tensors))
    assert shares[0] < 0.4
    assert shares[1] > 0.9


def test_a_price_balances_the_cells():
    x = RNG.standard_normal((20_000, 2))
    female = RNG.random(len(x)) < (p := expit(2 * x[:, 0]))
    chances = contrasts_of(np.column_stack([1 - p, p]), np.full(2, 0.5))
    features, found = Features(x[:, :0], x / np.sqrt(2), chances), []
    for price in (100.0, 0.0):
        cells = fit_cells(
            features, np.ones(len(x)), np.full(2, price), 8, 2, np.random.default_rng(0)
        )
        found.append((variation(code := encode_cells(cells, features), female), r2(code, x[:, 1])))
    assert found[0][0] < 0.04
    assert found[1][0] > 0.4
    assert found[0][1] > 0.75


def proof(code, sex, weights=None, groups=None):
    _, labels = read_labels(
        code, np.zeros(len(sex)), sex, weights, groups, classes=False, gaps="keep"
    )
    [check] = bind([Leakage(0.5, confidence=0.8)], labels, None, steered=False)
    return check.proven(code)


@pytest.mark.slow
@pytest.mark.parametrize("design", ["weights", "groups"])
def test_a_proof_holds_only_if_it_allows_for_the_design(design):
    """Two even cells and a wide gap are the worst case: counting them adds no bias."""
    rng, failures = np.random.default_rng(0), np.zeros(2)
    for _ in range(150):
        person = np.arange(800) // (10 if design == "groups" else 1)
        female = (rng.random(800) < 0.5)[person]
        code = (rng.random(800)[person] < np.where(female, 0.65, 0.35))[:, None] * 1.0
        if design == "groups":
            bounds = proof(code, female, groups=person), proof(code, female)
        else:
            weights = np.where(rng.random(800) < 0.05, 50.0, 1.0)
            counted = abs(
                np.diff(
                    [np.average(code[own, 0], weights=weights[own]) for own in (female, ~female)]
                )[0]
            )
            bounds = proof(code, female, weights), counted + np.sqrt(np.log(5) * 4 / 800 / 2)
        failures += np.less(bounds, 0.3)
    assert failures[0] / 150 < 0.1
    assert failures[1] / 150 > 0.2


def test_a_proof_is_the_count_plus_hoeffdings_term():
    code = np.repeat([0.0, 1, 2, 0, 1, 2], [50, 30, 20, 60, 120, 120])[:, None]
    expected = 0.3 + np.sqrt(np.log(5) * (1 / 100 + 1 / 300) / 2)
    assert proof(code, np.arange(400) < 100) == pytest.approx(expected)


NOISE, FEMALE = RNG.standard_normal((4000, 3)), RNG.random(4000) < 0.3


@pytest.mark.parametrize(
    ("column", "truth"),
    [
        (NOISE[:, 2], 0),
        (NOISE[:, 2] + FEMALE, 2 * norm.cdf(0.5) - 1),
        (NOISE[:, 2] * (1 + FEMALE), 2 * (norm.cdf(1.36) - norm.cdf(0.68))),
        ((1 + np.abs(NOISE[:, 2])) * np.sign(NOISE[:, 0]) * np.where(FEMALE, 1, -1), 1),
        (np.where(FEMALE & (NOISE[:, 2] > 0), "only hers", "anyone's"), 0.5),
    ],
    ids=["nothing", "shift", "spread", "interaction", "text"],
)
def test_the_metric_finds_the_total_variation(column, truth):
    code = pd.DataFrame(NOISE[:, :2], columns=["a", "b"]).assign(c=column)
    assert leakage(code, sensitive_features=FEMALE) == pytest.approx(truth, abs=0.06)


def test_the_metric_takes_the_worst_attribute_and_cuts_numbers_into_thirds():
    S = pd.DataFrame({"sex": FEMALE, "age": NOISE[:, 0]})
    assert leakage(NOISE[:, 0].tolist(), sensitive_features=S) == pytest.approx(1, abs=0.01)


def test_the_metric_does_not_know_a_person_from_another_visit():
    person = np.arange(2000) // 10
    code, sex = NOISE[person], FEMALE[person]
    assert leakage(code, sensitive_features=sex, groups=person) < 0.2
    assert leakage(code, sensitive_features=sex) > 0.9


def test_the_metric_leaves_out_rows_of_no_weight():
    code, weights = np.where(NOISE[:, 0] > 0, FEMALE, NOISE[:, 1]), 1.0 * (NOISE[:, 0] > 0)
    assert leakage(code, sensitive_features=FEMALE, sample_weight=weights) == 1


@pytest.mark.parametrize(
    ("code", "sex", "message"),
    [
        (NOISE[:10], FEMALE, "10"),
        (NOISE, np.ones(4000), "nothing to compare"),
        (NOISE, np.arange(4000) < 2, "at least 3 of each group"),
        (NOISE * np.inf, FEMALE, "infinit"),
        (pd.Series(np.arange(4000) % 1500, dtype="category").to_frame(), FEMALE, "rare levels"),
    ],
)
def test_the_metric_refuses(code, sex, message):
    with pytest.raises(ValueError, match=message):
        leakage(code, sensitive_features=sex)
