"""What a user's fitted model does of itself: where it changes class, and how far it ranges."""

from __future__ import annotations

from typing import Any

import numpy as np

from fairproj._data.ranges import core_fences
from fairproj._wrappers import final_step

_STRAY = 0.01


def own_cutoff(model: Any, scores: np.ndarray, is_second: np.ndarray, usual: float) -> float:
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
