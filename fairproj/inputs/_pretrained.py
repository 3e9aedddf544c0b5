"""Features of images from a frozen pretrained model, each computed once in a process."""

from __future__ import annotations

import hashlib
import inspect
import threading
from collections import OrderedDict
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch.nn.functional import interpolate

from fairproj._arguments import check_choice
from fairproj.inputs import _towers
from fairproj.nn.precision import has_bfloat16

RECIPE = 2  # how features are taken; a fitted model keeps its own

_CACHE_BYTES = 2**28
_ENTRY_BYTES = 400  # the key, and Python's own records
_BATCH = 16
_LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601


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
    """A vision model from `transformers`, with a fingerprint of all that decides its features.

    Recipe 1 serves the models that were fitted with it. It takes any first token for a class
    token, lets ViT-MAE mask, always normalises, and has only the weights in its fingerprint.
    """

    def __init__(
        self, name: str, revision: str | None, precision: str, device: str, recipe: int
    ) -> None:
        model = _towers.load_tower(name, revision)
        preprocessing = _towers.read_preprocessing(name, revision)
        if recipe == 1:
            statistics = [preprocessing["image_mean"], preprocessing["image_std"]]
            state, configuration = dict(model.named_parameters()), ""
            self.pooling, self.unmasks = "first", False
        else:
            statistics = _towers.pixel_statistics(model, preprocessing)
            state = {n: t for n, t in model.state_dict().items() if t.is_floating_point()}
            configuration = _towers.read_configuration(name, revision)
            self.pooling, self.unmasks = (
                _towers.pooling(model),
                model.config.model_type == "vit_mae",
            )
        if self.unmasks:
            model.config.mask_ratio = 0.0
        self.mean, self.std = (torch.tensor(s, device=device).view(-1, 1, 1) for s in statistics)
        # A pooler that the file lacks is drawn at random, and no feature passes through one.
        weights = (tensor for key, tensor in state.items() if "pooler" not in key)
        self.fingerprint = _towers.fingerprint([self.mean, self.std, *weights], configuration)
        self.is_grey = recipe > 1 and len(self.mean) == 1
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
        if not self.is_grey:
            x = x.expand(-1, 3, -1, -1)
        elif x.shape[1] == 3:
            x = (x * x.new_tensor(_LUMA).view(-1, 1, 1)).sum(1, keepdim=True)
        output = self._run(((x - self.mean) / self.std).to(self.dtype))
        if self.pooling == "own":
            return output.pooler_output.float().cpu().numpy()
        states = output.last_hidden_state.float()
        if states.ndim == 4:  # a convolutional network's
            return states.mean((2, 3)).cpu().numpy()
        return (states[:, 0] if self.pooling == "first" else states.mean(1)).cpu().numpy()

    def _run(self, x: torch.Tensor) -> Any:
        options: dict[str, Any] = dict(self.options)
        if self.unmasks:  # or it would shuffle the patches, with torch's global generator
            n_patches = (x.shape[2] // self.model.config.patch_size) ** 2
            options["noise"] = torch.arange(n_patches, device=x.device).expand(len(x), -1)
        try:
            return self.model(pixel_values=x, **options)
        except torch.OutOfMemoryError:
            raise
        except (AssertionError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(
                f"The encoder failed on images of {x.shape[2]} pixels a side. Set size to that "
                f"which it was trained on, or name another encoder. The cause: {error}"
            ) from error


def choose_precision(asked: str, device: str) -> str:
    if check_choice("precision", asked, Literal["auto", "float32", "bfloat16"]) != "auto":
        return asked
    # A GPU is fast enough in float32.
    return "bfloat16" if device == "cpu" and has_bfloat16("cpu") else "float32"


def load(name: str, revision: str | None, precision: str, device: str, recipe: int) -> Pretrained:
    """Return the model, loaded anew only if its folder has changed."""
    files = sorted(Path(name).iterdir()) if Path(name).is_dir() else []
    stamp = tuple((file.name, file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    return _load(name, revision, precision, device, recipe, stamp)


@lru_cache(maxsize=2)
def _load(
    name: str, revision: str | None, precision: str, device: str, recipe: int, stamp: tuple
) -> Pretrained:
    return Pretrained(name, revision, precision, device, recipe)
