"""Each family of pretrained encoders gives the features that its own code would."""

import json
import pickle

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.torch import load_file, save_file

from fairproj.inputs import Image, _pretrained

X = np.random.default_rng(0).integers(256, size=(6, 16, 16, 3), dtype=np.uint8)
PIXELS = torch.from_numpy(X / 255).float().permute(0, 3, 1, 2)
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
NORMAL = (PIXELS - MEAN) / STD
LAYERS = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION = LAYERS | {"image_size": 16, "patch_size": 4}
TEXT = LAYERS | {"vocab_size": 8, "bos_token_id": 1, "eos_token_id": 2}
CONFIGURATIONS = {
    "vit": VISION,
    "vit_mae": VISION,
    "ijepa": VISION,
    "siglip_vision_model": VISION,
    "swin": {"image_size": 16, "embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 2},
    "resnet": {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]},
    "clip": {"vision_config": VISION, "text_config": TEXT},
    "siglip": {"vision_config": VISION, "text_config": TEXT},
    "bert": TEXT,
}


def save(folder, family, processor=None, **settings):
    config = transformers.AutoConfig.for_model(family, **CONFIGURATIONS[family] | settings)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.AutoModel.from_config(config).eval().requires_grad_(False)
    model.save_pretrained(folder)
    if processor:
        (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model


def fitted(folder, images=X, size=16, revision=None):
    kind = Image(encoder=folder, revision=revision, size=size, precision="float32")
    kind._learn(images, np.zeros((len(images), 0)), np.random.default_rng(0))
    return kind


def features(kind, images=X):
    return kind._read(images)(slice(None)) * kind.scale_ + kind.mean_


def assert_gives(kind, expected, images=X):
    assert_allclose(features(kind, images), expected, atol=1e-4)


@pytest.mark.parametrize("family", ["swin", "ijepa", "siglip_vision_model", "siglip"])
def test_without_a_class_token_the_patches_are_averaged(family, tmp_path):
    model = save(tmp_path, family)
    tower = model.vision_model if family == "siglip" else model
    assert_gives(fitted(tmp_path), tower(NORMAL).last_hidden_state.mean(1))


@pytest.mark.parametrize("family", ["vit", "clip"])
def test_a_class_token_is_taken(family, tmp_path):
    model = save(tmp_path, family)
    tower = model.vision_model if family == "clip" else model
    assert_gives(fitted(tmp_path), tower(NORMAL).last_hidden_state[:, 0])


def test_a_masked_autoencoder_sees_every_patch(tmp_path):
    model = save(tmp_path, "vit_mae")
    model.config.mask_ratio = 0.0
    kind = fitted(tmp_path)
    assert_gives(kind, model(NORMAL).last_hidden_state[:, 0])
    before = torch.get_rng_state()
    features(kind, 255 - X)
    assert torch.equal(torch.get_rng_state(), before)
    assert np.isfinite(features(fitted(tmp_path, size=26))).all()


def test_a_processor_that_does_not_normalise_is_obeyed(tmp_path):
    model = save(tmp_path, "vit", {"do_normalize": False, "image_mean": None, "image_std": None})
    assert_gives(fitted(tmp_path), model(PIXELS).last_hidden_state[:, 0])


def test_a_model_of_one_channel_takes_grey_or_colour(tmp_path):
    model = save(tmp_path, "vit", {"image_mean": 0.5, "image_std": [0.25]}, num_channels=1)
    luma = torch.einsum("nchw,c->nhw", PIXELS, torch.tensor([0.299, 0.587, 0.114]))
    for images, grey in [(X, luma), (X[..., 0], PIXELS[:, 0])]:
        expected = model((grey[:, None] - 0.5) / 0.25).last_hidden_state[:, 0]
        assert_gives(fitted(tmp_path, images), expected, images)


def test_a_timm_model_has_its_own_statistics_and_pooling(tmp_path):
    timm = pytest.importorskip("timm")
    arguments = {"img_size": 16, "patch_size": 8}
    model = timm.create_model("test_vit", **arguments).eval()
    settings = {
        "num_classes": 1000,
        "model_args": arguments,
        "pretrained_cfg": model.pretrained_cfg,
    }
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "test_vit", **settings}))
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    model.reset_classifier(0)
    assert_gives(fitted(tmp_path), model((PIXELS - mean) / std).detach())


def test_a_change_of_buffers_or_configuration_is_noticed(tmp_path):
    save(tmp_path, "resnet")
    kind, weights = fitted(tmp_path), load_file(tmp_path / "model.safetensors")
    changed = {name: 2 * t if "running_var" in name else t.clone() for name, t in weights.items()}
    save_file(changed, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(ValueError, match="other weights or settings"):
        features(kind)
    save(tmp_path, "resnet", hidden_act="gelu")
    with pytest.raises(ValueError, match="other weights or settings"):
        features(kind)
    save(tmp_path, "resnet")
    assert features(kind).shape == (6, 8)


def test_a_revision_pins_the_weights_the_processor_and_the_configuration(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    repository, pinned, latest = tmp_path / "models--tiny--vit", "a" * 40, "b" * 40
    folder = repository / "snapshots" / pinned
    save(folder, "vit", {"do_normalize": False})
    save(folder.with_name(latest), "vit", {"do_normalize": True}, num_hidden_layers=2)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(latest)
    expected = fitted(folder).fingerprint_
    assert fitted("tiny/vit", revision=pinned).fingerprint_ == expected
    assert fitted("tiny/vit").fingerprint_ != expected
    with pytest.raises(ValueError, match="Leave it out for a folder"):
        fitted(folder, revision=pinned)


def test_a_model_saved_earlier_keeps_its_features(tmp_path, monkeypatch):
    model = save(tmp_path, "swin", {"do_normalize": False})
    with monkeypatch.context() as patch:
        patch.setattr(_pretrained, "RECIPE", 1)
        old = fitted(tmp_path)
    del old._recipe
    assert_gives(pickle.loads(pickle.dumps(old)), model(NORMAL).last_hidden_state[:, 0])
    new = fitted(tmp_path)
    assert_array_equal(features(pickle.loads(pickle.dumps(new))), features(new))


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("bert", {}, "does not take images"),
        ("vit", {"num_channels": 4}, "takes 4 channels"),
        ("vit", {"image_size": 32, "patch_size": 32}, "Set size"),
    ],
)
def test_refusals(family, settings, message, tmp_path):
    save(tmp_path, family, **settings)
    with pytest.raises(ValueError, match=message):
        fitted(tmp_path)
