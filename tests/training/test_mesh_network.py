"""A mesh model finds what a linear one cannot, and stops where there is nothing to find."""

import pickle

import numpy as np
import pytest

from fairproj import ProjectionFairClassifier, ProjectionFairRegressor
from fairproj._training.sizes import Sizes
from fairproj._training.trial import Trial
from fairproj.datasets import make_faces
from fairproj.inputs import Mesh
from fairproj.methods import Autoencoder
from tests.inputs.test_meshes import pca_error, vertex_error
from tests.samples import learners_of, lopsided

X, FACES, STRAIN, BMI = lopsided(1600)
TRAIN, TEST = slice(800), slice(800, None)
SMALL = {"inputs": Mesh(FACES, hidden_channels=(4, 4)), "random_state": 0}

pytestmark = pytest.mark.filterwarnings("ignore:The limits remove most")


def fit(y, cls=ProjectionFairRegressor, **parameters):
    model = cls(**SMALL | {"max_epochs": 1} | parameters)
    return model.fit(X[TRAIN], y[TRAIN], sensitive_features=BMI[TRAIN])


@pytest.fixture(scope="module")
def model():
    return fit(STRAIN)


def test_a_lopsided_face_is_read_whichever_way_it_leans(model, monkeypatch):
    assert model.score(X[TEST], STRAIN[TEST]) > 0.45
    assert abs(np.corrcoef(model.predict(X[TEST]), BMI[TEST])[0, 1]) < 0.1

    monkeypatch.setattr(Sizes, "fit", lambda *_: None)
    assert fit(STRAIN).score(X[TEST], STRAIN[TEST]) < 0.1


def test_a_class_is_read_from_it_too():
    high = STRAIN > 0
    assert fit(high, ProjectionFairClassifier).score(X[TEST], high[TEST]) > 0.68


def test_saving_and_solving_again_keep_it(model):
    again = pickle.loads(pickle.dumps(model)).reproject(
        X[TRAIN], STRAIN[TRAIN], sensitive_features=BMI[TRAIN], max_correlation=0.01
    )
    np.testing.assert_allclose(again.predict(X[TEST]), model.predict(X[TEST]), atol=1e-6)


def test_a_network_that_adds_nothing_stops_and_leaves_pca():
    spirals = Mesh(FACES, hidden_channels=(4, 4), end_to_end=True)
    model = fit(X[:, 20, 2], inputs=spirals, max_epochs=50, latent_dim=8)
    assert (model.stopped_by_, learners_of(model)) == ("no_gain", ["linear"])
    assert model.n_epochs_ < 10
    assert "linear in X" in model.limits_["note"].iloc[0]
    error = vertex_error(model.reconstruct(X[TEST]), X[TEST])
    assert error == pytest.approx(pca_error(X[TRAIN], X[TEST], 8), rel=1e-3)


@pytest.mark.slow
def test_the_pooled_networks_keep_pca_and_learn_a_bend():
    flat = fit(X[:, 20, 2], inputs=Mesh(FACES), max_epochs="auto", latent_dim=8)
    error = vertex_error(flat.reconstruct(X[TEST]), X[TEST])
    assert error == pytest.approx(pca_error(X[TRAIN], X[TEST], 8), rel=0.03)

    bent = make_faces(600, resolution=9, hinge=60, random_state=0)
    (old, new), traits = np.split(bent.vertices, [500]), bent.traits[:500]
    model = ProjectionFairRegressor(inputs=Mesh(FACES), latent_dim=3, random_state=0)
    model.fit(old, traits["bmi"], sensitive_features=traits["height"])
    assert vertex_error(model.reconstruct(new), new) < 0.85 * pca_error(old, new, 3)


def test_the_trial_spares_a_network_that_gains(monkeypatch):
    bent = make_faces(500, resolution=9, hinge=60, random_state=0).vertices
    model = Autoencoder(inputs=Mesh(FACES), latent_dim=3, max_epochs=10, random_state=0)
    verdicts, is_passed = [], Trial.is_passed
    monkeypatch.setattr(Trial, "is_passed", lambda t: verdicts.append(is_passed(t)) or verdicts[0])
    assert (model.fit(bent).stopped_by_, verdicts) == ("max_epochs", [])  # it needs no trial

    monkeypatch.setattr(Mesh, "_may_stay_linear", lambda *_: True)
    assert (model.fit(bent).stopped_by_, verdicts) == ("max_epochs", [True])


def test_there_is_no_trial_without_early_stopping():
    model = Autoencoder(**SMALL, max_epochs=8, early_stopping=False).fit(X[TRAIN])
    assert (model.stopped_by_, model.n_epochs_) == ("max_epochs", 8)
