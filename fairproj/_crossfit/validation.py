"""The rows on which a booster stops early. They must reach it in the form of the training rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fairproj._cloning import is_from

_PAIRS, _X, _Y = "eval_set", ("eval_X", "X_val"), ("eval_y", "y_val")


def is_for_validation(name: str) -> bool:
    """Whether an argument of `fit` is about those rows, so that no fold may cut it."""
    name = name.rpartition("__")[2]
    return name.startswith("eval_") or name.endswith(("_val", _PAIRS))


def with_validation(
    params: dict[str, Any], of_x: Callable[[Any], Any], of_y: Callable[[Any], Any]
) -> dict[str, Any]:
    """Return the arguments of a `fit`, with a function applied to each validation X and y."""

    def of_pairs(pairs: Any) -> Any:
        if not isinstance(pairs, list | tuple):  # such as CatBoost's Pool
            return pairs
        if len(pairs) == 2 and hasattr(pairs[0], "shape") and not is_from(pairs[0], "catboost"):
            return of_x(pairs[0]), of_y(pairs[1])
        return type(pairs)(map(of_pairs, pairs))

    def changed(name: str, value: Any) -> Any:
        if name == _PAIRS:
            return of_pairs(value)
        if value is None or name not in _X + _Y:
            return value
        change = of_x if name in _X else of_y
        return tuple(map(change, value)) if isinstance(value, tuple) else change(value)

    return {name: changed(name.rpartition("__")[2], value) for name, value in params.items()}
