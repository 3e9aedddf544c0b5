"""The user's skorch callbacks: which can look on, and at what."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from skorch import callbacks as skorch_callbacks
from skorch.callbacks import Callback

_NO_PREDICTIONS = (
    "a model predicts only once its training is over. history_ has valid_quality for each epoch, "
    'which EarlyStopping(monitor="valid_quality", lower_is_better=False) can watch'
)
_REFUSED = {
    skorch_callbacks.BatchScoring: _NO_PREDICTIONS,
    skorch_callbacks.EpochScoring: _NO_PREDICTIONS,
    skorch_callbacks.InputShapeSetter: "the networks already take their shape from X. Leave it out",
    skorch_callbacks.LoadInitState: "it lacks the folds and the averaged weights. To resume a "
    "fit, set checkpoint_dir",
    skorch_callbacks.WarmRestartLR: "it is a policy. Pass LRScheduler(policy=WarmRestartLR)",
}


def check_callbacks(callbacks: Sequence[Any]) -> None:
    for callback in map(_unnamed, callbacks):
        kind = callback if isinstance(callback, type) else type(callback)
        for refused, why in _REFUSED.items():
            if issubclass(kind, refused):
                raise ValueError(f"callbacks has {kind.__name__}, which cannot work here: {why}.")
        if not hasattr(kind, "on_epoch_end"):
            raise ValueError(
                f"callbacks has {callback!r}, which is not a skorch callback. Subclass "
                "skorch.callbacks.Callback."
            )


def copies(callbacks: Sequence[Any]) -> list[Any]:
    """Return callbacks that a fit may change. A writer or a list that one holds is still shared."""
    return [
        (item[0], copy.copy(item[1])) if isinstance(item, list | tuple) else copy.copy(item)
        for item in callbacks
    ]


def listens(callback: Any, *events: str) -> bool:
    return any(
        getattr(type(callback), name, None) is not getattr(Callback, name) for name in events
    )


def _unnamed(item: Any) -> Any:
    return item[1] if isinstance(item, list | tuple) and len(item) == 2 else item
