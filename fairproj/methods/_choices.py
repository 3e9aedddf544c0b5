"""Parameters that name one of a few options."""

from __future__ import annotations

from typing import Any, get_args


def check_choice(name: str, value: Any, literal: Any) -> str:
    """Return the value as a plain string, or refuse one that the `Literal` type does not list."""
    options = get_args(literal)
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
    return str(value)
