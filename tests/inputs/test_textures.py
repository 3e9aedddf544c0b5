import numpy as np
import pandas as pd
import pytest

from fairproj import ProjectionFairRegressor
from fairproj.inputs import Combined, Image
from fairproj.metrics import max_abs_correlation
from fairproj.nn.textures import Textures
from tests.inputs.test_marks import silence
from tests.samples import learners_of, quick_fit


def weaves(n, seed):
    """Stripes across show a cause of y, and stripes down the attribute. No pixel's mean does."""
    rng = np.random.default_rng(seed)
    cause, s = rng.uniform(size=(2, n, 1, 1))
    down, across = np.sin(2 * np.arange(6) + rng.uniform(0, 2 * np.pi, (2, n, 1)))
    images = cause * down[:, :, None] + s * across[:, None] + rng.normal(0, 0.1, (n, 6, 6))
    return (images / 5 + 0.5).clip(0, 1), (cause + s).ravel(), s.ravel()


(X, Y, S), (NEW, Y_NEW, S_NEW) = weaves(500, 0), weaves(1500, 1)


def fit(x=X, y=Y, s=S, inputs=None, **parameters):
    model = ProjectionFairRegressor(inputs=inputs or Image(), random_state=0, **parameters)
    return model.fit(x, y, sensitive_features=s)


@pytest.fixture(scope="module")
def model():
    return fit()


@pytest.mark.slow
def test_the_encoder_reads_textures_fairly(model):
    assert learners_of(model) == ["linear", "network"]
    assert model.score(NEW, Y_NEW) > 0.35  # the cause is half of y
    # Three standard errors of so few rows. With no limit it is 0.7.
    assert max_abs_correlation(None, model.predict(NEW), sensitive_features=S_NEW) < 0.16


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
def test_it_needs_its_filters_for_that(monkeypatch):
    silence(monkeypatch, Textures)  # the other filters cannot tell across from down
    assert fit().score(NEW, Y_NEW) < 0.25


def test_deep_convolutions_can_be_trained_for_a_solve():
    kind = Image(hidden_channels=(16,), erase=0, end_to_end=True)
    assert fit(*weaves(1000, 2), kind, max_epochs=15).score(NEW, Y_NEW) > 0.25


@pytest.mark.slow
def test_the_solve_sees_no_row_that_a_head_has_memorised():
    noise = np.random.default_rng(0).standard_normal(len(X))
    model = fit(y=noise, limits=[], max_epochs=40, early_stopping=False)
    assert model.history_[-1]["train_target_head"] < 0.7 * model.history_[-1]["valid_target_head"]
    assert model.predict(NEW).std() < 0.12


@pytest.mark.slow
def test_solving_again_on_the_same_rows_changes_nothing(model):
    again = model.reproject(X, Y, sensitive_features=S, max_correlation=0.01)
    np.testing.assert_allclose(again.predict(NEW[:20]), model.predict(NEW[:20]), atol=1e-8)


def test_a_row_is_predicted_alike_in_any_company(model):
    assert model.predict(NEW[7:8]) == pytest.approx(model.predict(NEW[:50])[7], abs=1e-10)


@pytest.mark.slow
def test_textures_serve_beside_columns():
    def frame(images):
        return pd.DataFrame({"cloth": list(images), "age": np.arange(len(images)) % 7})

    assert fit(frame(X), inputs=Combined({"cloth": Image()})).score(frame(NEW), Y_NEW) > 0.35


def test_the_papers_method_has_no_textures():
    assert fit(max_correlation=None, max_epochs=1).inputs_._filters is None


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 2, 5), (9, 150, 30)])
@pytest.mark.parametrize("spread", [0, 1])
def test_any_image_has_a_bounded_number_of_finite_textures(shape, spread):
    images = np.random.default_rng(0).normal(0, spread, (20, *shape))
    model = quick_fit(ProjectionFairRegressor, images, Y[:20], S[:20], inputs=Image())
    found = model._network.seen(model._read(images)).read(slice(None))
    assert np.isfinite(found).all()
    assert found.shape[1] <= 6000
    assert (found.std(0).max() > 1e-6) == bool(spread)
