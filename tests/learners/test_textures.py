import numpy as np
import pandas as pd
import pytest

from fairproj import ProjectionFairRegressor
from fairproj._learners import textures
from fairproj._learners.texture_filters import learn_textures, measure_textures, shrink
from fairproj.inputs import Combined, Image
from fairproj.metrics import max_abs_correlation
from tests.samples import learners_of, quick_fit

TEXTURES_ONLY = "the prediction is from the images' textures"
SMALL = Image(hidden_channels=(2,))


def weaves(n, seed):
    """Stripes across show a cause of y, and stripes down the attribute. No pixel's mean does."""
    rng = np.random.default_rng(seed)
    cause, s = rng.uniform(size=(2, n, 1, 1))
    down, across = np.sin(2 * np.arange(6) + rng.uniform(0, 2 * np.pi, (2, n, 1)))
    images = cause * down[:, :, None] + s * across[:, None] + rng.normal(0, 0.1, (n, 6, 6))
    return (images / 5 + 0.5).clip(0, 1), (cause + s).ravel(), s.ravel()


(X, Y, S), (NEW, Y_NEW, S_NEW) = weaves(500, 0), weaves(1500, 1)


def fit(x=X, y=Y, s=S, inputs=SMALL, **parameters):
    return quick_fit(ProjectionFairRegressor, x, y, s, inputs=inputs, **parameters)


@pytest.fixture(scope="module")
def model():
    return fit()


def test_textures_predict_fairly_in_place_of_a_weak_network(model):
    assert model.limits_["note"].str.contains(TEXTURES_ONLY).all()
    assert model.score(NEW, Y_NEW) > 0.35  # the cause is half of y
    # Three standard errors of so few rows. With no limit it is 0.7.
    assert max_abs_correlation(None, model.predict(NEW), sensitive_features=S_NEW) < 0.16


def test_convolutions_that_beat_the_textures_are_kept(monkeypatch):
    monkeypatch.setattr(textures.Textures, "_measure", lambda self, x: x[:, :1])
    model = fit(*weaves(1000, 2), Image(hidden_channels=(16,), erase=0), max_epochs=15)
    assert not model.limits_["note"].str.contains(TEXTURES_ONLY).any()
    assert model.score(NEW, Y_NEW) > 0.25


def test_the_solve_sees_no_row_that_a_head_has_memorised(monkeypatch):
    monkeypatch.setattr(textures, "_PENALTIES", np.array([1e-6]))
    noise = np.random.default_rng(0).standard_normal(len(X))
    model = fit(y=noise, limits=[])
    assert model.score(NEW, np.random.default_rng(1).standard_normal(len(NEW))) > -0.1


def test_solving_again_on_the_same_rows_changes_nothing(model):
    again = model.reproject(X, Y, sensitive_features=S, max_correlation=0.01)
    np.testing.assert_allclose(again.predict(NEW[:20]), model.predict(NEW[:20]), atol=1e-8)


def test_a_row_is_predicted_alike_in_any_company(model):
    assert model.predict(NEW[7:8]) == pytest.approx(model.predict(NEW[:50])[7], abs=1e-10)


def test_textures_serve_beside_columns():
    def frame(images):
        return pd.DataFrame({"cloth": list(images), "age": np.arange(len(images)) % 7})

    assert fit(frame(X), inputs=Combined({"cloth": SMALL})).score(frame(NEW), Y_NEW) > 0.35


def test_the_papers_method_has_no_textures():
    assert learners_of(fit(max_correlation=None)) == ["network"]


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 2, 5), (9, 150, 30)])
@pytest.mark.parametrize("spread", [0, 1])
def test_any_image_has_a_bounded_number_of_finite_textures(shape, spread):
    rng = np.random.default_rng(0)
    small = shrink(rng.normal(0, spread, (6, *shape)))
    found = measure_textures(learn_textures(small, rng), small)
    assert np.isfinite(found).all()
    assert found.shape[1] <= 64 * (32 + 4)
    assert (found.std(0).max() > 1e-6) == bool(spread)
