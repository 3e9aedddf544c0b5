"""XGBoost takes only 0, 1, 2 as classes. Other models may have parameters that name the classes."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier

from fairproj._cloning import cloned, is_from, parts
from fairproj._crossfit.routes import Route
from fairproj._crossfit.validation import with_validation
from fairproj._data.containers import plain
from fairproj._data.frames import preview

_ENSEMBLES = BaggingClassifier, StackingClassifier, VotingClassifier
_CODE_FOR_THEMSELVES = *_ENSEMBLES, OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier


def in_its_own_labels(route: Route, classes: np.ndarray) -> tuple[Route, np.ndarray]:
    """Return the route with its labels as the model takes them, and each class's label."""
    if not any(is_from(part, "xgboost") for part in parts(route.estimator, _CODE_FOR_THEMSELVES)):
        return route, classes
    estimator, names = cloned(route.estimator), classes.tolist()
    for part in parts(estimator, (*_CODE_FOR_THEMSELVES, FrozenEstimator)):
        if isinstance(part, FixedThresholdClassifier) and part.pos_label in names:
            part.pos_label = names.index(part.pos_label)
    params = with_validation(route.params, lambda X: X, partial(_as_codes, classes=classes))
    return route._replace(estimator=estimator, params=params), np.arange(len(classes))


def _as_codes(y: Any, classes: np.ndarray) -> np.ndarray:
    """Return each label's place among the classes, unless they are such codes already."""
    labels = np.asarray(plain(y)).ravel()
    for known in (classes.tolist(), range(len(classes))):
        codes = pd.Series(labels, dtype=object).map({own: k for k, own in enumerate(known)})
        if codes.notna().all():
            return codes.to_numpy(int)
    raise ValueError(
        f"The validation set has the labels {preview(pd.unique(labels))}, but y has the classes "
        f"{preview(classes)}. Give eval_set the same labels as y."
    )
