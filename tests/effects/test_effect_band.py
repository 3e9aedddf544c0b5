import numpy as np
import pandas as pd
import pytest

from fairproj import FDVAEClassifier, ProjectionFairClassifier, ProjectionFairRegressor
from fairproj.datasets import make_faces
from fairproj.inputs import Combined, Mesh
from fairproj.plotting import EffectDisplay
from tests.samples import confounded, quick, quick_fit, target_for

FEW = {"n_resamples": 20}


@pytest.fixture(scope="module")
def fitted():
    X, y, S = confounded()
    return quick_fit(ProjectionFairRegressor, X, y, S), X, y, S


def test_the_band_surrounds_the_effect_and_leaves_the_model_alone(fitted):
    model, X, y, S = fitted
    before = model.predict(X)
    band = model.effect_band(X, y, 60, 80, sensitive_features=S, **FEW)
    pd.testing.assert_series_equal(band.effect, model.effect(60, 80))
    assert (band.lower < band.effect).all()
    assert (band.effect < band.upper).all()
    np.testing.assert_array_equal(model.predict(X), before)


def test_the_mask_marks_the_cause_and_not_what_is_confounded(fitted):
    model, X, y, S = fitted
    mask = model.effect_band(X, y, 60, 80, sensitive_features=S).mask
    assert mask[mask].index.tolist() == ["test"]
    assert model.effect_band(X, y, 80, 60, sensitive_features=S, **FEW).mask["test"]


def test_the_band_is_as_wide_as_new_samples_vary(fitted):
    model = fitted[0]
    effects = [
        model.reproject(X, y, sensitive_features=S, max_correlation=0.01).effect(60, 80)["noise"]
        for X, y, S in (confounded(seed=seed) for seed in range(1, 41))
    ]
    X, y, S = confounded(seed=99)
    band = model.effect_band(X, y, 60, 80, sensitive_features=S, n_resamples=60)
    error = (band.upper - band.lower)["noise"] / (2 * 1.96)
    assert error == pytest.approx(np.std(effects), rel=0.4)


@pytest.mark.parametrize("cls", [ProjectionFairClassifier, FDVAEClassifier])
@pytest.mark.parametrize("limit", [None, 0.01])
@pytest.mark.filterwarnings("ignore:The model's predictions run")
@pytest.mark.slow_for([FDVAEClassifier])
@pytest.mark.filterwarnings("ignore:.*one decision moves")
def test_either_class_has_the_same_mask(cls, limit):
    X, y, S = confounded(300)
    model = quick_fit(cls, X, y, S, max_correlation=limit)
    arguments = (X, target_for(model, y), 0.2, 0.8)
    first, second = (
        model.effect_band(*arguments, sensitive_features=S, label=label, **FEW) for label in (0, 1)
    )
    assert first.effect["test"] == pytest.approx(-second.effect["test"])
    pd.testing.assert_series_equal(first.mask, second.mask)


def test_a_mesh_among_other_columns_gets_a_masked_heatmap():
    data = make_faces(120, resolution=12, random_state=0)
    X = pd.DataFrame({"scan": list(data.vertices), "noise": np.arange(120.0) % 7})
    y, S = data.traits["bmi"], data.traits[["female"]]
    model = quick(ProjectionFairRegressor, inputs=Combined({"scan": Mesh(data.faces)}))
    band = model.fit(X, y, sensitive_features=S).effect_band(
        X, y, 20, 30, sensitive_features=S, **FEW
    )
    assert band.lower["scan"].shape == band.mask["scan"].shape == data.template.shape
    assert not band.mask["noise"]
    marked = band.mask["scan"].any(1)
    assert 0 < marked.sum() < len(marked)
    display = EffectDisplay.from_estimator(model, 20, 30, mask=band.mask)
    np.testing.assert_array_equal(np.isfinite(display.values_), marked)


def test_a_mask_that_marks_nothing_draws_a_grey_surface():
    data = make_faces(1, resolution=12)
    nothing = np.zeros(len(data.template), dtype=bool)
    display = EffectDisplay(data.template, data.faces, data.effects["bmi"], mask=nothing)
    assert np.isnan(display.plot().values_).all()
    display.mask = nothing.astype(float)
    with pytest.raises(ValueError, match="True or False"):
        display.plot()


@pytest.mark.parametrize("bad", [{"confidence": 95}, {"n_resamples": 19}])
def test_bad_arguments_are_named(fitted, bad):
    model, X, y, S = fitted
    with pytest.raises(ValueError, match=next(iter(bad))):
        model.effect_band(X, y, 60, 80, sensitive_features=S, **bad)
