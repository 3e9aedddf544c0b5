"""The two promises: old programs run, and old files open."""

import pickle
import shutil
from unittest import mock

import numpy as np
import pytest

from fairproj import ProjectionFairRegressor
from fairproj._training.net import StageNet
from tests.record import RESUMED, SAVED, SIGNATURES, behaviour, signatures, study
from tests.samples import ESTIMATORS, quick_fit

X, Y, S = study()
FILES = sorted(path.stem for path in SAVED.glob("*.pkl"))


@pytest.fixture(params=FILES)
def saved(request, monkeypatch):
    kind = request.param.split("-")[1]
    if kind == "pretrained":
        pytest.importorskip("transformers")
    monkeypatch.chdir(SAVED)
    model, expected = pickle.loads((SAVED / f"{request.param}.pkl").read_bytes())
    return model, X[kind], expected


def assert_behaves(model, X, expected):
    found = behaviour(model, X)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-4, atol=1e-4, err_msg=name)


def test_a_saved_model_predicts_as_it_did(saved):
    assert_behaves(*saved)


def test_skops_needs_trust_only_in_public_classes(saved):
    skops = pytest.importorskip("skops.io")
    model, X, expected = saved
    content = skops.dumps(model)
    untrusted = skops.get_untrusted_types(data=content)
    assert all(name.startswith("fairproj.") and "._" not in name for name in untrusted), untrusted
    assert_behaves(skops.loads(content, trusted=untrusted), X, expected)


def test_each_estimator_and_kind_has_a_saved_model():
    assert {name.split("-")[0] for name in FILES} >= {cls.__name__ for cls in ESTIMATORS}
    assert {name.split("-")[1] for name in FILES} == set(X)


def test_a_saved_checkpoint_resumes(tmp_path):
    folder = shutil.copytree(SAVED / "checkpoint", tmp_path / "checkpoint")
    arguments = ProjectionFairRegressor, X["table"], Y, S
    with mock.patch.object(
        StageNet, "_train_epoch", autospec=True, side_effect=StageNet._train_epoch
    ) as train:
        resumed = quick_fit(*arguments, checkpoint_dir=folder, **RESUMED)
    assert train.call_count == RESUMED["max_epochs"] - 1
    np.testing.assert_allclose(
        resumed.predict(X["table"]), quick_fit(*arguments, **RESUMED).predict(X["table"]), rtol=1e-3
    )


def test_the_public_signatures_are_those_recorded():
    recorded, now = set(SIGNATURES.read_text(encoding="utf-8").splitlines()), set(signatures())
    assert not recorded - now, "This breaks programs written against a release."
    assert not now - recorded, "Make these private, or promise them with `python -m tests.record`."
