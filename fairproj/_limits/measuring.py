"""Any fitted model's predictions on some rows, in the form that checks read."""

from __future__ import annotations

from typing import Any

import numpy as np

from fairproj._checks import Prediction
from fairproj._data.frames import preview
from fairproj._data.labels import Labels


def prediction_of(model: Any, X: Any, labels: Labels) -> Prediction:
    """Return a regressor's prediction, or a classifier's finest scores and its decisions."""
    predicted = np.asarray(model.predict(X))
    if (classes := labels.target.classes) is None:
        scores = predicted.astype(np.float64).reshape(len(predicted), 1)
        return Prediction(scores, np.ones_like(scores))
    if np.asarray(model.classes_).tolist() != classes.tolist():
        raise ValueError(
            f"y must hold each of the classes {preview(model.classes_)} and nothing else. Drop "
            "unlabelled rows, and stratify the split."
        )
    scores = decisions = (predicted[:, None] == classes).astype(np.float64)
    if hasattr(model, "predict_proba"):
        scores = np.asarray(model.predict_proba(X), dtype=np.float64)
    elif hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(X), dtype=np.float64)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return Prediction(scores, decisions)
