"""What the audited model was itself held to, through whatever wraps it."""

from __future__ import annotations

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from fairproj._limits.binding import bounds_decisions, is_idle
from fairproj._wrappers import final_step
from fairproj.limits import Limit


def unwrap(estimator: Any) -> tuple[Any, bool]:
    """Return the innermost model, and whether a wrapper decides in its place."""
    model = final_step(estimator)
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, CalibratedClassifierCV) and hasattr(model, "calibrated_classifiers_"):
        return unwrap(model.calibrated_classifiers_[0].estimator)[0], True
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return unwrap(getattr(model, "estimator_", model.estimator))[0], True
    return model, False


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
