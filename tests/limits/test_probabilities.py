"""Limits on groups that are known by probabilities, judged by new people's true groups."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairproj import FairClassifier, ProjectionFairClassifier
from fairproj.exceptions import FairnessWarning
from fairproj.inspection import frontier
from fairproj.limits import DistributionGap, ImpactRatio, OddsGap, OpportunityGap, ParityGap
from tests.guesses import NAMES, people, rates

pytestmark = pytest.mark.filterwarnings("ignore:The limits remove")

X, Y, P, GROUP, _ = people(6000, 0)
NEW = people(30_000, 1)
RATIO = ImpactRatio(0.8, probabilities=NAMES)


def wrapper(limits):
    models = {"estimator": LogisticRegression(), "attribute_estimator": LogisticRegression()}
    return FairClassifier(limits=limits, cv=2, random_state=0, **models)


@pytest.fixture(scope="module")
def free():
    return wrapper([]).fit(X, Y, sensitive_features=P)


def truly(model, limit, new=NEW):
    chosen = model.predict(new.X)
    among = {"all": new.y >= 0, "positives": new.y == 1, "negatives": new.y == 0}
    return max(limit._measure(rates(chosen, new.group, among[k])) for k in limit._among)


@pytest.mark.parametrize(
    ("kind", "bound"),
    [(ImpactRatio, 0.8), (ParityGap, 0.1), (OpportunityGap, 0.15), (OddsGap, 0.15)],
)
def test_a_limit_holds_for_the_true_groups(free, kind, bound):
    limit = kind(bound, probabilities=NAMES)
    model = free.reproject(X, Y, sensitive_features=P, limits=limit)
    assert model.limits_[["attribute", "met"]].to_numpy().tolist() == [["a / b / c", True]]
    assert limit._is_within(truly(model, limit))
    assert limit._shortfall(truly(free, limit)) > 0.05
    assert model.score(NEW.X, NEW.y) > 0.68


@pytest.mark.slow
def test_the_confidence_holds_for_weak_probabilities_and_a_small_group():
    separation, shares = 1.5, (0.9, 0.1)
    # A group's rate does not depend on its size, and equal sizes measure it best.
    old, new = people(2000, 0, separation, shares), people(20_000, 0, separation, (0.5, 0.5))
    start, misses = wrapper([]).fit(old.X, old.y, sensitive_features=old.P), []
    for seed in range(1, 15):
        own, found = people(4000, seed, separation, shares), []
        for confidence in (0.9, None):
            limit = ImpactRatio(0.7, probabilities=["a", "b"], confidence=confidence)
            model = start.reproject(own.X, own.y, sensitive_features=own.P, limits=limit)
            found.append(truly(model, limit, new) < 0.7)
        misses.append(found)
    with_margin, without = np.sum(misses, axis=0)
    assert with_margin <= 2 < without


def test_certain_probabilities_give_the_rule_of_known_groups(free):
    known = pd.Series(GROUP).astype("category")
    certain = pd.get_dummies(known).set_axis(NAMES, axis=1)
    plain = free.reproject(X, Y, sensitive_features=known, limits=OddsGap(0.1))
    limit = OddsGap(0.1, probabilities=NAMES)
    found = free.reproject(X, Y, sensitive_features=certain, limits=limit)
    assert np.mean(found.predict(NEW.X) == plain.predict(NEW.X)) > 0.995
    figures = ["achieved", "lower", "upper", "chance"]
    assert np.allclose(found.limits_[figures], plain.limits_[figures], atol=0.005)


def test_a_network_takes_weights_groups_and_unknown_rows():
    rng = np.random.default_rng(0)
    given = {"sample_weight": rng.uniform(1, 2, len(Y)), "groups": np.arange(len(Y)) // 2}
    some = P.mask(pd.Series(rng.random(len(Y)) < 0.2))
    model = ProjectionFairClassifier(limits=RATIO, max_epochs=1, random_state=0)
    model.fit(X, Y, sensitive_features=some, **given)
    assert model.limits_["met"].all()
    assert truly(pickle.loads(pickle.dumps(model)), RATIO) >= 0.8


def test_the_frontier_estimates_the_true_ratio(free):
    points = [ImpactRatio(0, probabilities=NAMES), RATIO]
    given = {"sensitive_features": P, "sensitive_features_test": NEW.P}
    bias = frontier(free, X, Y, NEW.X, NEW.y, limits=points, **given)["bias"]
    assert bias[0] == pytest.approx(truly(free, RATIO), abs=0.02)
    assert bias[0] < 0.6 < 0.8 < bias[1]


def test_it_holds_beside_a_limit_on_scores(free):
    S = P.assign(sex=X[:, 0] + np.random.default_rng(0).normal(0, 8, len(Y)) > 0)
    limits = [RATIO, DistributionGap(0.2, attributes="sex")]
    assert truly(free.reproject(X, Y, sensitive_features=S, limits=limits), RATIO) >= 0.8


@pytest.mark.parametrize(
    ("attributes", "covered"),
    [(None, ["sex", "old"]), ("sex", ["sex"]), ([], []), (NAMES, [])],
)
def test_the_other_attributes_are_covered_as_asked(free, attributes, covered):
    S = P.assign(sex=np.arange(len(Y)) % 2, old=np.arange(len(Y)) % 3 == 0)
    limit = ImpactRatio(0.3, attributes=attributes, probabilities=NAMES)
    table = free.reproject(X, Y, sensitive_features=S, limits=limit).limits_
    assert table["attribute"].tolist() == [*covered, "a / b / c"]


def spoil_by_noise(P):
    noisy = np.random.default_rng(0).uniform(1, 1.01, P.shape) * [0.5, 0.3, 0.2]
    return pd.DataFrame(noisy / noisy.sum(1, keepdims=True), columns=NAMES)


@pytest.mark.parametrize("confidence", [0.9, None])
@pytest.mark.parametrize(
    ("spoil", "note"),
    [
        (spoil_by_noise, "the probabilities tell too little"),
        (lambda P: P.assign(b=P["b"] + P["c"], c=0.0), "the probabilities show no rows in 'c'"),
        (lambda P: 0 * P + [1, 0, 0], "the probabilities show no rows in 'b', 'c'"),
        (lambda P: P.mask(pd.Series(X[:, 0] > 0)), "it is unknown for"),
    ],
)
def test_probabilities_that_cannot_show_a_limit_never_meet_it(free, spoil, note, confidence):
    limit = ImpactRatio(0.8, probabilities=NAMES, confidence=confidence)
    with pytest.warns(FairnessWarning, match=note):
        model = free.reproject(X, Y, sensitive_features=spoil(P), limits=limit)
    assert not model.limits_["met"].any()


def test_an_address_in_x_is_noticed():
    old, new = (people(8000, seed, 1.2, (0.7, 0.3)) for seed in (0, 1))
    old, new = (own._replace(X=np.hstack([own.X[:, :1], own.address])) for own in (old, new))
    limit = ImpactRatio(0.8, probabilities=["a", "b"])
    with pytest.warns(FairnessWarning, match="X follows the probabilities.*address"):
        model = wrapper(limit).fit(old.X, old.y, sensitive_features=old.P)
    assert not model.limits_["met"].any()


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (ImpactRatio(0.8, probabilities=["a", "z"]), r"names 'z', but the attributes are \['a'"),
        ([RATIO, ParityGap(0.1)], "name it in the probabilities of each limit"),
        (ImpactRatio(0.8, attributes=[], probabilities=["a", "b"]), "must sum to 1"),
    ],
)
def test_a_fit_refuses_the_wrong_columns(limits, message):
    with pytest.raises(ValueError, match=message):
        wrapper(limits).fit(X, Y, sensitive_features=P)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"probabilities": "black"}, "two or more.*1 - p"),
        ({"probabilities": ["a", "a"]}, "two or more"),
        ({"probabilities": True}, "two or more"),
        ({"probabilities": P.to_numpy()[:5]}, "Put the numbers among the attributes"),
        ({"probabilities": [0.7, 0.3]}, "Put the numbers among the attributes"),
        ({"probabilities": NAMES, "intersections": True}, "intersections=True"),
    ],
)
def test_bad_names_are_refused_at_once(given, message):
    with pytest.raises(ValueError, match=message):
        OddsGap(0.1, **given)


def test_it_prints_as_typed():
    typed = "ParityGap(0.1, attributes=[], probabilities=['a', 'b'])"
    assert repr(eval(typed)) == typed
    assert len({eval(typed), eval(typed), ParityGap(0.1)}) == 2


def test_a_limit_that_was_pickled_without_the_field_loads():
    old = ImpactRatio(0.8)
    del vars(old)["probabilities"]
    loaded = pickle.loads(pickle.dumps(old))
    assert ({loaded}, repr(loaded)) == ({ImpactRatio(0.8)}, "ImpactRatio(0.8)")
