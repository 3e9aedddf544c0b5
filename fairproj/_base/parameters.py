"""The parameters that every network estimator has: their checks and automatic values."""

from __future__ import annotations

import os
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_random_state

from fairproj._arguments import check_number
from fairproj._training.batches import Split, n_batches
from fairproj._training.callbacks import check_callbacks
from fairproj._training.checkpoints import Checkpoint
from fairproj._training.kind import InputKind, Pace
from fairproj._training.stages import Schedule

_AUTO_EPOCHS = (4, 100)
_LEAST_PATIENCE = 2


def check_parameters(model: Any) -> None:
    if not isinstance(model.inputs, InputKind | None):
        raise ValueError(
            "inputs must be None or an input kind from fairproj.inputs, such as Table(); "
            f"got {model.inputs!r}."
        )
    check_number("latent_dim", model.latent_dim, 1, whole=True)
    check_number("validation_fraction", model.validation_fraction, 0, 1)
    for name, low in [("max_epochs", 1), ("batch_size", 2), ("learning_rate", 1e-12)]:
        if (value := getattr(model, name)) != "auto":
            check_number(name, value, low, whole=isinstance(low, int))
    for field in fields(model):
        value = getattr(model, field.name)
        if field.name.endswith("_weight"):
            check_number(field.name, value, 0)
        if field.type == "bool" and not isinstance(value, bool | np.bool_):
            raise ValueError(f"{field.name} must be True or False; got {value!r}.")
    if not isinstance(model.callbacks, list | tuple | None):
        raise ValueError(f"callbacks must be a list or None; got {model.callbacks!r}.")
    check_callbacks(model.callbacks or [])
    if not isinstance(model.checkpoint_dir, str | os.PathLike | None):
        raise ValueError(f"checkpoint_dir must be a folder or None; got {model.checkpoint_dir!r}.")


def draw_seed(model: Any) -> int:
    # A fit can only be resumed if it draws the same folds again.
    resumable = model.random_state is None and model.checkpoint_dir is not None
    return int(check_random_state(0 if resumable else model.random_state).randint(2**31 - 1))


def training_device(model: Any) -> torch.device:
    if model.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=model.device).device
    except (AssertionError, RuntimeError, TypeError) as error:
        raise ValueError(
            f'device={model.device!r} is not available here. Use "auto" or "cpu".'
        ) from error


def make_schedule(model: Any, pace: Pace, split: Split, checkpoint: Checkpoint | None) -> Schedule:
    batch_size = pace.batch_size if model.batch_size == "auto" else int(model.batch_size)
    if split.unlabelled.size:  # Algorithm 1 gives half of each batch to the unlabelled rows
        batch_size = max(batch_size // 2, 2)
    steps = n_batches(split.train.shape[1], batch_size)
    epochs = np.clip(round(pace.steps / steps), *_AUTO_EPOCHS)
    patience = np.clip(round(pace.patience / steps), _LEAST_PATIENCE, _AUTO_EPOCHS[1] // 5)
    return Schedule(
        max_epochs=int(epochs if model.max_epochs == "auto" else model.max_epochs),
        batch_size=batch_size,
        learning_rate=pace.learning_rate if model.learning_rate == "auto" else model.learning_rate,
        weight_decay=pace.weight_decay,
        patience=int(patience) if model.early_stopping else None,
        slack=pace.slack,
        callbacks=model.callbacks or [],
        verbose=bool(model.verbose),
        checkpoint=checkpoint,
    )
