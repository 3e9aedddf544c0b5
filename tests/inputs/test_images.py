import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback

from fairproj import ProjectionFairClassifier, ProjectionFairRegressor
from fairproj.exceptions import FairnessWarning
from fairproj.inputs import Combined, Image, _pretrained
from fairproj.methods import Autoencoder, BetaVAEClassifier
from fairproj.metrics import max_abs_correlation
from fairproj.nn.augmentation import erase, jitter
from fairproj.plotting import ImageStripDisplay
from tests.samples import quick, quick_fit


def pictures(n, seed=0, shape=(8, 8, 3)):
    """The top half shows the attribute, the bottom half a cause of y."""
    rng = np.random.default_rng(seed)
    s, cause = rng.standard_normal((2, n))
    images = rng.normal(128, 8, (n, *shape))
    images.T[..., : shape[0] // 2, :] += 25 * s
    images.T[..., shape[0] // 2 :, :] += 25 * cause
    return images.clip(0, 255).astype(np.uint8), cause + s, s


X, Y, S = pictures(60)


def regress(X, kind=None, y=Y, s=S, **parameters):
    return quick_fit(ProjectionFairRegressor, X, y, s, inputs=kind or Image(), **parameters)


@pytest.mark.slow
def test_a_fair_prediction_and_its_effect():
    (images, y, s), (new, y_new, s_new) = pictures(2000), pictures(2000, seed=1)
    fair, free = (regress(images, None, y, s, max_correlation=m, max_epochs=4) for m in (0.01, 1))
    assert max_abs_correlation(None, fair.predict(new), sensitive_features=s_new) < 0.12
    assert max_abs_correlation(None, free.predict(new), sensitive_features=s_new) > 0.6
    assert fair.score(new, y_new) > 0.4
    effect = fair.effect(-1, 1)
    assert abs(effect[:4].mean()) < effect[4:].mean() / 3


@pytest.mark.parametrize(("shape", "cost"), [((8, 8), 1), ((16, 16), 0.5), ((32, 32, 3), 0.05)])
def test_a_vae_pays_less_for_the_code_of_a_larger_picture(shape, cost):
    images, y, s = pictures(40, shape=shape)
    last = quick_fit(BetaVAEClassifier, images, pd.Series(y), s, inputs=Image(), beta=2).history_[
        -1
    ]
    expected = last["train_reconstruction"] + 2 * cost * last["train_divergence"]
    assert last["train_loss"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("shape", [(37, 53), (37, 53, 3), (1, 2, 5)])
def test_any_size_and_channels(shape):
    images = pictures(30, shape=shape)[0]
    rebuilt = quick(Autoencoder, inputs=Image()).fit(images).reconstruct(images)
    assert rebuilt.shape == images.shape
    assert rebuilt.mean() == pytest.approx(images.mean(), abs=15)


class Watch(Callback):
    def __init__(self):
        self.stored = []

    def on_train_begin(self, net, X, **_):
        self.stored.append(X.dtype)


def test_bytes_stay_bytes_and_equal_floats():
    watch = Watch()
    regress(X, max_correlation=None, callbacks=[watch])
    assert watch.stored == [torch.uint8]
    for kind in (Image(), Image(end_to_end=True)):
        floats, whole = (regress(x, kind, limits=[]).encode(x) for x in (X / 255, X))
        np.testing.assert_allclose(floats, whole, atol=0.02)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (X[:5].transpose(0, 3, 1, 2), r"\(3, 8, 8\).*\(8, 8, 3\)"),
        (X / 255, "from 0 to 255"),
        (np.where(np.arange(60)[:, None, None, None] == 4, np.nan, X), "Row 4"),
        ([X[0], X[1, :4]], "Row 1"),
    ],
)
def test_predict_refuses_other_images(given, message):
    with pytest.raises(ValueError, match=message):
        regress(X).predict(given)


@pytest.mark.parametrize(
    ("given", "kind", "message"),
    [
        (X.transpose(0, 3, 1, 2), Image(), "channels first"),
        (X.reshape(60, -1), Image(), "Reshape"),
        (X, Image(size=32), "pretrained encoder"),
        (X[..., :2], Image(encoder="unused"), "grey or RGB"),
    ],
)
def test_fit_refusals(given, kind, message):
    with pytest.raises(ValueError, match=message):
        regress(given, kind)


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
def test_a_class_of_one_row_is_still_solved_on():
    y = ["rare"] + ["a"] * 29 + ["b"] * 30
    model = quick(ProjectionFairClassifier, inputs=Image()).fit(X, y, sensitive_features=S)
    assert np.isfinite(model.decision_function(X)).all()


def test_jitter_moves_and_mirrors_whole_images():
    images = torch.arange(64.0).view(1, 8, 8, 1).repeat(200, 1, 1, 1)
    generator = torch.Generator().manual_seed(0)
    assert torch.equal(jitter(images, 0, False, generator), images)
    moved = jitter(images, 1 / 8, False, generator)[:, 4, 4, 0] - 36
    assert set(moved.tolist()) == {8 * down + right for down in (-1, 0, 1) for right in (-1, 0, 1)}
    assert set(jitter(images, 0, True, generator)[:, 0, 0, 0].tolist()) == {0, 7}


def test_the_encoder_sees_an_erased_image_and_the_decoder_a_whole_one():
    class Compare(Callback):
        def on_batch_begin(self, net, batch, **_):
            hidden[:] = (batch.seen == 0).float().mean(), (batch.x == 0).float().mean()

    hidden = []
    regress(X, Image(end_to_end=True), callbacks=[Compare()])
    assert hidden[0] > 0.05 > hidden[1]
    assert erase(torch.ones(50, 8, 8, 1), 0, torch.Generator()).all()


@pytest.mark.slow
def test_under_separation_a_network_trains_on_rows_with_no_skew():
    class Agreement(Callback):
        def on_train_begin(self, net, **_):
            shares.clear()

        def on_batch_begin(self, net, batch, **_):
            shares.append((batch.y[:, 1] == batch.s[:, 0]).float().mean())

    images, y = pictures(2000)[0], np.arange(2000) % 2
    s, shares, watch = np.where(np.arange(2000) % 10 < 8, y, 1 - y), [], Agreement()
    model = quick(ProjectionFairClassifier, inputs=Image(), callbacks=[watch], max_epochs=1)
    for criterion, agreement in [("separation", 0.5), ("independence", 0.8)]:
        with warnings.catch_warnings(action="ignore", category=FairnessWarning):
            model.set_params(criterion=criterion).fit(images, y, sensitive_features=s)
        assert torch.stack(shares).mean().item() == pytest.approx(agreement, abs=0.03)


def test_images_beside_columns():
    frame = pd.DataFrame({"photo": list(X), "age": np.arange(60)})
    model = regress(frame, Combined({"photo": Image()}), max_epochs=30)
    assert model.effect(-1, 1)["photo"].shape == (8, 8, 3)
    strip = ImageStripDisplay.from_estimator(model, [-1, 0, 1], title="$y$")
    assert strip.ax_.images[0].get_array().shape == (8, 24, 3)
    assert not strip.ax_.title.get_parse_math()
    strip = ImageStripDisplay.from_estimator(model, [-1, 1], per="target")
    np.testing.assert_allclose(strip.frames, list(model.traverse([-1, 1], per="target")["photo"]))


def save_encoder(folder, seed):
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=16, patch_size=8
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        transformers.Dinov2Model(config).save_pretrained(folder)
    return Image(encoder=str(folder), size=16, precision="float32")


def test_a_search_embeds_each_image_once(tmp_path, monkeypatch):
    kind, embedded, features = save_encoder(tmp_path, 0), [], _pretrained.Pretrained._features

    def counting(self, pixels, size):
        embedded.append(len(pixels))
        return features(self, pixels, size)

    monkeypatch.setattr(_pretrained.Pretrained, "_features", counting)
    search = GridSearchCV(quick(ProjectionFairRegressor, inputs=kind), {"latent_dim": [2, 4]}, cv=2)
    assert search.fit(X, Y, sensitive_features=S).best_score_ > 0.1
    assert sum(embedded) == len(X)
    assert "Illustration" in ImageStripDisplay.from_estimator(search, [-1, 1]).ax_.get_xlabel()


def test_the_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(_pretrained, "_cache", _pretrained._Cache())
    monkeypatch.setattr(_pretrained, "_CACHE_BYTES", 5000)
    model = regress(X[..., 0], save_encoder(tmp_path, 1))
    assert 0 < len(_pretrained._cache.entries) < 12
    assert model.reconstruct(X[..., 0]).shape == (60, 8, 8)


def test_a_saved_model_refuses_other_weights(tmp_path):
    model = regress(X, save_encoder(tmp_path, 2))
    saved = pickle.dumps(model)
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), model.predict(X))
    save_encoder(tmp_path, 3)
    with pytest.raises(ValueError, match="other weights"):
        pickle.loads(saved).predict(X)


def test_pickled_weights_are_not_loaded(tmp_path):
    kind = save_encoder(tmp_path, 4)
    torch.save(
        transformers.AutoModel.from_pretrained(tmp_path).state_dict(),
        tmp_path / "pytorch_model.bin",
    )
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(ValueError, match="safetensors"):
        regress(X, kind)
