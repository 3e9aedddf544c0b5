"""Another model, made to select the same share of the rows as ours."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from fairproj._limits.rule import Selection
from fairproj._wrappers import favourable_class, unwrap
from fairproj.exceptions import FairnessWarning
from fairproj.metrics._scorer import predict_outputs


def at_same_rate(name: str, other: Any, model: Any, X: Any, weights: np.ndarray | None) -> Any:
    """Return the other model with our `selection_rate`, if we have one and it does not."""
    if (rate := getattr(model, "selection_rate", None)) is None:
        return other
    if np.asarray(getattr(other, "classes_", [])).tolist() != model.classes_.tolist():
        raise ValueError(
            f"others[{name!r}] must be a fitted classifier of the same classes as the estimator."
        )
    own, is_redecided = unwrap(other)
    ours, theirs = (_favoured(each) for each in (model, other))
    if getattr(own, "selection_rate", None) == rate and ours == theirs and not is_redecided:
        return other
    selection = Selection(ours, rate)
    if hasattr(other, "predict_proba") or hasattr(other, "decision_function"):
        other = _AtRate(other, selection, weights)
    share = np.average(np.asarray(other.predict(X)) == model.classes_[ours], weights=weights)
    if selection.is_missed_by(share):
        warnings.warn(
            f"others[{name!r}] selects {share:.3f} of the test rows, and not "
            f"selection_rate={rate}, because it gives too many rows the same score, or gives no "
            "scores. To compare the models fairly, set the estimator's selection_rate to "
            f"{share:.3f}.",
            FairnessWarning,
            stacklevel=3,
        )
    return other


def _favoured(model: Any) -> int:
    label = favourable_class(model)
    return 1 if label is None else model.classes_.tolist().index(label)


@dataclass(repr=False, eq=False)
class _AtRate(ClassifierMixin, BaseEstimator):
    """It selects among the very rows that it is asked about, which the `weights` belong to."""

    model: Any
    selection: Selection
    weights: np.ndarray | None

    def predict(self, X: Any) -> np.ndarray:
        scores = np.asarray(predict_outputs(self.model, X), dtype=np.float64)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        weights = np.ones(len(scores)) if self.weights is None else self.weights
        return self.classes_[(scores + self.selection.offsets(scores[None], weights)).argmax(1)]

    def __getattr__(self, name: str) -> Any:
        if name in ("classes_", "predict_proba", "decision_function"):
            return getattr(self.model, name)
        raise AttributeError(name)
