"""The estimator inside a fitted search, Pipeline or other wrapper."""

from typing import Any

import numpy as np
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


def code_of(estimator: Any, X: Any) -> Any:
    """Return what a Pipeline hands to its model, or else what `transform` gives.

    A model that is itself the first to bound a code gives that code.
    """
    last, before = final_step(estimator), earlier_steps(estimator)
    X = input_of_final_step(estimator, X)
    is_first = limits_on_code(last) and not any(map(limits_on_code, before))
    if before and hasattr(last, "predict") and not is_first:
        return X
    if not hasattr(last, "transform"):
        raise ValueError(
            f"{type(last).__name__} has no transform, and leakage is measured on what transform "
            "returns. Use a transformer or a Pipeline, or measure this model's predictions with "
            "distribution_gap."
        )
    return last.transform(X)


def earlier_steps(estimator: Any) -> list[Any]:
    """Return the transformers before the final step, and all those inside them."""
    return [step for before in _steps(estimator)[:-1] for step in _opened(before)]


def _opened(step: Any) -> list[Any]:
    lists = (getattr(step, name, ()) for name in ("steps", "transformers_", "transformer_list"))
    inner = [part[1] for parts in lists for part in parts]
    return [own for part in inner for own in _opened(part)] or [step]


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


def limits_on_decisions(model: Any) -> list[Any]:
    """Return the limits that one of our classifiers holds at its own cut-off alone."""
    is_ours = hasattr(model, "reproject") and hasattr(model, "classes_")
    limits = (model._limits() or []) if is_ours else []
    return [limit for limit in limits if limit._bounds_decisions and not limit._is_idle]


def limits_on_code(model: Any) -> list[Any]:
    """Return the limits that one of our estimators holds its `transform` to."""
    return model._bounds() if hasattr(model, "_is_bounded") and model._is_bounded else []


def only_ranks(estimator: Any) -> bool:
    """Whether its `predict_proba` is a chance of y less a price, and so no probability."""
    is_calibrated = isinstance(final_step(estimator), CalibratedClassifierCV)
    return bool(limits_on_decisions(unwrap(estimator)[0])) and not is_calibrated


def scores_pairs(estimator: Any) -> bool:
    """Whether its `decision_function` has a column for each pair of classes, as an SVC's may."""
    model = unwrap(estimator)[0]
    model = getattr(model, "final_estimator_", getattr(model, "estimator_", model))
    return getattr(model, "decision_function_shape", None) == "ovo"


def votes(pair_scores: np.ndarray) -> np.ndarray:
    """Return a score for each class: the pairs that it wins, with their margins to break ties."""
    if pair_scores.ndim == 1:
        return pair_scores
    classes = np.eye(round((1 + np.sqrt(1 + 8 * pair_scores.shape[1])) / 2))
    first, second = (classes[side] for side in np.triu_indices(len(classes), 1))
    margins = pair_scores @ (first - second)
    wins = (pair_scores >= 0) @ first + (pair_scores < 0) @ second
    return wins + margins / (3 * (np.abs(margins) + 1))


def require(model: Any, attribute: str) -> Any:
    """Return the model if it is fitted and has the attribute."""
    check_is_fitted(model)
    if not hasattr(model, attribute):
        raise ValueError(
            f"{type(model).__name__} has no {attribute}. Use FairClassifier, FairRegressor, "
            "ProjectionFairRegressor, ProjectionFairClassifier or FDVAEClassifier."
        )
    return model


def is_sampler(step: Any) -> bool:
    """Whether it is one of imbalanced-learn's steps, which run only in `fit`."""
    return hasattr(step, "fit_resample") and not hasattr(step, "transform")


def transformers_of(model: Any) -> list[Pipeline]:
    """Return the steps that prepare new rows for a Pipeline's last, as one Pipeline or none."""
    if not isinstance(model, Pipeline):
        return []
    before = model[:-1]
    before.steps = [(name, step) for name, step in before.steps if not is_sampler(step)]
    return [before] if before.steps else []


def _steps(estimator: Any) -> list[Any]:
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return [*transformers_of(estimator), *_steps(estimator[-1])]
    return [estimator]
