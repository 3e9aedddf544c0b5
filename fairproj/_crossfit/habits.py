"""What a user's fitted model does of itself: where it changes class, and how far it ranges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairproj._crossfit.outputs import Members, outputs_of
from fairproj._data.containers import take_rows
from fairproj._data.ranges import core_fences
from fairproj._limits.start import Start
from fairproj._wrappers import final_step

_STRAY = 0.01


def with_habits(members: Members, X: Any, rows: Sequence[np.ndarray], y: np.ndarray) -> Members:
    """Add what a solve needs to start from these models, from some rows for each."""
    found = members | {"start": start_of(members, X, rows)[:]}
    if members["classes"] is None:
        each = zip(members["models"], rows, strict=True)
        predictions = [outputs_of(members, model, take_rows(X, own)) for model, own in each]
        found["fences"] = own_fences(np.vstack(predictions), y)
    return found


def start_of(members: Members, X: Any, rows: Sequence[np.ndarray]) -> Start:
    """Return how a classifier decides, from some rows for each of its models."""
    models, classes = members["models"], members["classes"]
    has_chances = all(hasattr(model, "predict_proba") for model in models)
    by_margins = not has_chances and any(hasattr(model, "decision_function") for model in models)
    usual = 0.0 if by_margins else 0.5
    if classes is None or len(classes) > 2 or not (has_chances or by_margins):
        return Start(usual, by_margins)
    cutoffs = []
    for model, own in zip(models, rows, strict=True):
        scores = outputs_of(members, model, x := take_rows(X, own))[:, int(by_margins)]
        cutoffs.append(_cutoff(model, scores, model.predict(x) == classes[1], usual))
    return Start(float(np.mean(cutoffs)), by_margins)


def _cutoff(model: Any, scores: np.ndarray, is_second: np.ndarray, usual: float) -> float:
    """Return the score above which `predict` gave the second class.

    With a tuned threshold, or for an SVC's probabilities, that is not the `usual` one.
    """
    ordered = np.sort(scores)
    ends = (0, 1) if usual else (ordered[0] - 1, ordered[-1] + 1)
    low, high = np.r_[ends[0], ordered, ends[1]][(~is_second).sum() :][:2]
    stated = getattr(last := final_step(model), "best_threshold_", getattr(last, "threshold", None))
    likely = [stated, 2 * usual - stated] if isinstance(stated, float) else [usual]
    return next((float(own) for own in likely if low <= own <= high), float(low + high) / 2)


def own_fences(predictions: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Return the range in which a solve reads a regressor's predictions.

    One wild prediction would otherwise make up all the variance, and hide any correlation. The
    range is above zero for a model of amounts that is positive but for a stray few.
    """
    low, high = core_fences(predictions)
    if y.min() >= 0 and np.quantile(predictions, _STRAY) > 0 >= predictions.min():
        low = predictions[predictions > 0].min()
    return float(low), float(high)
