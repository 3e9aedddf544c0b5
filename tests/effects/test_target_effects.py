"""Effects per unit of y, against least squares."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from fairproj import ProjectionFairClassifier, ProjectionFairRegressor
from fairproj._data import blocks
from fairproj._data.labels import read_labels
from fairproj._effects.regression import Regression
from fairproj.exceptions import FairnessWarning
from tests.samples import PREDICTORS, confounded, quick, quick_fit, target_for

FRAME, Y, S = confounded(400)
X = FRAME.drop(columns="team")
FEW = {"n_resamples": 20, "sensitive_features": S}


def least_squares(y, attributes=S, weights=None):
    root = np.sqrt(np.ones(len(y)) if weights is None else weights)[:, None]
    design = np.column_stack([y, np.ones(len(y)), pd.get_dummies(attributes)]).astype(float)
    return np.linalg.lstsq(design * root, X * root, rcond=None)[0][0]


@pytest.mark.parametrize("cls", PREDICTORS)
@pytest.mark.filterwarnings("ignore:.*one decision moves")
def test_the_effect_per_target_is_the_adjusted_regression_map(cls):
    model = quick_fit(cls, X, Y, S)
    low, high = (0, 1) if hasattr(model, "classes_") else (60, 80)
    expected = (high - low) * least_squares(target_for(model, Y))
    np.testing.assert_allclose(model.effect(low, high, per="target"), expected, atol=1e-8)
    middle = model.traverse([target_for(model, Y).mean()], per="target")
    np.testing.assert_allclose(middle.iloc[0], X.mean(), atol=1e-8)


def test_it_follows_the_weights_the_limited_attributes_and_the_label():
    weights, y = np.where(X["noise"] > 0, 3.0, 1), pd.qcut(Y, 3, labels=list("abc")).astype(str)
    model = quick(ProjectionFairClassifier, max_correlation={"sex": 0.01})
    model.fit(X, y, sensitive_features=S, sample_weight=weights)
    expected = least_squares(y == "a", S[["sex"]], weights)
    np.testing.assert_allclose(model.effect(0, 1, per="target", label="a"), expected, atol=1e-8)


def test_the_projection_per_target_is_the_smaller_for_a_weak_model():
    model = quick_fit(ProjectionFairRegressor, X, Y, S, max_epochs=10)
    per_target, per_prediction = (
        model.effect(68, 74, per=per, direction="projection") for per in ("target", "prediction")
    )
    assert 0.4 < per_target["test"] / per_prediction["test"] < 0.95


@pytest.fixture(scope="module")
def shuffled():
    y = pd.Series(np.random.default_rng(0).permutation(Y))
    return quick_fit(ProjectionFairRegressor, X, y, S, max_correlation=0.5), y


def test_values_beyond_the_predictions_warn_and_point_to_the_remedy(shuffled):
    model, _ = shuffled
    with pytest.warns(FairnessWarning, match=r'predictions run from .* per="target"'):
        magnified = model.effect(60, 80)
    assert model.effect(60, 80, per="target").abs().max() < magnified.abs().max() / 10


@pytest.mark.filterwarnings("ignore:The model's predictions run")
@pytest.mark.parametrize("per", ["prediction", "target"])
def test_the_band_excludes_zero_just_where_the_mask_is_true(shuffled, per):
    real = quick_fit(ProjectionFairRegressor, FRAME, Y, S)
    for model, x, y, marked in [(shuffled[0], X, shuffled[1], []), (real, FRAME, Y, ["test"])]:
        band = model.effect_band(x, y, 60, 80, per=per, **FEW)
        pd.testing.assert_series_equal(band.effect, model.effect(60, 80, per=per))
        pd.testing.assert_series_equal(band.mask, (band.lower > 0) | (band.upper < 0))
        assert band.mask[band.mask].index.tolist() == marked


def bands(x, y, s, groups, rng, weights=None):
    labels = read_labels(x, y, s, weights, groups, classes=False, gaps="keep")[1]
    regression = Regression(x.__getitem__, x.shape[1], labels, np.ones(1, dtype=bool))
    test = regression.test(0, n_resamples=99, rng=rng)
    slopes, reach = test.slopes, test.errors * test.critical(0.95)
    return slopes / labels.target.scale, reach / labels.target.scale


@pytest.mark.parametrize(("grouped", "fewest", "most"), [(True, 2, 20), (False, 60, 200)])
def test_the_mask_controls_the_error_over_all_values_and_visits(grouped, fewest, most):
    rng, person, marked = np.random.default_rng(0), np.tile(np.arange(100), 2), 0
    for _ in range(200):
        s = rng.standard_normal((100, 1))
        x = (s + rng.standard_normal((100, 50)) * np.exp(s / 2))[person]
        y, weights = s[:, 0] + rng.standard_normal(100), rng.uniform(0.5, 1.5, 200)
        x += 0.2 * rng.standard_normal(x.shape)
        slopes, reach = bands(x, y[person], s[person], person if grouped else None, rng, weights)
        marked += (np.abs(slopes) > reach).any()
    assert fewest <= marked <= most


def test_the_band_covers_the_true_map_everywhere_at_once():
    rng, truth, covered = np.random.default_rng(0), np.linspace(0, 0.3, 30), 0
    for _ in range(100):
        s, y = rng.standard_normal((2, 150))
        x = np.outer(y + s, truth) + rng.standard_normal((150, 30))
        slopes, reach = bands(x, y + s, s, None, rng)
        covered += (np.abs(slopes - truth) <= reach).all()
    assert 88 <= covered < 100


def test_a_group_may_span_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    x, (s, y), groups = (
        rng.standard_normal((90, 4)),
        rng.standard_normal((2, 90)),
        rng.integers(12, size=90),
    )
    whole = bands(x, y, s, groups, np.random.default_rng(1))
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 20)
    np.testing.assert_allclose(bands(x, y, s, groups, np.random.default_rng(1)), whole)


@pytest.mark.parametrize(
    ("options", "message"), [({"per": "y"}, "per must be"), ({"per": "target"}, "run from 0")]
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        quick_fit(ProjectionFairClassifier, X, Y, S).effect(0.5, 2, **options)


def test_a_large_effect_in_six_cases_is_marked():
    rng = np.random.default_rng(0)
    case, s, x = np.arange(194) < 6, rng.standard_normal(194), rng.standard_normal((194, 300))
    x[case, :20] += 5
    slopes, reach = bands(x, case * 1.0, s, None, rng)
    assert np.flatnonzero(np.abs(slopes) > reach).tolist() == list(range(20))


@pytest.mark.parametrize("n_cases", [6, 20])
def test_a_few_cases_of_wider_spread_are_no_effect(n_cases):
    rng, case, marked = np.random.default_rng(0), np.arange(200) < n_cases, 0
    for _ in range(100):
        x = rng.standard_normal((200, 200)) * (1 + case[:, None])
        slopes, reach = bands(x, case * 1.0, rng.standard_normal(200), None, rng)
        marked += (np.abs(slopes) > reach).any()
    assert marked <= 10


def test_the_band_has_the_t_and_the_corrected_p_of_each_value():
    rng = np.random.default_rng(0)
    (s, y), x = rng.standard_normal((2, 400)), rng.standard_normal((400, 8))
    x[:, 0] += 0.3 * y + s
    model = quick(ProjectionFairRegressor).fit(x, y, sensitive_features=s)
    band = model.effect_band(x, y, -1, 1, sensitive_features=s, per="target", n_resamples=2000)
    theirs = [sm.OLS(own, sm.add_constant(np.c_[y, s])).fit() for own in x.T]
    np.testing.assert_allclose(band.t, [fit.tvalues[1] for fit in theirs], rtol=0.1)
    corrected = [1 - (1 - fit.pvalues[1]) ** 8 for fit in theirs]
    np.testing.assert_allclose(band.p, corrected, atol=0.08)
    np.testing.assert_array_equal(band.mask, band.p <= 0.05)
