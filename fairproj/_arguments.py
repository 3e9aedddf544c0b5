"""Checks of the numbers and choices that users pass."""

import math
from numbers import Integral, Real
from typing import Any, get_args


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    """Refuse anything but a number from `low` up to, and not including, `high`."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value < high):
        kind, below = "whole number" if whole else "number", f" and below {high}"
        raise ValueError(
            f"{name} must be a {kind} of at least {low}{below * (high < math.inf)}; got {value!r}."
        )


def check_choice(name: str, value: Any, literal: Any) -> str:
    """Return the value as a plain string, or refuse one that the `Literal` type does not list."""
    options = get_args(literal)
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
    return str(value)


def check_selection_rate(rate: Any) -> None:
    if not (rate is None or (isinstance(rate, Real) and 0 < float(rate) < 1)):
        raise ValueError(
            f"selection_rate must be None or a share between 0 and 1, such as 0.1; got {rate!r}."
        )
