"""Every method with every input kind: it fits, predicts, decodes and is saved."""

import io
import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from skorch.callbacks import LRScheduler

from fairproj import ProjectionFairRegressor
from fairproj.datasets import make_faces
from fairproj.inputs import Combined, Image, Mesh, Table
from tests.samples import ESTIMATORS, confounded, quick_fit, target_for

N = 97
X, Y, S = confounded(N)
SHAPES = make_faces(N, resolution=5, random_state=0)
MESH = Mesh(SHAPES.faces, hidden_channels=(4, 4))
INPUTS = {
    "table": (Table(), X),
    "mesh": (MESH, SHAPES.vertices),
    "landmarks": (Mesh(None, align=True), SHAPES.vertices),
    "image": (
        Image(hidden_channels=(4,)),
        np.random.default_rng(0).integers(256, size=(N, 9, 6, 3), dtype=np.uint8),
    ),
    "combined": (Combined({"face": MESH}), X.assign(face=list(SHAPES.vertices))),
}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def outputs(model, X):
    names = ["transform", "encode", "predict", "predict_proba"]
    return np.column_stack([getattr(model, name)(X) for name in names if hasattr(model, name)])


def arrays_in(value):
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(item)
    elif hasattr(value, "get_params"):
        yield from arrays_in(value.__getstate__())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_pairing(cls, kind, device):
    inputs, data = INPUTS[kind]
    model = quick_fit(cls, data, Y, S, inputs=inputs, device=device)
    expected = outputs(model, data)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(outputs(model, data), expected)
    np.testing.assert_allclose(outputs(model, data[5:6]), expected[5:6], atol=1e-9)
    assert model.reconstruct(data).shape == data.shape
    if hasattr(model, "effect"):
        low, high = (0.4, 0.6) if target_for(model, Y) is not Y else (60, 80)
        assert model.effect(low, high).shape == data.shape[1:]

    saved = pickle.dumps(model, protocol=2)
    loaded = pickle.loads(saved)
    np.testing.assert_allclose(outputs(loaded, data), expected, atol=1e-9)
    if isinstance(data, np.ndarray):
        np.testing.assert_allclose(loaded.reconstruct(data), model.reconstruct(data), atol=1e-9)
    # No torch object means no device: what a GPU fitted loads anywhere.
    names = {argument for op, argument, _ in pickletools.genops(saved) if op.name == "GLOBAL"}
    ours = {name for name in names if not name.startswith(("numpy", "_codecs", "__builtin__"))}
    assert all(name.startswith("fairproj.") and "._" not in name.replace(" ", ".") for name in ours)
    assert not [array for array in arrays_in(model) if N in array.shape]


def test_joblib_and_callbacks():
    model = quick_fit(
        ProjectionFairRegressor, X, Y, S, callbacks=[LRScheduler("StepLR", step_size=1)]
    )
    file = io.BytesIO()
    joblib.dump(model, file)
    assert b"torch" not in file.getvalue()
    loaded = joblib.load(io.BytesIO(file.getvalue()))
    pd.testing.assert_frame_equal(loaded.reconstruct(X), model.reconstruct(X))


def test_parameters_changed_after_fit_do_not_spoil_the_file():
    model = quick_fit(ProjectionFairRegressor, X, Y, S)
    expected = outputs(model, X)
    model.set_params(latent_dim=3, max_correlation=None, device="cuda", inputs=MESH)
    np.testing.assert_array_equal(outputs(pickle.loads(pickle.dumps(model)), X), expected)


def test_metadata_requests_are_saved_as_plain_values():
    with sklearn.config_context(enable_metadata_routing=True):
        saved = pickle.dumps(ProjectionFairRegressor().set_fit_request(sensitive_features="groups"))
        requests = pickle.loads(saved).get_metadata_routing().fit.requests
    assert requests == {"sensitive_features": "groups", "sample_weight": None, "groups": True}
    assert b"sklearn" not in saved


def test_a_newer_format_is_refused():
    state = ProjectionFairRegressor().__getstate__() | {"format_version": 99}
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        ProjectionFairRegressor().__setstate__(state)
