"""Features of images from a frozen pretrained model, each computed once in a process."""

from __future__ import annotations

import hashlib
import inspect
import threading
from collections import OrderedDict
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import interpolate

from fairproj._extras import import_optional
from fairproj.nn.precision import has_bfloat16

_CACHE_BYTES = 2**28
_ENTRY_BYTES = 400  # the key, and Python's own records
_BATCH = 16
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


class _Cache:
    """Features by image, of which the least recently used go first."""

    def __init__(self) -> None:
        self.entries: OrderedDict[tuple, np.ndarray] = OrderedDict()
        self.size, self.lock = 0, threading.Lock()

    def get(self, key: tuple) -> np.ndarray | None:
        with self.lock:
            if key in self.entries:
                self.entries.move_to_end(key)
            return self.entries.get(key)

    def put(self, key: tuple, features: np.ndarray) -> None:
        with self.lock:
            if key not in self.entries:
                self.entries[key] = features
                self.size += features.nbytes + _ENTRY_BYTES
            while self.size > _CACHE_BYTES:
                self.size -= self.entries.popitem(last=False)[1].nbytes + _ENTRY_BYTES


_cache = _Cache()


class Pretrained:
    """A vision model from `transformers`, with a fingerprint of all that decides its features."""

    def __init__(self, name: str, precision: str, device: str) -> None:
        transformers = import_optional("transformers", "A pretrained encoder")
        try:
            model = transformers.AutoModel.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            )
        except (OSError, ValueError) as error:
            raise ValueError(
                f"encoder={name!r} could not be loaded. Give the hub name or the folder of a model "
                f"that has safetensors weights and no code of its own. The cause: {error}"
            ) from error
        if model.main_input_name != "pixel_values":
            raise ValueError(f"encoder={name!r} does not take images. Name a vision model.")
        settings = _IMAGENET | _preprocessing(name)
        self.mean, self.std = (
            torch.tensor(settings[key], device=device).view(-1, 1, 1) for key in _IMAGENET
        )
        digest = hashlib.sha256()
        # By value alone: transformers renames and reorders weights between its versions.
        tensors = [
            self.mean,
            self.std,
            *(p for n, p in model.named_parameters() if "pooler" not in n),
        ]
        for part in sorted(
            hashlib.sha256(t.detach().cpu().numpy().tobytes()).digest() for t in tensors
        ):
            digest.update(part)
        self.fingerprint = digest.hexdigest()
        self.dtype, self.device = getattr(torch, precision), device
        self.model = model.to(device, self.dtype).eval()
        resizes = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if resizes else {}

    def embed(self, images: np.ndarray, low: float, high: float, size: int) -> np.ndarray:
        """Return the features of (n, height, width, channels) images with values in a range."""
        setting = self.fingerprint, self.dtype, size, low, high, images.shape[1:], images.dtype.str
        keys = [(setting, hashlib.sha256(image.tobytes()).digest()) for image in images]
        found = {key: _cache.get(key) for key in keys}
        new = list({key: row for row, key in enumerate(keys) if found[key] is None}.values())
        for start in range(0, len(new), _BATCH):
            rows = new[start : start + _BATCH]
            pixels = (images[rows].astype(np.float32) - low) / (high - low)
            for row, features in zip(rows, self._features(pixels, size), strict=True):
                found[keys[row]] = kept = features.copy()
                _cache.put(keys[row], kept)
        return np.array([found[key] for key in keys], dtype=np.float64)

    @torch.inference_mode()
    def _features(self, pixels: np.ndarray, size: int) -> np.ndarray:
        x = torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2)
        x = interpolate(x, (size, size), mode="bicubic", antialias=True).clamp(0, 1)
        x = (x.expand(-1, 3, -1, -1) - self.mean) / self.std
        states = self.model(pixel_values=x.to(self.dtype), **self.options).last_hidden_state.float()
        # A transformer's class token, or a convolutional network's mean over the image.
        return (states[:, 0] if states.ndim == 3 else states.mean((2, 3))).cpu().numpy()


def choose_precision(asked: str, device: str) -> str:
    if asked not in ("auto", "float32", "bfloat16"):
        raise ValueError(f'precision must be "auto", "float32" or "bfloat16"; got {asked!r}.')
    if asked != "auto":
        return asked
    # A GPU is fast enough in float32.
    return "bfloat16" if device == "cpu" and has_bfloat16("cpu") else "float32"


def load(name: str, precision: str, device: str) -> Pretrained:
    """Return the model, loaded anew only if its folder has changed."""
    files = sorted(Path(name).iterdir()) if Path(name).is_dir() else []
    stamp = tuple((file.name, file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    return _load(name, precision, device, stamp)


@lru_cache(maxsize=2)
def _load(name: str, precision: str, device: str, stamp: tuple) -> Pretrained:
    return Pretrained(name, precision, device)


def _preprocessing(name: str) -> dict:
    """Return the model's pixel statistics, read as data: its processor class needs torchvision."""
    base = import_optional("transformers.image_processing_base", "A pretrained encoder")
    try:
        return base.ImageProcessingMixin.get_image_processor_dict(name)[0]
    except OSError:  # the model has no such file
        return {}
