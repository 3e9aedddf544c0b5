"""What `refit=True` cannot do, which is refused before anything is fitted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sklearn import get_config
from sklearn.base import is_classifier

from fairproj._crossfit.models import is_frozen, last_step, weights_name
from fairproj._learners import TrainingData
from fairproj.limits import Correlation, Limit


def check_refittable(estimator: Any, limits: Sequence[Limit], data: TrainingData) -> None:
    if estimator is None or is_frozen(estimator):
        given = "estimator is None" if estimator is None else "a FrozenEstimator cannot be fitted"
        _refuse(f"fits your own model again, and {given}", "Pass an unfrozen model")
    for limit in limits:
        if not (limit._needs_decisions or isinstance(limit, Correlation)):
            _refuse(f"cannot hold {limit!r}", "Use Correlation or a limit on rates")
    if (data.folds.numbers(data.sample.n_rows) < 0).any():
        _refuse("needs a cv that holds out every row once", "Pass a number of folds")
    if not is_classifier(estimator):
        return
    name, is_routed = (
        type(last_step(estimator)[0]).__name__,
        get_config()["enable_metadata_routing"],
    )
    if (count := data.labels.y.shape[1]) > 2:
        # scikit-learn asks for these words.
        remedy = "Only binary classification is supported. Merge some classes"
        _refuse(f"takes two classes, and y has {count}", remedy)
    if not hasattr(estimator, "predict_proba"):
        _refuse(f"puts a threshold on predict_proba, which {name} lacks", "Use another model")
    if not weights_name(estimator, routed=is_routed):
        remedy = (
            "Call its set_fit_request(sample_weight=True)" if is_routed else "Use another model"
        )
        _refuse(f"steers a classifier by sample_weight, which {name} does not take", remedy)


def _refuse(cause: str, remedy: str) -> None:
    raise ValueError(f"refit=True {cause}. {remedy}, or set refit=False.")
