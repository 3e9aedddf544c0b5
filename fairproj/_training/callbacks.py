"""Early stopping, the progress bar, and which of the user's skorch callbacks can look on."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from skorch import NeuralNet
from skorch import callbacks as skorch_callbacks
from skorch.callbacks import Callback
from tqdm.auto import tqdm

_LEAST_GAIN = 1e-3  # relative; slower progress than this does not keep the training going
_NO_PREDICTIONS = (
    "a model predicts only once its training is over. history_ has valid_quality for each epoch, "
    'which EarlyStopping(monitor="valid_quality", lower_is_better=False) can watch'
)
_REFUSED = {
    skorch_callbacks.BatchScoring: _NO_PREDICTIONS,
    skorch_callbacks.EpochScoring: _NO_PREDICTIONS,
    skorch_callbacks.InputShapeSetter: "the networks already take their shape from X. Leave it out",
    skorch_callbacks.LoadInitState: "skorch's checkpoint does not restore the folds or the moving "
    "average of the weights. To resume a fit, set checkpoint_dir",
    skorch_callbacks.WarmRestartLR: "it is a policy for a scheduler, and not a callback. Pass "
    "LRScheduler(policy=WarmRestartLR)",
}
_SAVERS = (skorch_callbacks.Checkpoint, skorch_callbacks.TrainEndCheckpoint)
_BATCH_EVENTS = ("on_batch_begin", "on_batch_end", "on_grad_computed")
_CLOSING = ("close_after_train", "terminate_after_train")  # the loggers' switches


class StopTraining(Exception):
    """Raised in place of skorch's KeyboardInterrupt, so that a real Ctrl-C is never swallowed.

    Its text is the reason.
    """


class KeepBest(Callback):
    """Stop when `valid_loss` stalls, and end on the weights that had the lowest.

    A later epoch within a share `slack` of the lowest counts as an improvement.
    """

    def __init__(self, patience: int, slack: float = 0) -> None:
        self.patience, self.slack = patience, slack

    def on_train_begin(self, net: NeuralNet, **_: Any) -> None:
        self.best_ = self.mark_ = float("inf")
        self.weights_, self.misses_ = net.averaged_weights(), 0

    def on_epoch_end(self, net: NeuralNet, **_: Any) -> None:
        loss = net.history[-1, "valid_loss"]
        allowed = self.slack * abs(loss)
        if loss - allowed < self.best_:
            self.best_, self.weights_ = min(loss, self.best_), net.averaged_weights()
        if loss - allowed + _LEAST_GAIN * abs(loss) < self.mark_:
            self.mark_, self.misses_ = min(loss, self.mark_), 0
        else:
            self.misses_ += 1

    def on_train_end(self, net: NeuralNet, **_: Any) -> None:
        net.load_weights(self.weights_)

    def on_epoch_begin(self, net: NeuralNet, **_: Any) -> None:
        # Not at the epoch's end, where it would cut off the user's callbacks.
        if self.misses_ >= self.patience:
            raise StopTraining("stalled")


class Progress(Callback):
    """One bar for a stage, with the latest losses."""

    def __init__(self, prefix: str) -> None:
        self.title = prefix.rstrip("_") or "training"

    def on_train_begin(self, net: NeuralNet, **_: Any) -> None:
        self.bar_ = tqdm(total=net.max_epochs, desc=self.title, unit="epoch")

    def on_epoch_end(self, net: NeuralNet, **_: Any) -> None:
        row = net.history[-1]
        shown = {name: row[name] for name in ("train_loss", "valid_loss") if name in row}
        self.bar_.set_postfix(shown, refresh=False)
        self.bar_.update(len(net.history) - self.bar_.n)

    def on_train_end(self, net: NeuralNet, **_: Any) -> None:
        self.bar_.close()


def check_callbacks(callbacks: Sequence[Any]) -> None:
    for callback in map(_unnamed, callbacks):
        kind = callback if isinstance(callback, type) else type(callback)
        if why := _objection(kind, callback):
            raise ValueError(f"callbacks has {kind.__name__}, which cannot work here: {why}.")
        if not hasattr(kind, "on_epoch_end"):
            raise ValueError(
                f"callbacks has {callback!r}, which is not a skorch callback. Subclass "
                "skorch.callbacks.Callback."
            )


def copies(callbacks: Sequence[Any], *, closing: bool) -> list[Any]:
    """Return callbacks that a stage may change. A writer or a list that one holds is still shared.

    Unless it is the `closing` stage, loggers are left open for the next.
    """

    def copied(callback: Any) -> Any:
        own = copy.copy(callback)
        if not closing and not isinstance(own, type):
            vars(own).update({name: False for name in _CLOSING if name in vars(own)})
        return own

    return [
        (item[0], copied(item[1])) if isinstance(item, list | tuple) else copied(item)
        for item in callbacks
    ]


def without_training_state(callback: Any) -> Any:
    """Drop what a skorch callback gathered, such as optimisers and weights on a GPU."""
    if isinstance(callback, list | tuple):
        return type(callback)(map(without_training_state, callback))
    if isinstance(callback, str | type | None):
        return callback
    bare = copy.copy(callback)
    bare.__dict__ = {name: value for name, value in vars(callback).items() if name[-1] != "_"}
    return bare


def needs_batches(callback: Any) -> bool:
    """Whether it hears of each batch, or reads the history's record of them."""
    return isinstance(callback, (*_SAVERS, skorch_callbacks.PassthroughScoring)) or any(
        getattr(type(callback), name, None) is not getattr(Callback, name) for name in _BATCH_EVENTS
    )


def keeps_weights(callback: Any) -> bool:
    """Whether it may keep the weights of an epoch that validates well."""
    kinds = (*_SAVERS, skorch_callbacks.EarlyStopping, skorch_callbacks.WandbLogger)
    return isinstance(callback, kinds)


def _objection(kind: type, callback: Any) -> str | None:
    if isinstance(callback, _SAVERS) and callback.f_pickle:
        return "f_pickle would save the training rows, and no model. Pickle the fitted estimator"
    if isinstance(callback, skorch_callbacks.PassthroughScoring) and not callback.on_train:
        return "callbacks see only the training batches. Set on_train=True"
    return next((why for refused, why in _REFUSED.items() if issubclass(kind, refused)), None)


def _unnamed(item: Any) -> Any:
    return item[1] if isinstance(item, list | tuple) and len(item) == 2 else item
