"""The estimator inside a fitted search, Pipeline or other wrapper."""

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def final_step(estimator: Any) -> Any:
    return _steps(estimator)[-1]


def input_of_final_step(estimator: Any, X: Any) -> Any:
    for transformer in _steps(estimator)[:-1]:
        X = transformer.transform(X)
    return X


def unwrap(estimator: Any) -> tuple[Any, bool]:
    """Return the innermost model, and whether a wrapper decides in its place."""
    model = final_step(estimator)
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, CalibratedClassifierCV) and hasattr(model, "calibrated_classifiers_"):
        return unwrap(model.calibrated_classifiers_[0].estimator)[0], True
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return unwrap(getattr(model, "estimator_", model.estimator))[0], True
    return model, False


def favourable_class(estimator: Any) -> Any:
    """Return the `pos_label` of one of our classifiers, whatever wraps it, or None."""
    model = unwrap(estimator)[0]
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


def _steps(estimator: Any) -> list[Any]:
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        before = [estimator[:-1]] if len(estimator) > 1 else []
        return [*before, *_steps(estimator[-1])]
    return [estimator]
