"""The two promises: old programs run, and old files open."""

import pickle
import shutil
from unittest import mock

import numpy as np
import pytest

from fairproj import FDVAEClassifier, ProjectionFairRegressor
from fairproj._training.net import StageNet
from fairproj.inputs import Combined, Image, Mesh, Table
from fairproj.limits import Correlation
from fairproj.nn import precision
from tests.record import SAVED, SIGNATURES, behaviour, signatures, study
from tests.samples import ESTIMATORS, WRAPPERS, quick_fit

pytestmark = [
    pytest.mark.filterwarnings("ignore:The model's predictions run"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]

X, Y, S = study()
FILES = sorted(f"{path.parent.name}/{path.stem}" for path in SAVED.glob("*/*.pkl"))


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
    expected = {f"{version}/{cls.__name__}" for cls in ESTIMATORS for version in (1, 2, 3, 4)}
    expected |= {f"{version}/{cls.__name__}" for cls in WRAPPERS for version in (2, 3, 4)}
    expected |= {"3/FairTransformer", "4/FairTransformer"}
    assert {name.split("-")[0] for name in FILES} >= expected
    assert {name.split("-")[1] for name in FILES} == set(X)


def test_all_that_we_keep_is_in_the_schema(saved):
    model = saved[0]
    for part in (model, getattr(model, "inputs_", model)):
        assert part.__getstate__()["foreign"] == {}


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
def test_reproject_gives_a_model_of_format_1_what_it_lacks():
    model, _ = pickle.loads((SAVED / "1/ProjectionFairRegressor-table.pkl").read_bytes())
    assert model.limits_["achieved"].isna().all()
    with pytest.raises(ValueError, match="earlier version"):
        model.effect(60, 80, per="target")
    again = model.reproject(X["table"], Y, sensitive_features=S, max_correlation=0.01)
    assert again.limits_["note"].tolist() == ["", ""]  # it knew its own rows and folds again
    assert again.effect(60, 80, per="target")["test"] > 0
    np.testing.assert_allclose(again.predict(X["table"]), model.predict(X["table"]), atol=0.5)


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
@pytest.mark.parametrize("version", [2, 3, 4])
@pytest.mark.parametrize("kind", ["table", "mesh", "combined", "image-textures", "numbers"])
def test_a_saved_model_knows_its_rows_and_folds_again(version, kind):
    kind = kind.removesuffix("-textures" * (version > 3))
    name = "FairRegressor" if kind == "numbers" else "ProjectionFairRegressor"
    model, _ = pickle.loads((SAVED / f"{version}/{name}-{kind}.pkl").read_bytes())
    x, s = X[kind.split("-")[0]], S["sex"] if kind == "numbers" else S
    again = model.reproject(x, Y, sensitive_features=s, limits=model._limits())
    np.testing.assert_allclose(again.predict(x), model.predict(x), atol=0.5)
    reordered = model.reproject(
        x[::-1], Y[::-1], sensitive_features=s[::-1], limits=model._limits()
    )
    assert ["trained on" in one.limits_["note"][0] for one in (again, reordered)] == [False, True]


def test_a_parameter_that_a_file_lacks_takes_its_default():
    state = Mesh(None, align=True).__getstate__()
    del state["parameters"]["hidden_channels"]
    loaded = object.__new__(Mesh)
    loaded.__setstate__(state)
    assert loaded.get_params() == Mesh(None, align=True).get_params()


def test_what_a_user_puts_on_a_model_is_kept():
    model = ProjectionFairRegressor().set_output(transform="pandas")
    model.approved_by = "the board"
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.approved_by == "the board"
    assert vars(loaded) == vars(model)


SMALL = Table(hidden_channels=(4,))
FACES = np.load(SAVED / "study.npz")["faces"]


PIXELS = Image(hidden_channels=(2,))
MESH = Mesh(FACES, hidden_channels=(2,))
GAPS = S.assign(age=S["age"].mask(S.index < 9))


@pytest.mark.parametrize(
    ("release", "cls", "kind", "s", "parameters"),
    [
        (1, ProjectionFairRegressor, "table", S, {"max_correlation": None}),
        (1, ProjectionFairRegressor, "mesh", S, {"inputs": MESH}),
        (1, FDVAEClassifier, "table", S, {"inputs": SMALL}),
        (1, ProjectionFairRegressor, "table", GAPS, {"inputs": SMALL, "semi_supervised": True}),
        (2, ProjectionFairRegressor, "table", S, {"inputs": SMALL, "limits": Correlation(0.1)}),
        (2, ProjectionFairRegressor, "combined", S, {"inputs": Combined({"face": MESH})}),
        (2, ProjectionFairRegressor, "image", S, {"inputs": PIXELS}),
        (4, ProjectionFairRegressor, "mesh", S, {"inputs": MESH}),
        (4, ProjectionFairRegressor, "image", S, {"inputs": PIXELS}),
    ],
)
@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
def test_a_saved_checkpoint_resumes(release, cls, kind, s, parameters, tmp_path, monkeypatch):
    folder = shutil.copytree(SAVED / str(release) / "checkpoint", tmp_path / "checkpoint")
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: False)  # as it was recorded

    def fit(**more):
        with mock.patch.object(
            StageNet, "_train_epoch", autospec=True, side_effect=StageNet._train_epoch
        ) as train:
            options = {"latent_dim": 2, "max_epochs": 3, "device": "cpu", **parameters, **more}
            return quick_fit(cls, X[kind], Y, s, **options), train.call_count

    resumed, epochs_left = fit(checkpoint_dir=folder)
    again, none_left = fit(checkpoint_dir=folder)
    assert none_left == 0
    np.testing.assert_array_equal(again.predict(X[kind]), resumed.predict(X[kind]))
    if release < 4:  # it goes on with the networks that it began with
        monkeypatch.setattr(Mesh, "_learn_filters", lambda *_, **__: None)
        monkeypatch.setattr(Image, "_learn_filters", lambda *_, **__: None)
    whole, epochs = fit()
    assert epochs_left == epochs - 1
    if s is S:
        np.testing.assert_allclose(resumed.encode(X[kind]), whole.encode(X[kind]), atol=1e-3)


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
def test_an_old_checkpoint_of_images_ends_with_the_textures_that_it_had(tmp_path):
    folder = shutil.copytree(SAVED / "2/checkpoint", tmp_path / "checkpoint")
    options = {"latent_dim": 2, "max_epochs": 3, "device": "cpu", "checkpoint_dir": folder}
    model = quick_fit(ProjectionFairRegressor, X["image"], Y, S, inputs=PIXELS, **options)
    _, expected = pickle.loads(
        (SAVED / "3/ProjectionFairRegressor-image-textures.pkl").read_bytes()
    )
    np.testing.assert_allclose(model.predict(X["image"][:5]), expected["predict"], atol=0.01)


def test_the_public_signatures_are_those_recorded():
    recorded, now = set(SIGNATURES.read_text(encoding="utf-8").splitlines()), set(signatures())
    assert not recorded - now, "This breaks programs written against a release."
    assert not now - recorded, "Make these private, or promise them with `python -m tests.record`."
