"""Early stopping and the progress bar."""

from __future__ import annotations

from typing import Any

from skorch import NeuralNet
from skorch.callbacks import Callback
from tqdm.auto import tqdm

_LEAST_GAIN = 1e-3  # relative; slower progress than this does not keep the training going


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
