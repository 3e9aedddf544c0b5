"""Another model, made to select the same share of the rows as ours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from fairproj._limits.rule import Selection
from fairproj._wrappers import favourable_class, unwrap
from fairproj.metrics._scorer import predict_outputs


def at_same_rate(name: str, other: Any, model: Any, weights: np.ndarray | None) -> Any:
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
    if not (hasattr(other, "predict_proba") or hasattr(other, "decision_function")):
        raise ValueError(
            f"others[{name!r}] has no predict_proba or decision_function, so it cannot be compared "
            f"at selection_rate={rate}. Pass a model that gives scores, or leave it out."
        )
    return _AtRate(other, Selection(ours, rate), weights)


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
