"""The one skorch net, which runs one stage of any model."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, ParamMapper, PrintLog
from torch import Tensor, nn

from fairproj._training.batches import Data
from fairproj._training.callbacks import StopTraining, keeps_weights, needs_batches
from fairproj._training.checkpoints import callback_state, plain_items, restore_callback
from fairproj._training.quality import describe_scores
from fairproj._training.rows import BATCH_CELLS
from fairproj._training.step import Step, load
from fairproj._training.trial import Trial
from fairproj.nn.model import Batch, Model, Stage, Terms, Update
from fairproj.nn.residual import return_to_pca


class StageNet(NeuralNet):
    """Run a stage's steps, an epoch at a time.

    What is validated, and kept at the end, is a moving average of the weights.
    """

    def __init__(
        self,
        module: Model,
        stage: Stage,
        data: Data,
        columns: Sequence[str],
        weight_decay: float,
        trial: Trial | None,
        **options: Any,
    ) -> None:
        super().__init__(module, criterion=nn.Identity, optimizer=torch.optim.AdamW, **options)
        self.stage = stage
        self.data = data
        self.columns = columns
        self.weight_decay = weight_decay
        self.trial = trial
        self.has_failed_trial = False

    def get_default_callbacks(self) -> list[Any]:
        return []

    def initialize_optimizer(self) -> StageNet:
        self.step_ = Step(self.module_, self.stage, self.lr, self.weight_decay)
        self.optimizer_ = self.step_.optimizers[0]  # the one that skorch's callbacks look for
        return self

    def get_all_learnable_params(self) -> Iterator[tuple[str, nn.Parameter]]:
        """Yield this stage's only, or an `Initializer` would undo the stages before it."""
        own = {weight for weights in self.step_.parameters for weight in weights}
        return ((name, weight) for name, weight in self.module_.named_parameters() if weight in own)

    def run(self, saved: dict[str, Any] | None, after_epoch: Callable[[], None]) -> str:
        """Train, from a `saved` state if any, and return what ended the training."""
        self.initialize()
        self.verbose: bool = self.verbose or self._has(PrintLog)  # which is otherwise silent
        self.notify("on_train_begin", X=self.data.x.held, y=self.data.y)
        if saved:
            self._restore(saved)
        reason, rows = "max_epochs", self.data.split.train[0]
        try:
            for _ in range(len(self.history), self.max_epochs):
                self._begin_epoch(dataset_train=rows, dataset_valid=None)
                self._train_epoch()
                self._record(self.validate())
                self._mark_best()
                self._end_epoch(dataset_train=rows, dataset_valid=None)
                if self.has_failed_trial:
                    reason = "no_gain"
                    break
                after_epoch()
        except StopTraining as stop:
            self.history.pop()  # the epoch that had only begun
            reason = str(stop)
        except KeyboardInterrupt:
            if not self._stopped_by_skorch():
                raise
            reason = "callback"
        self.load_weights(self.step_.average)
        self.notify("on_train_end", X=self.data.x.held, y=self.data.y)
        if self.has_failed_trial:  # since a callback may have brought an earlier epoch back
            return_to_pca(self.module_)
        return reason

    def state(self) -> dict[str, Any]:
        """Return what must be kept, beside the model and the data, to go on after this epoch."""
        step = self.step_
        return {
            "optimizers": [plain_items(optimizer.state_dict()) for optimizer in step.optimizers],
            "average": step.average,
            "n_steps": int(step.count),
            "history": [plain_items(row) for row in self.history],
            "callbacks": [callback_state(callback) for _, callback in self.callbacks_],
        }

    def train_step(self, batch: Batch, unlabelled: Batch | None = None) -> dict[str, Any]:
        """Take a step in sight of the callbacks, which makes the device wait for the host."""

        def show(parameters: list[nn.Parameter], batch: Batch) -> None:
            own = set(parameters)
            named = [item for item in self.module_.named_parameters() if item[1] in own]
            self.notify("on_grad_computed", named_parameters=named, batch=batch)

        self.notify("on_batch_begin", batch=batch, training=True)
        self.step_.follow_first_rate()
        terms = self.step_(batch, unlabelled, show)
        self.history.record_batch("train_loss", terms["loss"].item())
        self.history.record_batch("train_batch_size", len(batch.x))
        self.notify("on_batch_end", batch=batch, training=True, loss=terms["loss"], y_pred=None)
        return terms

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """Return the averaged weights' losses, quality and correlations on the held-out rows."""
        size = max(self.batch_size, BATCH_CELLS // (self.data.x.width * self.data.split.members))
        means, seen = _RunningMeans(), []
        updates = self.stage.updates
        with self.averaged():
            for batch in self.data.validation_batches(size):
                terms = {k: v for update in updates for k, v in update.terms(batch).items()}
                means.add({"loss": self._monitored(updates[0], terms), **terms})
                if "score" in batch.kept:
                    seen.append((batch.kept["score"], batch.y, batch.s))
        row = means.row("valid")
        if seen:
            score, y, s = map(torch.cat, zip(*seen, strict=True))
            row |= describe_scores(score, y, s, self.columns, self.data.known)
        return row

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the model as it would be if the training ended now."""
        training_weights = [weight.clone() for weight in self.step_.weights]
        self.load_weights(self.step_.average)
        self.module_.eval()
        yield
        self.load_weights(training_weights)

    def averaged_weights(self) -> list[Tensor]:
        return [weight.clone() for weight in self.step_.average]

    def load_weights(self, values: Sequence[Tensor]) -> None:
        load(self.step_.weights, values)

    def _restore(self, state: dict[str, Any]) -> None:
        for optimizer, saved in zip(self.step_.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        load(self.step_.average, state["average"])
        self.step_.count.fill_(state["n_steps"])
        self.history.extend(state["history"])
        # The progress bar comes last, and may be there in only one of the two runs.
        for (_, callback), saved in zip(self.callbacks_, state["callbacks"], strict=False):
            restore_callback(callback, saved)

    def _has(self, kind: type) -> bool:
        return any(isinstance(callback, kind) for _, callback in self.callbacks_)

    def _begin_epoch(self, **datasets: Any) -> None:
        step = self.step_
        before = [weight.clone() for weight in step.weights] if self._has(ParamMapper) else []
        self.notify("on_epoch_begin", **datasets)
        for old, weight, average in zip(before, step.weights, step.average, strict=False):
            if not torch.equal(old, weight):  # or the average would bring the old values back
                average.copy_(weight)

    def _end_epoch(self, **datasets: Any) -> None:
        for _, callback in self.callbacks_:
            # The validation loss that it goes by is that of the averaged weights.
            with self.averaged() if keeps_weights(callback) else nullcontext():
                callback.on_epoch_end(self, **datasets)

    def _train_epoch(self) -> None:
        self.module_.train()
        self.step_.follow_first_rate()
        is_watched = any(needs_batches(callback) for _, callback in self.callbacks_)
        means, step = _RunningMeans(), self.train_step if is_watched else self.step_
        done = sum(row["train_batch_count"] for row in self.history[:-1])
        for unlabelled, batch in self.data.training_batches(self.batch_size):
            means.add(step(batch, unlabelled))
            if self.trial and done + means.count == self.trial.steps and self._fails(self.trial):
                break
        row = means.row("train")
        # The total comes first, and is the least telling.
        if broken := [name for name in reversed(row) if not math.isfinite(row[name])]:
            raise ValueError(
                f"The loss stopped being finite in epoch {len(self.history)}: "
                f"{', '.join(broken)}. Lower learning_rate (now {self.lr:g}) or the loss weights."
            )
        self._record(row | {"train_batch_count": means.count})

    def _fails(self, trial: Trial) -> bool:
        with self.averaged():
            self.has_failed_trial = not trial.is_passed()
        self.module_.train()
        if self.has_failed_trial:
            return_to_pca(self.module_)
            load(self.step_.average, self.step_.weights)
        return self.has_failed_trial

    def _mark_best(self) -> None:
        """Record what skorch's own callbacks watch by default."""
        for name in {"train_loss", "valid_loss"} & set(self.history[-1]):
            losses = self.history[:, name]
            self._record({f"{name}_best": losses[-1] <= min(losses)})

    def _monitored(self, update: Update, terms: Terms) -> Tensor:
        return update.total({name: terms[name] for name in self.stage.monitor or update.weights})

    def _record(self, row: dict[str, Any]) -> None:
        for name, value in row.items():
            self.history.record(name, value)

    def _stopped_by_skorch(self) -> bool:
        return any(
            isinstance(callback, EarlyStopping) and callback.misses_ >= callback.patience
            for _, callback in self.callbacks_
        )


class _RunningMeans:
    """Sums in place. Small tensors kept from each step would pin the heap between large ones."""

    def __init__(self) -> None:
        self.count = 0

    @torch.no_grad()
    def add(self, terms: Terms) -> None:
        values = torch.stack(list(terms.values()))
        if not self.count:
            self.names, self.sums = list(terms), torch.zeros_like(values)
        self.sums += values
        self.count += 1

    def row(self, prefix: str) -> dict[str, float]:
        if not self.count:
            return {}
        means = (self.sums / self.count).tolist()
        return {f"{prefix}_{name}": mean for name, mean in zip(self.names, means, strict=True)}
