"""Telling one fit from another, and its own rows from new ones, with nothing kept by row."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields
from itertools import chain
from typing import Any

import numpy as np

from fairproj._base.labels import Labels
from fairproj._training.rows import Rows

_NO_EFFECT = ("checkpoint_dir", "verbose", "device", "random_state")


def fingerprint_fit(estimator: Any, seed: int, x: Rows, labels: Labels) -> str:
    """Hash all that decides a fit.

    Parameters left at their defaults are skipped, so that a new one does not orphan checkpoints.
    """
    parameters = {
        field.name: described
        for field in fields(estimator)
        if field.init and field.name not in _NO_EFFECT
        if (described := _describe(getattr(estimator, field.name))) != _describe(field.default)
    }
    setting = json.dumps([type(estimator).__name__, parameters, seed, x.device.type])
    known = (a.astype(np.float32) for a in (labels.y, labels.s, labels.weights))
    return digest(chain([np.array([setting.encode()])], known, map(x.read, x.blocks())))[:32]


def digest(arrays: Iterable[np.ndarray]) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(array.tobytes())
    return total.hexdigest()


def sketch(code: np.ndarray) -> np.ndarray:
    """Return two sums over the rows: one that ignores their order, and one that does not."""
    bounded = np.cos(code)  # the code's own mean is near zero on any rows
    return np.stack([bounded.mean(0), np.cos(np.arange(len(code))) @ bounded / len(code)])


def _describe(value: Any, depth: int = 0) -> Any:
    """Return what JSON can hold of a parameter, the same in every process."""
    if value is MISSING or depth > 8:
        return None
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return sorted([str(key), _describe(item, depth + 1)] for key, item in value.items())
    if isinstance(value, list | tuple | range):
        return [_describe(item, depth + 1) for item in value]
    if hasattr(value, "__qualname__"):
        return value.__qualname__
    if hasattr(value, "__array__"):
        return _describe(np.asarray(value).tolist(), depth + 1)
    parameters = value.get_params(deep=False) if hasattr(value, "get_params") else {}
    return [type(value).__qualname__, _describe(parameters, depth + 1)]
