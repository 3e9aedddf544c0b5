"""Finding the vision tower in a `transformers` model, and what it expects of its pixels."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairproj._extras import import_optional

_PURPOSE = "A pretrained encoder"
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_CLASS_TOKENS = ("cls_token", "class_embedding", "class_token")


def load_tower(name: str, revision: str | None) -> Any:
    transformers = import_optional("transformers", _PURPOSE)
    try:
        model = transformers.AutoModel.from_pretrained(
            name,
            revision=revision,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
        )
    except ImportError as error:
        raise ValueError(f"encoder={name!r} needs another package. Install it: {error}") from error
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(
            f"encoder={name!r} could not be loaded. Give the hub name or the folder of a model "
            f"that has safetensors weights and no code of its own. The cause: {error}"
        ) from error
    if model.main_input_name == "pixel_values":
        return model
    if not hasattr(model, "vision_model"):  # as CLIP and SigLIP have, beside their text tower
        raise ValueError(f"encoder={name!r} does not take images. Name a vision model.")
    return model.vision_model


def pooling(tower: Any) -> str:
    """Say what stands for an image: the "first" token, the "mean" of all, or the model's "own"."""
    if _is_timm(tower):  # whose states have no one layout
        return "own"
    has_token = any(name.endswith(_CLASS_TOKENS) for name, _ in tower.named_parameters())
    return "first" if has_token else "mean"


def _is_timm(tower: Any) -> bool:
    return hasattr(tower, "timm_model")


def read_preprocessing(name: str, revision: str | None) -> dict[str, Any]:
    """Return the processor's settings, read as data: its class needs torchvision."""
    base = import_optional("transformers.image_processing_base", _PURPOSE)
    try:
        return (
            _IMAGENET
            | base.ImageProcessingMixin.get_image_processor_dict(name, revision=revision)[0]
        )
    except OSError:  # the model has no such file
        return dict(_IMAGENET)


def pixel_statistics(tower: Any, preprocessing: dict[str, Any]) -> list[list[float]]:
    """Return the mean and the spread for each channel that the tower takes, of pixels in 0-1."""
    n_channels = getattr(tower.config, "num_channels", 3)
    statistics = [preprocessing[key] for key in _IMAGENET]
    if _is_timm(tower):
        settings = tower.config.pretrained_cfg
        n_channels, statistics = settings["input_size"][0], [settings["mean"], settings["std"]]
    if n_channels not in (1, 3):
        raise ValueError(
            f"The encoder takes {n_channels} channels, and only encoders of grey or RGB images "
            "are supported. Set encoder to one of those."
        )
    if not preprocessing.get("do_normalize", True):
        statistics = [0.0, 1.0]
    return [
        np.resize(s if n_channels == 3 else np.mean(s), n_channels).tolist() for s in statistics
    ]


def read_configuration(name: str, revision: str | None) -> str:
    """Return the model's own file. Once loaded, it has defaults that change with transformers."""
    reader = import_optional("transformers", _PURPOSE).PretrainedConfig
    settings = reader.get_config_dict(name, revision=revision)[0]
    kept = {k: v for k, v in settings.items() if k[0] != "_" and k != "transformers_version"}
    return json.dumps(kept, sort_keys=True)


def fingerprint(tensors: Iterable[Tensor], text: str = "") -> str:
    # By value alone: transformers renames and reorders weights between its versions.
    parts = sorted(hashlib.sha256(t.detach().cpu().numpy().tobytes()).digest() for t in tensors)
    return hashlib.sha256(b"".join(parts) + text.encode()).hexdigest()
