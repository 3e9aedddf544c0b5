"""What `refit=True` cannot do, which is refused before anything is fitted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sklearn.base import is_classifier
from sklearn.ensemble import StackingClassifier

from fairproj._crossfit.models import is_frozen, unwrap
from fairproj._crossfit.routes import Route, unweighted, why_unweighted
from fairproj._learners import TrainingData
from fairproj._wrappers import final_step, is_sampler
from fairproj.limits import Correlation, Limit


def check_refittable(
    estimator: Any, route: Route, limits: Sequence[Limit], data: TrainingData
) -> None:
    if estimator is None or is_frozen(estimator):
        given = "estimator is None" if estimator is None else "a FrozenEstimator cannot be fitted"
        _refuse(f"fits your own model again, and {given}", "Pass a model that is not frozen")
    for limit in limits:
        if not (limit._needs_decisions or isinstance(limit, Correlation)):
            _refuse(
                f"cannot hold {limit!r}",
                "Use Correlation, ImpactRatio, ParityGap, OpportunityGap or OddsGap",
            )
    if (data.folds.numbers(data.sample.n_rows) < 0).any():
        _refuse("needs a cv that holds out every row once", "Pass a number of folds")
    if not is_classifier(estimator):
        return
    if (count := data.labels.y.shape[1]) > 2:
        # scikit-learn asks for these words.
        remedy = "Only binary classification is supported. Merge some classes"
        _refuse(f"takes two classes, and y has {count}", remedy)
    last = final_step(unwrap(estimator))
    # Some versions of scikit-learn hide a default stack's predict_proba until it is fitted.
    is_default_stack = isinstance(last, StackingClassifier) and last.final_estimator is None
    if not (hasattr(estimator, "predict_proba") or is_default_stack):
        remedy = "Use a model that has it" + ', as with voting="soft"' * hasattr(last, "voting")
        _refuse(f"puts a threshold on predict_proba, which {type(last).__name__} lacks", remedy)
    steers, obstacles = "steers a classifier by sample_weight", unweighted(estimator)
    if obstacles and is_sampler(obstacles[0]):
        remedy = 'Replace that step by the model\'s class_weight="balanced"'
        _refuse(f"{steers}, and {why_unweighted(estimator)}", remedy)
    if route.weights_name:
        return
    if obstacles:
        name = type(obstacles[0]).__name__
        _refuse(f"{steers}, which {name} does not take", "Use a model that takes it")
    remedy = "Call set_fit_request(sample_weight=True) on the model that is to take it"
    if route.is_routed:
        _refuse(f"{steers}, which no model has requested under metadata routing", remedy)
    remedy += ", after sklearn.set_config(enable_metadata_routing=True)"
    _refuse(f"{steers}, and {why_unweighted(estimator)}", remedy)


def _refuse(cause: str, remedy: str) -> None:
    raise ValueError(f"refit=True {cause}. {remedy}, or set refit=False.")
