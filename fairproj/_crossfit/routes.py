"""How weights and groups reach a model, whatever wraps it."""

from __future__ import annotations

import inspect
import warnings
from typing import Any, NamedTuple

from sklearn import config_context
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from fairproj._cloning import cloned, parts
from fairproj._crossfit.models import inner_models, is_frozen, is_search
from fairproj._wrappers import is_sampler
from fairproj.exceptions import FairnessWarning

_WEIGHTS = "sample_weight"
_ENSEMBLES = StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor


class Route(NamedTuple):
    """A model, and the way to call its `fit`."""

    estimator: Any
    params: dict[str, Any]
    weights_name: str = ""  # the argument that takes weights, if one was needed and there is one
    is_routed: bool = False  # whether the call needs metadata routing


def requested_route(estimator: Any, params: dict[str, Any]) -> Route:
    """Return the route that the user's own requests make, under metadata routing."""
    if not _consumes_weights(estimator := cloned(estimator)):
        return Route(estimator, params, "", True)
    for part in parts(estimator, closed=(FrozenEstimator,)):
        if isinstance(_scoring_of(part), str):  # a name cannot carry a request
            part.scoring = _weighted(part.scoring)
    return Route(estimator, params, _WEIGHTS, True)


def find_route(
    estimator: Any, weights: Any, groups: Any, params: dict[str, Any], *, is_steered: bool = False
) -> Route:
    """Return a route for a user who has made no requests. A model that `is_steered` needs weights.

    Where no argument leads to the model, as in a VotingClassifier of Pipelines, we make the
    requests. The user's own `params` rule that out, since they are not named for routing.
    """
    name, is_routed = "", False
    if (weights is not None or is_steered) and not unweighted(estimator):
        name = _by_name(estimator)
        if not (name or params) and (requesting := _requesting(estimator)) is not None:
            estimator, name, is_routed = requesting, _WEIGHTS, True
    if weights is not None and name:
        params = {name: weights} | params
    elif weights is not None:
        warnings.warn(
            f"{why_unweighted(estimator)}, so the model is trained without the weights. The limits "
            "are still measured with them. To train with them too, use a model that takes them.",
            FairnessWarning,
            stacklevel=2,
        )
    splitting, prefix = _splitting_step(estimator)
    if groups is not None and _takes_groups(splitting):
        if not (is_routed or is_search(splitting)):
            raise ValueError(
                f"The cv of {type(splitting).__name__} gets groups only through metadata routing. "
                "Call sklearn.set_config(enable_metadata_routing=True)."
            )
        params = {"groups" if is_routed else f"{prefix}groups": groups} | params
    return Route(estimator, params, name, is_routed)


def unweighted(estimator: Any) -> list[Any]:
    """Return the models and samplers that keep weights from counting in a fit."""
    return [m for m in _fitted_by(estimator) if is_sampler(m) or not _takes_weights(m)]


def why_unweighted(estimator: Any) -> str:
    if not (found := unweighted(estimator)):
        return f"{type(estimator).__name__} passes on sample_weight only through metadata routing"
    if is_sampler(found[0]):
        return f"{type(found[0]).__name__} resamples the rows and not their sample_weight"
    return f"{type(found[0]).__name__} takes no sample_weight"


def warn_if_groups_are_split(estimator: Any) -> None:
    splitting = _splitting_step(estimator)[0]
    if is_search(splitting) and not _takes_groups(splitting):
        warnings.warn(
            "The search's own cv ignores groups, so one group's rows can be in both its training "
            "and its test folds, and it may choose a model that overfits to the groups. Give the "
            "search cv=GroupKFold().",
            FairnessWarning,
            stacklevel=3,
        )


def _fitted_by(model: Any) -> list[Any]:
    """Return the samplers and the final models, inside whatever only passes weights on."""
    if isinstance(model, Pipeline):
        return [*filter(is_sampler, dict(model.steps).values()), *_fitted_by(model[-1])]
    is_known = is_search(model) or model.fit.__module__.startswith("sklearn.")
    if _takes_weights(model) or not is_known:
        return [model]
    inner = [own for part in inner_models(model) for own in _fitted_by(part)]
    return inner if inner or isinstance(model, TransformedTargetRegressor) else [model]


def _takes_weights(model: Any) -> bool:
    """Whether it uses them itself. An ensemble hands them to its parts, whatever its signature."""
    is_ensemble = isinstance(model, _ENSEMBLES)
    return is_frozen(model) or (has_fit_parameter(model, _WEIGHTS) and not is_ensemble)


def _by_name(model: Any) -> str:
    """Return the argument that leads weights to every final model with routing off, if any does."""
    inner = inner_models(model)
    if isinstance(model, Pipeline):
        return (name := _by_name(model[-1])) and f"{model.steps[-1][0]}__{name}"
    if is_search(model) or isinstance(model, TransformedTargetRegressor):
        return _by_name(inner[0]) if inner else _WEIGHTS
    if isinstance(model, CalibratedClassifierCV):  # it goes by its model's signature
        return _WEIGHTS * all(_takes_weights(own) or bool(unweighted(own)) for own in inner)
    if _takes_weights(model):
        return _WEIGHTS
    return _WEIGHTS * (isinstance(model, _ENSEMBLES) and {*map(_by_name, inner)} == {_WEIGHTS})


def _requesting(estimator: Any) -> Any:
    """Return a clone whose final models and scorers request the weights, or None if they cannot."""
    estimator = cloned(estimator)
    predictors = _predictors(estimator)
    final = [own for model in predictors for own in _fitted_by(model) if not is_frozen(own)]
    weighted = {*map(id, predictors)}
    with config_context(enable_metadata_routing=True):
        for part in parts(estimator, closed=(FrozenEstimator,)):
            if not is_frozen(part):
                _request(part, "fit", id(part) in weighted)
                _request(part, "score", True)
            if (scoring := _scoring_of(part)) is not None:
                part.scoring = _weighted(scoring)
        return estimator if all(map(_consumes_weights, [estimator, *final])) else None


def _predictors(model: Any) -> list[Any]:
    """Return it and every model that it holds or tries, but for a Pipeline's transformers."""
    inner = [model[-1]] if isinstance(model, Pipeline) else inner_models(model)
    tried = [getattr(model, name, None) for name in ("param_grid", "param_distributions")]
    tried = [own for own in parts(tried) if hasattr(own, "predict")]
    inner += [own for own in tried if is_classifier(own) or is_regressor(own)]
    return [model, *(own for part in inner for own in _predictors(part))]


def _request(consumer: Any, method: str, is_wanted: bool) -> None:
    setter = getattr(consumer, f"set_{method}_request", None)
    if setter and _WEIGHTS in inspect.signature(setter).parameters:
        setter(sample_weight=is_wanted)


def _scoring_of(part: Any) -> Any:
    """Return what a search or a tuned threshold judges its model by."""
    return vars(part).get("scoring") if inner_models(part) and not is_frozen(part) else None


def _weighted(scoring: Any) -> Any:
    if isinstance(scoring, list | tuple | set | dict):
        named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        return {name: _weighted(own) for name, own in named.items()}
    if _WEIGHTS in get_routing_for_object(scorer := get_scorer(scoring)).score.requests:
        scorer.set_score_request(sample_weight=True)
    return scorer


def _consumes_weights(estimator: Any) -> bool:
    try:
        return bool(get_routing_for_object(estimator).consumes("fit", [_WEIGHTS]))
    except NotImplementedError:  # AdaBoost takes no part in routing
        return False


def _splitting_step(estimator: Any) -> tuple[Any, str]:
    """Return what ends any Pipelines, which may be a search, and its parameters' prefix."""
    if not isinstance(estimator, Pipeline):
        return estimator, ""
    model, prefix = _splitting_step(estimator[-1])
    return model, f"{estimator.steps[-1][0]}__{prefix}"


def _takes_groups(model: Any) -> bool:
    return bool(get_routing_for_object(getattr(model, "cv", None)).consumes("split", ["groups"]))
