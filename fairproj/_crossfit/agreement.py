"""What the folds' models show by disagreeing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairproj._crossfit.members import Members, of_fold, pooled
from fairproj._data.labels import Labels

_UNSTABLE = 0.1  # of the scores' variance
_LEAST_ROWS = 30
_NEARLY_ALWAYS = 0.88


def is_unstable(out_of_fold: np.ndarray, averaged: np.ndarray) -> bool:
    """Whether the folds' mean is so much smoother that the shares above a cut-off move."""
    return bool(
        ((out_of_fold - averaged) ** 2).mean(0).sum() > _UNSTABLE * out_of_fold.var(0).sum()
    )


def seems_trained_on(target: Sequence[Members], X: Any, matrix: np.ndarray, labels: Labels) -> bool:
    """Whether the fold that differs from the rest is nearly always the worse, as if left out."""
    if (n_folds := len(target[0]["models"])) < 3:
        return False
    scores = np.array([pooled(of_fold(target, k), X, matrix)[:, 0] for k in range(n_folds)])
    truth = labels.y[:, int(labels.y.shape[1] == 2)] if labels.numbers is None else labels.numbers
    middle = np.median(scores, axis=0)
    odd = np.take_along_axis(scores, np.abs(scores - middle).argmax(0)[None], 0)[0]
    distances = np.abs(odd - middle)
    differs = distances >= max(np.quantile(distances, 0.9), 0.1 * middle.std(), 1e-12)
    is_worse = np.abs(odd - truth) > np.abs(middle - truth)
    return bool(differs.sum() >= _LEAST_ROWS and is_worse[differs].mean() > _NEARLY_ALWAYS)
