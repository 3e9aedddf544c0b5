"""The parameters that every estimator has: their checks and automatic values."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
import torch
from sklearn.utils import check_random_state

from fairproj._arguments import check_number
from fairproj._data.folds import Split
from fairproj._schema import Saved
from fairproj._training.batches import n_batches
from fairproj._training.checkpoints import Checkpoint
from fairproj._training.stages import Schedule
from fairproj._training.user_callbacks import check_callbacks
from fairproj.inputs._kind import InputKind, Pace

_AUTO_EPOCHS = (4, 100)
_LEAST_PATIENCE = 2


@dataclass(kw_only=True, repr=False, eq=False)
class Parameters(Saved):
    """Each subclass that adds a parameter needs this same decorator."""

    inputs: InputKind | None = None
    latent_dim: int = 32
    max_epochs: int | Literal["auto"] = "auto"
    batch_size: int | Literal["auto"] = "auto"
    learning_rate: float | Literal["auto"] = "auto"
    early_stopping: bool = True
    validation_fraction: float = 0.2
    callbacks: Sequence[Any] | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None
    device: str | torch.device = "auto"
    random_state: int | np.random.RandomState | None = None
    verbose: int = 0

    def _check_parameters(self) -> None:
        if not isinstance(self.inputs, InputKind | None):
            raise ValueError(
                "inputs must be None or an input kind from fairproj.inputs, such as Table(); "
                f"got {self.inputs!r}."
            )
        check_number("latent_dim", self.latent_dim, 1, whole=True)
        check_number("validation_fraction", self.validation_fraction, 0, 1)
        for name, low in [("max_epochs", 1), ("batch_size", 2), ("learning_rate", 1e-12)]:
            if (value := getattr(self, name)) != "auto":
                check_number(name, value, low, whole=isinstance(low, int))
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name.endswith("_weight"):
                check_number(field.name, value, 0)
            if field.type == "bool" and not isinstance(value, bool | np.bool_):
                raise ValueError(f"{field.name} must be True or False; got {value!r}.")
        if not isinstance(self.callbacks, list | tuple | None):
            raise ValueError(f"callbacks must be a list or None; got {self.callbacks!r}.")
        check_callbacks(self.callbacks or [])
        if not isinstance(self.checkpoint_dir, str | os.PathLike | None):
            raise ValueError(
                f"checkpoint_dir must be a folder or None; got {self.checkpoint_dir!r}."
            )

    def _seed(self) -> int:
        # A fit can only be resumed if it draws the same folds again.
        resumable = self.random_state is None and self.checkpoint_dir is not None
        return int(check_random_state(0 if resumable else self.random_state).randint(2**31 - 1))

    def _training_device(self) -> torch.device:
        if self.device == "auto":
            return torch.device("cuda" if torch.cuda.is_available() else "cpu")
        try:
            return torch.empty(0, device=self.device).device
        except (AssertionError, RuntimeError, TypeError) as error:
            raise ValueError(
                f'device={self.device!r} is not available here. Use "auto" or "cpu".'
            ) from error

    def _schedule(self, pace: Pace, split: Split, checkpoint: Checkpoint | None) -> Schedule:
        batch_size = pace.batch_size if self.batch_size == "auto" else int(self.batch_size)
        if split.unlabelled.size:  # Algorithm 1 gives half of each batch to the unlabelled rows
            batch_size = max(batch_size // 2, 2)
        steps = n_batches(split.train.shape[1], batch_size)
        epochs = np.clip(round(pace.steps / steps), *_AUTO_EPOCHS)
        patience = np.clip(round(pace.patience / steps), _LEAST_PATIENCE, _AUTO_EPOCHS[1] // 5)
        return Schedule(
            max_epochs=int(epochs if self.max_epochs == "auto" else self.max_epochs),
            batch_size=batch_size,
            learning_rate=pace.learning_rate
            if self.learning_rate == "auto"
            else self.learning_rate,
            weight_decay=pace.weight_decay,
            patience=int(patience) if self.early_stopping else None,
            slack=pace.slack,
            callbacks=self.callbacks or [],
            verbose=bool(self.verbose),
            checkpoint=checkpoint,
        )
