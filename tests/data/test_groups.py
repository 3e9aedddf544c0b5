"""Repeated visits and many sites."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_validate

from fairproj import FairRegressor, ProjectionFairRegressor
from fairproj._data.duplicates import warn_of_duplicates
from fairproj._data.folds import folds_of_fraction
from fairproj._data.labels import read_labels
from fairproj.exceptions import FairnessWarning
from fairproj.limits import Correlation
from tests.samples import PREDICTORS, confounded, quick, target_for


def visits(n, seed=0, noise=0.05):
    """Each person comes twice. Of twelve measurements, only the first tells of y."""
    rng = np.random.default_rng(seed)
    person = rng.permutation(np.repeat(np.arange(n), 2))
    x, s = rng.standard_normal((n, 12)), rng.standard_normal(n)
    x[:, 1] += s
    y = x[:, 0] + rng.standard_normal(n)
    return x[person] + noise * rng.standard_normal((2 * n, 12)), y[person], s[person], person


@pytest.mark.parametrize("cross_fit", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_no_split_divides_a_group(cross_fit, grouped):
    x, y, _, person = visits(53)
    y, person = np.where(np.arange(106) < 10, np.nan, y), person if grouped else np.arange(106)
    options = {"classes": False, "gaps": "refuse", "semi_supervised": True}
    labels = read_labels(x, y, None, None, person if grouped else None, **options)[1]
    folds = folds_of_fraction(0.2, labels, np.random.default_rng(0))
    for train, valid in folds.each if cross_fit else [folds.holdout]:
        assert set(person[train]).isdisjoint(person[valid])
        assert {*train, *valid} == set(range(10, 106))
        assert 12 < len(set(valid)) < 28
    if cross_fit:
        assert sorted(row for _, fold in folds.each for row in fold) == list(range(10, 106))


@pytest.mark.parametrize(
    ("model", "misled"),
    [
        (FairRegressor(attribute_estimator=Ridge(), random_state=0), 0.42),
        (ProjectionFairRegressor(random_state=0), 0.3),
    ],
    ids=["wrapper", "network"],
)
def test_second_visits_mislead_only_without_groups(model, misled):
    (x, y, s, person), (x_new, y_new, *_) = visits(250), visits(2000, seed=1)
    with pytest.warns(FairnessWarning, match="near copies .* Pass groups"):
        leaky = model.fit(x, y, sensitive_features=s).score(x_new, y_new)
    model.fit(x, y, sensitive_features=s, groups=[f"p{i}" for i in person])
    assert leaky < misled <= 0.42 < model.score(x_new, y_new)
    again = model.reproject(x, y, sensitive_features=s, groups=person, max_correlation=0.01)
    np.testing.assert_allclose(again.predict(x_new), model.predict(x_new))
    with pytest.warns(FairnessWarning, match="other labels or groups"):
        blind = model.reproject(x, y, sensitive_features=s, max_correlation=0.01)
    assert "trained on" in blind.limits_["note"][0]


def test_a_second_visit_does_not_narrow_an_interval():
    x, y, s, person = visits(400, noise=0)
    first = np.unique(person, return_index=True)[1]
    model = FairRegressor(Ridge(), attribute_estimator=Ridge(), random_state=0)
    once = model.fit(x[first], y[first], sensitive_features=s[first]).limits_["upper"][0]
    twice = model.fit(x, y, sensitive_features=s, groups=person).limits_["upper"][0]
    assert twice == pytest.approx(once, rel=0.15)


def test_only_unlikely_duplicates_draw_a_warning():
    rng = np.random.default_rng(0)
    fine, coarse = rng.standard_normal((1000, 3)), rng.integers(6, size=(1000, 4)) * 1.0
    for innocent in (
        fine,
        coarse,
        rng.standard_normal((2000, 1)).round(2),
        rng.standard_normal((300, 40)),
        np.cos(np.outer(fine[:, 0], range(9)) + fine[:, [1]]),
    ):
        warn_of_duplicates(innocent)
    with pytest.warns(FairnessWarning, match="18% of X's rows are copies"):
        warn_of_duplicates(np.vstack([fine, fine[:100]]))


@pytest.mark.parametrize("cls", PREDICTORS)
def test_groups_are_routed_with_no_request(cls):
    X, y, S = confounded(60)
    model, params = quick(cls, max_epochs=1), {"sensitive_features": S, "groups": [0, 1] * 30}
    # Each training fold has one group, which only an estimator that received them can notice.
    with (
        sklearn.config_context(enable_metadata_routing=True),
        pytest.raises(ValueError, match="Every row is in one of groups"),
    ):
        cross_validate(
            model, X, target_for(model, y), params=params, cv=GroupKFold(2), error_score="raise"
        )


@pytest.mark.parametrize(
    ("groups", "message"),
    [([None] + [1, 2, 3] * 33, "missing in 1 of 100"), (range(5), "inconsistent numbers")],
)
def test_bad_groups(groups, message):
    X, y, S = confounded(100)
    with pytest.raises(ValueError, match=message):
        FairRegressor().fit(X, y, sensitive_features=S, groups=list(groups))


def sites(n, seed):
    """Twenty scanners shift the measurements, and their people differ in age."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    shifts, ages, site = (
        fixed.normal(0, 0.7, (20, 30)),
        fixed.normal(0, 1.6, 20),
        rng.integers(20, size=n),
    )
    age = ages[site] + rng.standard_normal(n)
    x = np.outer(age, fixed.normal(0, 0.3, 30)) + shifts[site] + rng.standard_normal((n, 30))
    return x, age, pd.Series(pd.Categorical(site), name="site")


def site_r(scores, site):
    return np.sqrt(
        pd.Series(scores).groupby(site, observed=True).transform("mean").var() / scores.var()
    )


def test_few_people_at_many_sites_are_told_what_to_expect():
    x_new, _, site_new = sites(20_000, 99)
    model, expected, found = FairRegressor(Ridge(), attribute_estimator=Ridge(), cv=2), [], []
    for seed in range(6):
        x, age, site = sites(250, seed)
        with pytest.warns(FairnessWarning) as caught:
            model.set_params(random_state=0).fit(x, age, sensitive_features=site)
        assert "250 rows are too few for 20 levels" in str(caught[0].message)
        [row] = model.limits_.itertuples()
        assert not row.met
        assert row.chance == pytest.approx(np.sqrt(19 / 250))
        expected.append(row.overall)
        found.append(site_r(model.predict(x_new), site_new))
    assert np.mean(expected) == pytest.approx(np.mean(found), abs=0.1)


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
def test_the_noise_of_many_sites_is_left_only_under_independence():
    x, age, site = sites(250, 0)
    model = FairRegressor(Ridge(), attribute_estimator=Ridge(), cv=2, random_state=0)
    left, at_a_fixed_age = (
        model.set_params(limits=Correlation(0.01, within_target=within_target))
        .fit(x, age, sensitive_features=site)
        .limits_["achieved"][0]
        for within_target in (False, True)
    )
    assert at_a_fixed_age == pytest.approx(0.01, abs=1e-4)
    assert 0.02 < left < 2 / np.sqrt(250)


def test_a_warning_counts_the_rows_and_what_they_are_worth():
    x, age, site = sites(250, 0)
    person, model = np.arange(500) // 2, FairRegressor(Ridge(), attribute_estimator=Ridge(), cv=2)
    given = {"sensitive_features": site.array[person], "groups": person}
    with pytest.warns(FairnessWarning) as caught:
        model.set_params(random_state=0).fit(x[person], age[person], **given)
    assert "the 500 rows (worth 250 independent ones) are too few" in str(caught[0].message)


def test_a_costly_criterion_is_told_of_the_other():
    x, age, site = sites(3000, 0)
    model = FairRegressor(Ridge(), attribute_estimator=Ridge(), cv=2, random_state=0)
    with pytest.warns(FairnessWarning, match="remove most of what could be predicted.*separation"):
        model.fit(x, age, sensitive_features=site)
    other = model.reproject(
        x, age, sensitive_features=site, limits=Correlation(0.01, within_target=True)
    )
    assert model.score(x, age) < 0.3 < 0.6 < other.score(x, age)
