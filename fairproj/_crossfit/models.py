"""The models that a wrapper fits: the user's where given, and otherwise our defaults."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from fairproj.exceptions import FairnessWarning

_MANY_ROWS = 10_000


def boosting(n_rows: int, categorical: list[bool], *, classes: bool, rough: bool = False) -> Any:
    """Return trees sized to the rows. They never stop early, as that split would ignore groups.

    Attributes get `rough` ones: a solve magnifies a guess, and its noise with it.
    """
    return (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        learning_rate=0.1 if rough or n_rows > _MANY_ROWS else 0.05,
        max_iter=60 if rough else 120,
        max_leaf_nodes=int(np.clip(n_rows // 500, 6, 12 if rough else 24)),
        min_samples_leaf=int(np.clip(n_rows // 10, 1, 20)),
        l2_regularization=1.0,
        categorical_features=categorical if any(categorical) else None,
        early_stopping=False,
    )


def linear_on_matrix(categorical: list[bool]) -> Any:
    """Return a linear classifier that reads our matrix of X."""
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((levels, categorical), remainder=StandardScaler())
    imputer = SimpleImputer(keep_empty_features=True)
    return make_pipeline(encoder, imputer, LogisticRegression(max_iter=1000))


def linear_after(estimator: Any, *, classes: bool) -> Any:
    """Return a linear model, behind the preprocessing of the user's Pipeline if they gave one."""
    inner, steps = unwrap(estimator), []
    if isinstance(inner, Pipeline) and len(inner) > 1:
        steps = [FrozenEstimator(inner[:-1]) if is_frozen(estimator) else inner[:-1]]
    model = LogisticRegression(max_iter=1000) if classes else Ridge()
    # With no estimator X is wide and sparse, and means would be taken a column at a time.
    strategy = "constant" if estimator is None else "mean"
    imputer = SimpleImputer(strategy=strategy, keep_empty_features=True)
    return make_pipeline(*steps, imputer, MaxAbsScaler(), model)


def is_frozen(estimator: Any) -> bool:
    return isinstance(estimator, FrozenEstimator)


def unwrap(estimator: Any) -> Any:
    """Return the model inside a frozen one or a search."""
    if is_frozen(estimator):
        return unwrap(estimator.estimator)
    if _is_search(estimator):
        return unwrap(getattr(estimator, "best_estimator_", estimator.estimator))
    return estimator


def last_step(estimator: Any, inside: Callable[[Any], Any] = unwrap) -> tuple[Any, str]:
    """Return the model that ends any Pipelines, and the prefix that its parameters need."""
    if not isinstance(inner := inside(estimator), Pipeline):
        return inner, ""
    model, prefix = last_step(inner[-1], inside)
    return model, f"{inner.steps[-1][0]}__{prefix}"


def seeded(estimator: Any, seed: int) -> Any:
    """Return a clone, with this seed wherever the user set none."""
    if is_frozen(estimator):
        return estimator
    estimator = clone(estimator)
    unset = [
        k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None
    ]
    return estimator.set_params(**dict.fromkeys(unset, seed))


def weights_name(estimator: Any, *, routed: bool = False) -> str:
    """Return the argument of `fit` that takes weights to the final model, if there is one."""
    if routed:
        return "".join(get_routing_for_object(estimator).consumes("fit", ["sample_weight"]))
    model, prefix = last_step(estimator)
    # An ensemble hands them to its parts.
    parts = [part for _, part in getattr(model, "estimators", ()) if part != "drop"] or [model]
    return f"{prefix}sample_weight" * all(has_fit_parameter(own, "sample_weight") for own in parts)


def unrouted(estimator: Any, sample_weight: Any, groups: Any) -> dict[str, Any]:
    """Return the weights and groups as the estimator's `fit` takes them with routing off."""
    params = {}
    if sample_weight is not None and (name := weights_name(estimator)):
        params[name] = sample_weight
    elif sample_weight is not None:
        warnings.warn(
            f"{type(last_step(estimator)[0]).__name__} takes no sample_weight, so the weights "
            "count only in the solve and the limits.",
            FairnessWarning,
            stacklevel=2,
        )
    splitting, prefix = _splitting_step(estimator)
    if groups is not None and _takes_groups(splitting):
        params[f"{prefix}groups"] = groups
    return params


def warn_if_groups_are_split(estimator: Any) -> None:
    splitting = _splitting_step(estimator)[0]
    if _is_search(splitting) and not _takes_groups(splitting):
        warnings.warn(
            "The search's own cv ignores groups, so it may choose a model that memorises them. "
            "Give it cv=GroupKFold().",
            FairnessWarning,
            stacklevel=3,
        )


def _is_search(estimator: Any) -> bool:
    is_other = hasattr(estimator, "reproject") or isinstance(estimator, TunedThresholdClassifierCV)
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator") and not is_other


def _splitting_step(estimator: Any) -> tuple[Any, str]:
    """Return what ends any Pipelines, which may be a search, and its parameters' prefix."""
    return last_step(estimator, lambda itself: itself)


def _takes_groups(model: Any) -> bool:
    if not get_routing_for_object(getattr(model, "cv", None)).consumes("split", ["groups"]):
        return False
    if not (_is_search(model) or get_config()["enable_metadata_routing"]):
        raise ValueError(
            f"The cv of {type(model).__name__} gets groups only through metadata routing. Call "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    return True
