"""The skewed photographs as DINOv2's features, on which the paper's 100 epochs take a minute."""

from __future__ import annotations

from typing import Any

import numpy as np
from joblib import Memory
from reference import tasks
from reporting import OUTPUT

from fairproj.inputs import _pretrained
from fairproj.metrics import equalized_accuracy_score, equalized_odds_gap

SIZE = 112


@Memory(OUTPUT, verbose=0).cache
def features(seed: int = 0) -> list[tuple[np.ndarray, ...]]:
    """Return X, y and s of the training and of the test rows."""
    encoder = _pretrained.load("facebook/dinov2-small", None, "float32", "cpu", _pretrained.RECIPE)
    return [(encoder.embed(X, 0, 255, SIZE), y, s) for X, y, s in tasks.skewed_faces(seed)]


def judge(model: Any, X: np.ndarray, y: np.ndarray, s: np.ndarray) -> list[float]:
    """Return the equalized accuracy and the mean odds gap."""
    predicted, metrics = model.predict(X), (equalized_accuracy_score, equalized_odds_gap)
    return [metric(y, predicted, sensitive_features=s) for metric in metrics]
