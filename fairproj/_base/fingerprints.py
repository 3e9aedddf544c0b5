"""Telling one fit from another, so that each finds its own checkpoint."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import MISSING, fields
from itertools import chain
from typing import Any

import numpy as np

from fairproj._data.labels import Labels
from fairproj._learners.memorised import digest
from fairproj._training.checkpoints import Checkpoint
from fairproj._training.rows import Rows
from fairproj.limits import Limit

_ADDED = ("revision", "end_to_end")  # input kinds' parameters that are left out of the hash if None
_NO_EFFECT = ("checkpoint_dir", "verbose", "device", "random_state")


def find_checkpoint(estimator: Any, seed: int, x: Rows, labels: Labels) -> Checkpoint | None:
    """Return the checkpoint that is named by a hash of all that decides a fit, if one is wanted.

    Parameters left at their defaults are skipped, so that a new one does not orphan checkpoints.
    """
    if estimator.checkpoint_dir is None:
        return None
    parameters = {
        field.name: described
        for field in fields(estimator)
        if field.init and field.name not in _NO_EFFECT
        if (described := _describe(getattr(estimator, field.name))) != _describe(field.default)
    }
    setting = json.dumps([type(estimator).__name__, parameters, seed, x.device.type])
    known = [a.astype(np.float32) for a in (labels.y, labels.s, labels.weights)]
    known += [] if labels.groups is None else [labels.groups.astype("<i8")]
    fingerprint = digest(chain([np.array([setting.encode()])], known, map(x.read, x.blocks())))
    return Checkpoint(estimator.checkpoint_dir, fingerprint[:32])


def _describe(value: Any, depth: int = 0) -> Any:
    """Return what JSON can hold of a parameter, the same in every process."""
    if value is MISSING or depth > 8:
        return None
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Limit):
        return repr(value)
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
    parameters = {k: v for k, v in parameters.items() if not (k in _ADDED and v is None)}
    return [type(value).__qualname__, _describe(parameters, depth + 1)]
