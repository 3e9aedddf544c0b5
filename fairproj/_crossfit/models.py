"""The models that a wrapper fits: the user's where given, and otherwise our defaults."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from fairproj._cloning import cloned
from fairproj._wrappers import transformers_of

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
    model = LogisticRegression(max_iter=1000) if classes else Ridge()
    # With no estimator X is wide and sparse, and means would be taken a column at a time.
    strategy = "constant" if estimator is None else "mean"
    imputer = SimpleImputer(strategy=strategy, keep_empty_features=True)
    return make_pipeline(*preprocessing(estimator), imputer, MaxAbsScaler(), model)


def is_frozen(estimator: Any) -> bool:
    return isinstance(estimator, FrozenEstimator)


def unwrap(estimator: Any) -> Any:
    """Return the model inside a frozen one or a search."""
    if is_frozen(estimator):
        return unwrap(estimator.estimator)
    if is_search(estimator):
        return unwrap(getattr(estimator, "best_estimator_", estimator.estimator))
    return estimator


def inner_models(model: Any) -> list[Any]:
    """Return the models that a search, an ensemble or another wrapper was given."""
    own = getattr(model, "__dict__", {})
    inner = [own.get(name) for name in ("estimator", "regressor", "final_estimator")]
    inner += [part[-1] for part in own.get("estimators") or () if isinstance(part, list | tuple)]
    return [part for part in inner if hasattr(part, "fit")]


def preprocessing(estimator: Any) -> list[Any]:
    """Return the transformers that X goes through on its way to the user's model."""
    if is_frozen(estimator):
        return [*map(FrozenEstimator, transformers_of(unwrap(estimator)))]
    if isinstance(estimator, Pipeline):
        return [*transformers_of(estimator), *preprocessing(estimator[-1])]
    final = getattr(estimator, "final_estimator", None)
    each = [preprocessing(model) for model in inner_models(estimator) if model is not final]
    if len(each) == 1:
        return each[0]
    return [make_union(*(make_pipeline(*own) for own in each))] if each and all(each) else []


def seeded(estimator: Any, seed: int) -> Any:
    """Return a clone, with this seed wherever the user set none."""
    if is_frozen(estimator):
        return estimator
    estimator = cloned(estimator)
    unset = [
        k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None
    ]
    return estimator.set_params(**dict.fromkeys(unset, seed))


def is_search(estimator: Any) -> bool:
    is_other = hasattr(estimator, "reproject") or isinstance(estimator, TunedThresholdClassifierCV)
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator") and not is_other
