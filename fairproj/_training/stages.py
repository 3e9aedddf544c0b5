"""Running a model's stages in turn, from a checkpoint if there is one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from fairproj._training.batches import Data
from fairproj._training.callbacks import KeepBest, Progress, copies
from fairproj._training.checkpoints import Checkpoint, plain_items
from fairproj._training.net import StageNet
from fairproj._training.trial import Trial
from fairproj.nn.model import Model

_BOOKKEEPING = ("batches", "epoch", "train_batch_count", "train_loss_best", "valid_loss_best")


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train, and who looks on."""

    max_epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    patience: int | None  # epochs; None runs them all
    slack: float = 0
    callbacks: Sequence[Any] = ()
    verbose: bool = False
    checkpoint: Checkpoint | None = None


class Log(NamedTuple):
    history: list[dict[str, Any]]  # a row an epoch, with the stages side by side
    stopped_by: str | None  # what ended the first stage, if the checkpoint that it resumed says


def run_stages(
    model: Model, data: Data, schedule: Schedule, columns: Sequence[str], trial: Trial | None = None
) -> Log:
    """Run the model's stages in place, with the first one on `trial`."""
    history: list[dict[str, Any]] = []
    callbacks, verbose, checkpoint = schedule.callbacks, schedule.verbose, schedule.checkpoint
    first, unfinished, stopped_by = 0, None, None
    if checkpoint and (saved := checkpoint.load()):
        model.load_state_dict(saved["model"])
        data.restore(saved["data"])
        history, first, unfinished = saved["history"], saved["stage"], saved["net"]
        stopped_by = saved.get("stopped_by")

    def save(stage: int, net: StageNet | None) -> None:
        if checkpoint:
            state = {"model": model.state_dict(), "data": data.state(), "net": net and net.state()}
            log = {"history": list(map(plain_items, history)), "stopped_by": stopped_by}
            checkpoint.save({**state, **log, "stage": stage})

    for index, stage in list(enumerate(model.stages()))[first:]:
        own: list[Any] = []
        if schedule.patience is not None and stage.monitor and data.split.valid.size:
            slack = 0 if stage.on_code else schedule.slack
            own.append(KeepBest(stage.patience * schedule.patience, slack))
        users = copies(callbacks, closing=index == len(model.stages()) - 1)
        net = StageNet(
            model,
            stage,
            data.encoded(model.eval().encode) if stage.on_code else data,
            columns,
            schedule.weight_decay,
            None if index else trial,
            lr=schedule.learning_rate,
            max_epochs=schedule.max_epochs,
            batch_size=schedule.batch_size,
            callbacks=[*own, *users, *[Progress(stage.prefix)] * verbose],
            device=data.x.device,
            verbose=int(verbose),
        )
        reason = net.run(unfinished if index == first else None, partial(save, index, net))
        stopped_by = stopped_by if index else reason
        history += [{"epoch": epoch + 1} for epoch in range(len(history), len(net.history))]
        for row, logged in zip(history, net.history, strict=False):
            row |= {stage.prefix + k: v for k, v in logged.items() if k not in _BOOKKEEPING}
        save(index + 1, None)
    return Log(history, stopped_by)
