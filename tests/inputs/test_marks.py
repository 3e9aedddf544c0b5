"""The encoder finds a mark that lies in another place on every surface or image."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LinearRegression

from fairproj import FairTransformer, FDVAEClassifier, ProjectionFairRegressor
from fairproj.datasets import make_faces
from fairproj.geometry.normals import vertex_normals
from fairproj.inputs import Combined, Image, Mesh
from fairproj.limits import Leakage
from fairproj.nn.marks import Pyramid, Unusual
from fairproj.nn.textures import Textures
from fairproj.plotting import SaliencyDisplay
from tests.samples import learners_of, lumpy, quick_fit

X, FACES, SEVERITY, BMI, PLACES = lumpy(1200)
TEMPLATE = make_faces(1, resolution=24).template
TRAIN, TEST = slice(700), slice(700, None)

pytestmark = pytest.mark.filterwarnings("ignore:The limits remove most")


def fit(x=X, inputs=None, y=SEVERITY, s=BMI, cls=ProjectionFairRegressor, **parameters):
    model = cls(inputs=inputs or Mesh(FACES), random_state=0, **parameters)
    return model.fit(x[TRAIN], y[TRAIN], sensitive_features=s[TRAIN])


def read_from(code, y=SEVERITY):
    """R² beyond BMI, which the face's shape shows too."""
    y = y - np.polyval(np.polyfit(BMI, y, 1), BMI)
    return LinearRegression().fit(code[TRAIN], y[TRAIN]).score(code[TEST], y[TEST])


def silence(monkeypatch, layer):
    forward = layer.forward

    def nothing(self, x):
        outputs = forward(self, x)
        return 0 * outputs if torch.is_tensor(outputs) else tuple(0 * own for own in outputs)

    monkeypatch.setattr(layer, "forward", nothing)


@pytest.fixture(scope="module")
def model():
    return fit()


def test_a_lump_is_found_by_the_convolutions(model, monkeypatch):
    assert learners_of(model) == ["linear", "network"]
    assert model.score(X[TEST], SEVERITY[TEST]) > 0.4
    assert abs(np.corrcoef(model.predict(X[TEST]), BMI[TEST])[0, 1]) < 0.12
    assert read_from(model.encode(X)) > 0.4

    silence(monkeypatch, Pyramid)
    blind = fit()
    assert blind.score(X[TEST], SEVERITY[TEST]) < 0.1
    assert read_from(blind.encode(X)) < 0.1


def test_it_is_found_in_values_on_a_surface_with_a_hole():
    thickness = ((X - TEMPLATE) * vertex_normals(TEMPLATE, FACES)).sum(2)
    thickness[:, :30] = np.nan
    model = fit(thickness, Mesh(FACES, template=TEMPLATE))
    assert model.score(thickness[TEST], SEVERITY[TEST]) > 0.3
    thickness[0, 100:110] = np.nan
    np.testing.assert_array_equal(np.isnan(model.saliency(thickness[:2])), np.isnan(thickness[:2]))


def test_it_reaches_a_bounded_code():
    fair = fit(cls=FairTransformer, limits=Leakage(0.3))
    assert read_from(fair.transform(X)) > 0.35


@pytest.mark.slow
def test_it_reaches_the_transform_of_fdvae():
    high = SEVERITY > 0
    assert read_from(fit(y=high, cls=FDVAEClassifier).transform(X)) > 0.15


def test_it_is_found_beside_columns():
    frame = pd.DataFrame({"face": list(X), "age": np.arange(len(X)) % 7})
    model = fit(frame, Combined({"face": Mesh(FACES)}))
    assert model.score(frame[TEST], SEVERITY[TEST]) > 0.35


@pytest.mark.slow
def test_the_spiral_encoder_reads_the_pooled_filters_too():
    model = fit(inputs=Mesh(FACES, hidden_channels=(8, 8, 16), end_to_end=True))
    assert model.score(X[TEST], SEVERITY[TEST]) > 0.15


def test_saliency_peaks_at_the_lump(model):
    peaks = np.linalg.norm(model.saliency(X[TEST]), axis=2).argmax(1)
    assert np.mean(np.linalg.norm(TEMPLATE[peaks] - TEMPLATE[PLACES[TEST]], axis=1) < 15) > 0.7
    display = SaliencyDisplay.from_estimator(model, X[-2:])
    assert display.figure_.axes


def test_saving_and_solving_again_change_nothing(model):
    again = pickle.loads(pickle.dumps(model)).reproject(
        X[TRAIN], SEVERITY[TRAIN], sensitive_features=BMI[TRAIN], max_correlation=0.01
    )
    np.testing.assert_allclose(again.predict(X[TEST]), model.predict(X[TEST]), atol=1e-6)
    assert model.predict(X[-1:]) == pytest.approx(model.predict(X[TEST])[-1], abs=1e-8)


@pytest.mark.parametrize("visits", [1, 3])
def test_a_training_row_looks_no_smoother_than_a_new_one(visits, monkeypatch):
    people = np.repeat(np.arange(150), visits)
    scans = X[people] + np.random.default_rng(0).normal(0, 0.02, X[people].shape)
    model = ProjectionFairRegressor(inputs=Mesh(FACES), max_epochs=1, random_state=0)
    model.fit(scans, SEVERITY[people], sensitive_features=BMI[people], groups=people)
    heights, unusual, _ = model.inputs_._marks().double()

    def left(rows):
        return unusual(heights(torch.from_numpy(model._read(rows).read(slice(None))))).std().item()

    assert left(scans) == pytest.approx(left(X[TEST]), rel=0.08)
    first = {name: values[:1] for name, values in model.inputs_._filters["unusual"].items()}
    unusual = Unusual(**first).double()
    assert left(scans) < 0.88 * left(X[TEST])


def cloth(n, mark):
    """Return smooth pictures whose shading shows BMI, with a mark anywhere, and its distances."""
    rng, (down, across) = np.random.default_rng(0), np.mgrid[:24, :24]
    at = rng.uniform(3, 21, (2, n, 1, 1))
    distances = np.hypot(down - at[0], across - at[1])
    ground = gaussian_filter(rng.standard_normal((n, 24, 24)), (0, 4, 4))
    ground += 0.02 * rng.standard_normal(ground.shape) + BMI[:n, None, None] * down / 200
    size = 0.3 * np.exp(0.4 * SEVERITY[:n, None, None])
    return ground + size * mark(distances), distances


@pytest.mark.slow
def test_a_spot_is_found_in_an_image(monkeypatch):
    images, distances = cloth(len(X), lambda d: np.exp(-0.5 * (d / 1.2) ** 2))
    model = fit(images, Image())
    assert model.score(images[TEST], SEVERITY[TEST]) > 0.55
    peaks = model.saliency(images[-100:]).reshape(100, -1).argmax(1)
    assert np.mean(distances[-100:].reshape(100, -1)[np.arange(100), peaks] < 3) > 0.8

    silence(monkeypatch, Pyramid)
    silence(monkeypatch, Textures)
    assert fit(images, Image()).score(images[TEST], SEVERITY[TEST]) < 0.3


@pytest.mark.parametrize("kind", [Mesh(FACES, end_to_end="no"), Image(end_to_end=1)])
def test_end_to_end_is_true_false_or_none(kind):
    with pytest.raises(ValueError, match="end_to_end must be"):
        quick_fit(ProjectionFairRegressor, X[:30], SEVERITY[:30], BMI[:30], inputs=kind)
