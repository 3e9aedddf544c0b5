"""What the audited model was itself held to."""

from __future__ import annotations

from typing import Any

from fairproj._limits.binding import bounds_decisions, is_idle
from fairproj.limits import Limit


def given_limits(model: Any) -> list[Limit]:
    """Return the model's `limits`. Another library's parameter of that name holds none."""
    limits = getattr(model, "limits", None)
    limits = limits if isinstance(limits, list | tuple) else [limits]
    return list(dict.fromkeys(limit for limit in limits if isinstance(limit, Limit)))


def limits_on_decisions(model: Any) -> list[Limit]:
    """Return the limits that one of our classifiers holds at its own cut-off alone."""
    is_ours = hasattr(model, "reproject") and hasattr(model, "classes_")
    limits = (model._limits() or []) if is_ours else []
    return [limit for limit in limits if bounds_decisions(limit) and not is_idle(limit)]
