"""`met` is true of the population, for the very rule that predicts."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.populations import CASES, World, audited, fitted, tally
from fairproj import FairClassifier, FairRegressor, ProjectionFairClassifier
from fairproj._data.labels import read_labels
from fairproj._learners.deployed import FoldOutputs
from fairproj.exceptions import FairnessWarning
from fairproj.inspection import frontier
from fairproj.limits import Correlation, DistributionGap, ImpactRatio, ParityGap
from tests.shared import SHARED, needs_shared

quietly = pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
LINEAR = {"attribute_estimator": LogisticRegression(), "random_state": 0}


def classifier(limits=None, **parameters):
    limits = ImpactRatio(0.8) if limits is None else limits
    return FairClassifier(LogisticRegression(), limits=limits, **LINEAR, **parameters)


def regressor(limits, **parameters):
    return FairRegressor(LinearRegression(), limits=limits, **LINEAR, **parameters)


def ratio(chosen, group):
    rates = pd.Series(chosen).groupby(group).mean()
    return rates.min() / rates.max()


def scorecard(n, seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=n)
    X = 1.0 * (rng.random((n, 3)) < np.array([[0.3, 0.65, 0.5], [0.65, 0.35, 0.5]])[group])
    return X, 1 * (X @ [1.5, 0.3, 0.9] - 1 + rng.logistic(size=n) > 0), group


def people(n, seed, **world):
    world = World(**{"kind": "continuous", "design": "plain", "small": False} | world)
    return world.population(n, np.random.default_rng(seed))[:3]


@quietly
@pytest.mark.parametrize("rate", [None, 0.3])
@pytest.mark.parametrize(
    "model", [classifier(), ProjectionFairClassifier(limits=ImpactRatio(0.8), max_epochs=3)]
)
def test_a_scorecards_ties_are_reported_as_predict_takes_them(model, rate):
    X_all, _, group_all = scorecard(50_000, 99)
    for seed in range(3):
        X, y, group = scorecard(4000, seed)
        own = clone(model).set_params(selection_rate=rate, random_state=seed)
        [row] = own.fit(X, y, sensitive_features=group).limits_.itertuples()
        assert row.achieved == pytest.approx(ratio(own.predict(X), group))
        assert not row.met or ratio(own.predict(X_all), group_all) > 0.78


@pytest.mark.slow
@quietly
def test_so_are_its_distributions():
    X, y, group = scorecard(1000, 0)
    model = classifier(DistributionGap(0.15)).fit(X, y, sensitive_features=group)
    scores = model.decision_function(X).round(9)
    gap = max(np.ptp(pd.Series(scores > cut).groupby(group).mean()) for cut in np.unique(scores))
    assert model.limits_["achieved"].item() == pytest.approx(gap)


def test_a_block_of_equal_rows_is_not_split_and_the_rate_that_it_allows_is_given():
    X, y, group = people(4000, 0, kind="block")
    model = classifier([], selection_rate=0.45)
    with pytest.warns(FairnessWarning, match="selection_rate=0.45 selects") as caught:
        model.fit(X, y, sensitive_features=group)
    assert f"selects {model.predict(X).mean():.3f}" in str(caught[0].message)


@quietly
def test_a_block_that_most_folds_lack_is_not_split_either():
    X, y, group = people(3000, 0, kind="block")
    order = (X == 0).all(1).argsort(kind="stable")
    X, y, group = X[order], y[order], group[order]
    model = classifier(cv=KFold(5), selection_rate=0.45).fit(X, y, sensitive_features=group)
    shown = model.limits_["achieved"].item()
    assert shown == pytest.approx(ratio(model.predict(X), group), abs=0.03)


def test_outputs_that_recall_their_rows_are_judged_out_of_fold_and_others_as_deployed():
    rng, folds = np.random.default_rng(0), np.arange(1000) % 5
    x, y = rng.standard_normal((2, 1000))
    labels = read_labels(x[:, None], y, x > 0, None, None, classes=False, gaps="keep")[1]
    smooth = x + 0.01 * rng.standard_normal((5, 1))
    recalling = np.where(folds == np.arange(5)[:, None], x, y)
    outputs, nudges = FoldOutputs(np.stack([smooth, recalling], 2), folds).judged(
        labels, first_alone=False
    )
    np.testing.assert_allclose(outputs, np.column_stack([smooth.mean(0), x]))
    assert nudges.any((0, 1)).tolist() == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    "world", [World("categorical", "weights", False), World("block", "clusters", False)]
)
def test_a_corner_of_the_grid(world):
    cases = [CASES[1], CASES[4], CASES[-2]]
    fits = tally(lambda *trial: fitted(*trial, cases=cases), world, 6).mean()
    audits = tally(lambda *trial: audited(*trial, cases=cases), world, 40).mean()
    assert fits["wrong met"] <= 0.17
    assert fits["met"] >= 0.7
    assert 0 < audits.max() <= 0.15


@quietly
def test_a_small_group_of_wide_spread_gets_a_wider_margin():
    def fit(spread):
        rng = np.random.default_rng(0)
        member, (cause, proxy, noise) = rng.random(8000) < 0.05, rng.standard_normal((3, 8000))
        X = np.column_stack([cause * np.where(member, spread, 1) + 2 * member, proxy + 3 * member])
        model = regressor(Correlation(0.1, confidence=0.95))
        [row] = model.fit(X, X[:, 0] + noise, sensitive_features=member).limits_.itertuples()
        assert row.met
        return row.upper - row.achieved

    assert fit(1) == pytest.approx(2 / np.sqrt(8000), rel=0.2)
    assert fit(5) > 2.5 * fit(1)


def test_reproject_misses_the_weights_of_the_fit():
    X, y, group = people(2000, 0)
    weights = np.where(y, 5.0, 1)
    model = classifier().fit(X, y, sensitive_features=group, sample_weight=weights)
    again = {"sensitive_features": group, "limits": ImpactRatio(0.85)}
    model.reproject(X, y, sample_weight=weights, **again)
    with pytest.warns(FairnessWarning, match="sample_weight"):
        model.reproject(X, y, **again)


@pytest.mark.parametrize("by", ["y", "feature", "chance"])
def test_an_attribute_that_is_known_selectively_is_not_met(by):
    X, y, group = people(4000, 0)
    known = {"y": y == 1, "feature": X[:, 3] > 0, "chance": np.arange(4000) % 2 == 0}[by]
    model, attribute = classifier(), np.where(known, group, np.nan)
    if by == "chance":
        assert model.fit(X, y, sensitive_features=attribute).limits_["met"].all()
        return
    with pytest.warns(FairnessWarning, match="differ plainly"):
        assert not model.fit(X, y, sensitive_features=attribute).limits_["met"].any()


@pytest.mark.parametrize("limit", [ImpactRatio(0.5), Correlation(0.1)])
def test_a_group_with_no_weight_is_not_met(limit):
    X, y, group = people(2000, 0, small=True)
    site = np.array(["north", "south", "east"])[group]
    with pytest.warns(FairnessWarning, match="no row of .*east"):
        model = classifier(limit).fit(X, y, sensitive_features=site, sample_weight=group != 2)
    assert not model.limits_["met"].any()


@quietly
@pytest.mark.parametrize("limit", [ImpactRatio(0.5), Correlation(0.1)])
def test_a_single_site_is_not_met(limit):
    X, y, group = people(2000, 0)
    site, new = np.array(["north", "south"])[group], (np.arange(2000) >= 1000) & (group == 1)
    model = classifier().fit(X[:1000], y[:1000], sensitive_features=site[:1000])
    again = model.reproject(X[new], y[new], sensitive_features=site[new], limits=limit)
    assert not again.limits_["met"].item()
    assert "south" in again.limits_["note"].item()


def test_a_search_that_splits_by_the_attribute_is_told_the_remedy():
    rng = np.random.default_rng(0)
    site = rng.integers(12, size=1500)
    X = rng.standard_normal((1500, 6)) + rng.standard_normal((12, 6))[site]
    y, names = X[:, 0] + rng.standard_normal(1500), pd.Series(site, name="site").astype(str)

    def search(model):
        search = GridSearchCV(model, {"cv": [3]}, cv=GroupKFold(2))
        return search.fit(X, y, sensitive_features=names, groups=site).best_estimator_

    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.warns(FairnessWarning, match=r"set_fit_request\(groups=False\)"):
            assert not search(regressor(Correlation(0.05))).limits_["met"].any()
        assert (
            search(regressor(Correlation(0.05)).set_fit_request(groups=False)).limits_["met"].all()
        )


def partial_correlation(output, attribute, others):
    left = [v - LinearRegression().fit(others, v).predict(others) for v in (output, attribute)]
    return abs(np.corrcoef(left)[0, 1])


@quietly
def test_the_partial_correlation_is_reported():
    rng = np.random.default_rng(0)
    age, cause, noise = rng.standard_normal((3, 3000))
    size = age + 0.5 * rng.standard_normal(3000)
    X, S = np.column_stack([cause + size, age, size]), pd.DataFrame({"age": age, "size": size})
    model = regressor(Correlation(0.05)).set_params(attribute_estimator=LinearRegression())
    model.fit(X, cause + size - age + noise, sensitive_features=S)
    expected = partial_correlation(model.predict(X), size, age[:, None])
    assert model.limits_["partial"][1] == pytest.approx(expected, abs=0.005)
    assert expected > 0.1


@quietly
def test_no_partial_correlation_is_given_at_a_fixed_value_of_the_attribute_itself():
    X, y, group = people(2000, 0, small=True)
    S = pd.DataFrame({"site": group.astype(str), "country": group > 0, "sex": X[:, 3] > 0})
    by_site = classifier(Correlation(0.3, attributes=["site", "country"]))
    assert by_site.fit(X, y, sensitive_features=S).limits_["partial"].isna().tolist() == [0, 1]
    crossed = ParityGap(0.9, attributes=["sex", "country"], intersections=True)
    model = classifier([Correlation(0.3, attributes="sex"), crossed])
    assert model.fit(X, y, sensitive_features=S).limits_["partial"].isna().all()


@quietly
@needs_shared
def test_many_species_do_not_let_size_back_in():
    every = np.load(SHARED / "data/mesh/guenon_skulls.npz")
    skulls = {
        name: every[name][np.arange(1252) % 3 > 0] for name in ("landmarks", "species", "sex")
    }
    points = skulls["landmarks"] - skulls["landmarks"].mean(1, keepdims=True)
    size = np.linalg.norm(points, axis=(1, 2))
    X = (points / size[:, None, None]).reshape(len(size), -1)
    S = pd.DataFrame({"size": np.log(size), "species": skulls["species"]})
    model = ProjectionFairClassifier(max_epochs=2, random_state=0)
    model.fit(X, skulls["sex"], sensitive_features=S)
    scores, species = model.predict_proba(X)[:, 1], pd.get_dummies(S["species"])
    assert model.limits_["met"].tolist() == [True, False]
    assert model.limits_["partial"][0] <= 0.011
    assert partial_correlation(scores, S["size"], species) < 0.1


def test_the_frontier_cuts_another_model_at_the_same_rate():
    (X, y, group), (X_test, y_test, group_test) = people(3000, 0), people(3000, 1)
    incumbent = LogisticRegression().fit(X, y)
    table = frontier(
        classifier(selection_rate=0.8).fit(X, y, sensitive_features=group),
        *(X, y, X_test, y_test),
        sensitive_features=group,
        sensitive_features_test=group_test,
        limits=[ImpactRatio(0.9)],
        others={"incumbent": incumbent},
    )
    scores = incumbent.decision_function(X_test)
    chosen = scores > np.quantile(scores, 0.2)
    assert table["bias"].iloc[-1] == pytest.approx(ratio(chosen, group_test))
    assert table["quality"].iloc[-1] == pytest.approx(y_test[chosen].mean())


@pytest.mark.parametrize(
    "other", [DecisionTreeClassifier(max_depth=1), VotingClassifier([("a", LogisticRegression())])]
)
def test_the_frontier_says_when_another_model_cannot_select_that_share(other):
    X, y, group = people(2000, 0)
    model = classifier([], selection_rate=0.1).fit(X, y, sensitive_features=group)
    given = {"sensitive_features": group, "sensitive_features_test": group}
    share = other.fit(X, y).predict(X).mean()
    with pytest.warns(FairnessWarning, match=f"'old'. selects {share:.3f}"):
        frontier(model, X, y, X, y, limits=[ImpactRatio(0.5)], others={"old": other}, **given)


@quietly
@pytest.mark.parametrize("n_classes", [3, 4])
def test_the_scores_of_pairs_of_classes_are_not_read_as_the_classes(n_classes):
    X, _, group = people(400, 0)
    y = pd.qcut(X[:, 0], n_classes, labels=False)
    ovo, ovr = (
        classifier(Correlation(0.05))
        .set_params(estimator=SVC(decision_function_shape=shape))
        .fit(X, y, sensitive_features=group)
        for shape in ("ovo", "ovr")
    )
    np.testing.assert_allclose(ovo.predict_proba(X), ovr.predict_proba(X), atol=1e-6)
