"""What a checkpoint keeps of callbacks and histories: the values that load without running code."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch import Tensor

_SKIPPED = object()


def callback_state(callback: Any) -> dict[str, Any]:
    """Return what a callback has gathered, which by skorch's convention ends in an underscore."""
    gathered = {name: value for name, value in vars(callback).items() if name.endswith("_")}
    parts = {name: value.state_dict() for name, value in gathered.items() if _has_state(value)}
    return {"values": plain_items(gathered), "parts": plain_items(parts)}


def restore_callback(callback: Any, state: dict[str, Any]) -> None:
    vars(callback).update(state["values"])
    for name, saved in state["parts"].items():
        part = getattr(callback, name)
        part.load_state_dict(part.state_dict() | saved)


def plain_items(items: dict[Any, Any]) -> dict[Any, Any]:
    """Return the items that hold only numbers, text and tensors."""
    return {key: kept for key, value in items.items() if (kept := _plain(value)) is not _SKIPPED}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Tensor | int | float | str | None):
        return value
    if isinstance(value, dict):
        return plain_items(value)
    if isinstance(value, list | tuple):
        items = [_plain(item) for item in value]
        return _SKIPPED if any(item is _SKIPPED for item in items) else items
    return _SKIPPED


def _has_state(value: Any) -> bool:
    return hasattr(value, "load_state_dict") and not isinstance(value, type)
