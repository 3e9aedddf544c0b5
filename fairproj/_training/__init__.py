"""Training for every method and input kind."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fairproj._training.batches import Data
from fairproj._training.callbacks import KeepBest, Progress
from fairproj._training.net import StageNet
from fairproj.nn.model import Model

_BOOKKEEPING = ("batches", "epoch", "train_batch_count")


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    max_epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    patience: int | None  # epochs; None runs them all


def train(
    model: Model,
    data: Data,
    schedule: Schedule,
    *,
    columns: Sequence[str],
    callbacks: Sequence[Any],
    verbose: bool,
) -> list[dict[str, Any]]:
    """Run the model's stages in place. Return a row an epoch, with the stages side by side."""
    history: list[dict[str, Any]] = []
    for stage in model.stages():
        own: list[Any] = []
        if schedule.patience is not None and stage.monitor and data.split.valid.size:
            own.append(KeepBest(schedule.patience))
        if verbose:
            own.append(Progress(stage.prefix.rstrip("_") or "training"))
        net = StageNet(
            model,
            stage,
            data.encoded(model.eval().encode) if stage.on_code else data,
            columns,
            schedule.weight_decay,
            lr=schedule.learning_rate,
            max_epochs=schedule.max_epochs,
            batch_size=schedule.batch_size,
            callbacks=[*own, *callbacks],
            device=data.x.device,
            verbose=int(verbose),
        )
        net.run()
        history += [{"epoch": epoch + 1} for epoch in range(len(history), len(net.history))]
        for row, logged in zip(history, net.history, strict=False):
            row |= {stage.prefix + k: v for k, v in logged.items() if k not in _BOOKKEEPING}
    return history
