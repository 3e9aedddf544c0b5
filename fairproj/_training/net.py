"""The one skorch net, which runs one stage of any model."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from fairproj._training.batches import Data
from fairproj._training.callbacks import StopTraining
from fairproj._training.quality import describe_scores
from fairproj._training.rows import BATCH_CELLS
from fairproj._training.state import callback_state, plain_items, restore_callback
from fairproj.nn.model import Batch, Model, Stage, Terms, Update

_AVERAGING = 0.98


class StageNet(NeuralNet):
    """Run a stage's updates, each with its own optimiser.

    What is validated, and kept at the end, is a moving average of the weights.
    """

    def __init__(
        self,
        module: Model,
        stage: Stage,
        data: Data,
        columns: Sequence[str],
        weight_decay: float,
        **options: Any,
    ) -> None:
        super().__init__(module, criterion=nn.Identity, optimizer=torch.optim.AdamW, **options)
        self.stage = stage
        self.data = data
        self.columns = columns
        self.weight_decay = weight_decay

    def get_default_callbacks(self) -> list[Any]:
        return []

    def initialize_optimizer(self) -> StageNet:
        self.parameters_ = [
            list(nn.ModuleList(update.modules).parameters()) for update in self.stage.updates
        ]
        self.optimizers_ = [
            self.optimizer(
                self._by_rate(parameters),
                self.lr,
                update.betas,
                weight_decay=self.weight_decay,
                fused=True,
            )
            for update, parameters in zip(self.stage.updates, self.parameters_, strict=True)
        ]
        self.optimizer_ = self.optimizers_[0]  # the one that skorch's callbacks look for
        # Saved buffers too, since a batch norm's statistics only suit the weights of their time.
        trained = nn.ModuleList(module for u in self.stage.updates for module in u.modules)
        saved = dict.fromkeys(trained.state_dict(keep_vars=True).values())
        self.weights_ = [weight.detach() for weight in saved if weight.is_floating_point()]
        self.average_ = [weight.clone() for weight in self.weights_]
        self.n_steps_ = 0
        return self

    def run(self, saved: dict[str, Any] | None, after_epoch: Callable[[], None]) -> None:
        """Train, from a `saved` state if any, until the last epoch or a callback says stop."""
        self.initialize()
        self.notify("on_train_begin", X=self.data.x.held, y=self.data.y)
        if saved:
            self._restore(saved)
        try:
            for _ in range(len(self.history), self.max_epochs):
                self.notify("on_epoch_begin", dataset_train=None, dataset_valid=None)
                self._train_epoch()
                self._record(self.validate())
                self.notify("on_epoch_end", dataset_train=None, dataset_valid=None)
                self._record({"batches": []})
                after_epoch()
        except StopTraining:
            self.history.pop()  # the epoch that had only begun
        except KeyboardInterrupt:
            if not self._stopped_by_skorch():
                raise
        self.load_weights(self.average_)
        self.notify("on_train_end", X=self.data.x.held, y=self.data.y)

    def state(self) -> dict[str, Any]:
        """Return what must be kept, beside the model and the data, to go on after this epoch."""
        return {
            "optimizers": [plain_items(optimizer.state_dict()) for optimizer in self.optimizers_],
            "average": self.average_,
            "n_steps": self.n_steps_,
            "history": [plain_items(row) for row in self.history],
            "callbacks": [callback_state(callback) for _, callback in self.callbacks_],
        }

    def train_step(self, batch: Batch, unlabelled: Batch | None = None) -> dict[str, Any]:
        """Take Algorithm 1's step on unlabelled rows, if there are any, then every update's."""
        terms: Terms = {}
        losses = []
        for index, update in enumerate(self.stage.updates):
            if unlabelled is not None and update.unlabelled_terms:
                self._descend(index, update.total(update.unlabelled_terms(unlabelled)), unlabelled)
            own = update.terms(batch)
            losses.append(update.total(own))
            self._descend(index, losses[-1], batch)
            terms |= own
        self.n_steps_ += 1
        # The warm-up keeps the random start out of a short run's average.
        decay = min(_AVERAGING, self.n_steps_ / (self.n_steps_ + 9))
        get_ema_multi_avg_fn(decay)(self.average_, self.weights_, None)
        return {"loss": losses[0], **terms}

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """Return the averaged weights' losses, quality and correlations on the held-out rows."""
        size = max(self.batch_size, BATCH_CELLS // (self.data.x.width * self.data.split.members))
        means, seen = _RunningMeans(), []
        training_weights = [weight.clone() for weight in self.weights_]
        self.load_weights(self.average_)
        self.module_.eval()
        for batch in self.data.validation_batches(size):
            terms = {k: v for update in self.stage.updates for k, v in update.terms(batch).items()}
            means.add({"loss": self._monitored(self.stage.updates[0], terms), **terms})
            if "score" in batch.kept:
                seen.append((batch.kept["score"], batch.y, batch.s))
        self.load_weights(training_weights)
        row = means.row("valid")
        if seen:
            score, y, s = map(torch.cat, zip(*seen, strict=True))
            row |= describe_scores(score, y, s, self.columns, self.data.known)
        return row

    def averaged_weights(self) -> list[Tensor]:
        return [weight.clone() for weight in self.average_]

    def load_weights(self, values: Sequence[Tensor]) -> None:
        for weight, value in zip(self.weights_, values, strict=True):
            weight.copy_(value)

    def _restore(self, state: dict[str, Any]) -> None:
        for optimizer, saved in zip(self.optimizers_, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.average_ = [weight.to(self.device) for weight in state["average"]]
        self.n_steps_ = state["n_steps"]
        self.history.extend(state["history"])
        # The progress bar comes last, and may be there in only one of the two runs.
        for (_, callback), saved in zip(self.callbacks_, state["callbacks"], strict=False):
            restore_callback(callback, saved)

    def _by_rate(self, parameters: list[nn.Parameter]) -> list[dict[str, Any]]:
        """Group the parameters, since a module may ask for a `relative_rate` of learning."""
        rates = {
            weight: module.relative_rate
            for module in self.module_.modules()
            if hasattr(module, "relative_rate")
            for weight in module.parameters()
        }
        groups = defaultdict(list)
        for weight in parameters:
            groups[rates.get(weight, 1.0)].append(weight)
        return [{"params": groups[r], "lr": self.lr * r} for r in sorted(groups, reverse=True)]

    def _train_epoch(self) -> None:
        self.module_.train()
        means = _RunningMeans()
        for unlabelled, batch in self.data.training_batches(self.batch_size):
            self.notify("on_batch_begin", batch=batch, training=True)
            step = self.train_step(batch, unlabelled)
            self.notify("on_batch_end", batch=batch, training=True, loss=step["loss"], y_pred=None)
            means.add(step)
        row = means.row("train")
        # The total comes first, and is the least telling.
        if broken := [name for name in reversed(row) if not math.isfinite(row[name])]:
            raise ValueError(
                f"The loss stopped being finite in epoch {len(self.history)}: "
                f"{', '.join(broken)}. Lower learning_rate (now {self.lr:g}) or the loss weights."
            )
        self._record(row | {"train_batch_count": means.count})

    def _descend(self, index: int, loss: Tensor, batch: Batch) -> None:
        # Gradients are None, not zero, so that Adam leaves alone what this loss did not reach.
        self.optimizers_[index].zero_grad(set_to_none=True)
        loss.backward(inputs=self.parameters_[index])
        named = [(str(n), weight) for n, weight in enumerate(self.parameters_[index])]
        self.notify("on_grad_computed", named_parameters=named, batch=batch)
        self.optimizers_[index].step()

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
