"""The estimator inside a fitted search or Pipeline."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def final_step(estimator: Any) -> Any:
    return _unwrap(estimator)[-1]


def input_of_final_step(estimator: Any, X: Any) -> Any:
    for transformer in _unwrap(estimator)[:-1]:
        X = transformer.transform(X)
    return X


def favourable_class(estimator: Any) -> Any:
    """Return the `pos_label` of one of our classifiers, or None."""
    model = final_step(estimator)
    return getattr(model, "pos_label", None) if hasattr(model, "reproject") else None


def require(model: Any, attribute: str) -> Any:
    """Return the model if it is fitted and has the attribute."""
    check_is_fitted(model)
    if not hasattr(model, attribute):
        raise ValueError(
            f"{type(model).__name__} has no {attribute}. Use FairClassifier, FairRegressor, "
            "ProjectionFairRegressor, ProjectionFairClassifier or FDVAEClassifier."
        )
    return model


def _unwrap(estimator: Any) -> list[Any]:
    if hasattr(estimator, "best_estimator_"):
        return _unwrap(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        before = [estimator[:-1]] if len(estimator) > 1 else []
        return [*before, *_unwrap(estimator[-1])]
    return [estimator]
