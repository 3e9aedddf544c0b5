"""scikit-learn's `clone`, for estimators that may have a CatBoost model anywhere inside them."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRequest


def cloned(value: Any) -> Any:
    return clone(adapted(value), safe=False)


def adapted(value: Any) -> Any:
    """Return it as it is or, if it holds CatBoost models, a copy that scikit-learn can use."""
    own = [*parts(value, closed=(FrozenEstimator,))]
    if not (swaps := {id(part): _conforming(part) for part in own if is_from(part, "catboost")}):
        return value
    return deepcopy(value, swaps | {id(p): p for p in own if isinstance(p, FrozenEstimator)})


def parts(value: Any, closed: tuple[type, ...] = ()) -> Iterator[Any]:
    """Yield an estimator and all those among its parameters, except inside the `closed` types."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        value = () if isinstance(value, closed) else value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts(item, closed)


def is_from(model: Any, library: str) -> bool:
    return any(cls.__module__.partition(".")[0] == library for cls in type(model).__mro__)


def _conforming(model: Any) -> Any:
    """Return an unfitted CatBoost model that can be cloned, and that asks for what its fit takes.

    Its `get_params` returns copies, which `clone` refuses, and it has no `set_fit_request`. It
    pickles neither of the attributes that make up for that, so a saved model is a plain one.
    """
    new = type(model)(**model.get_params())
    new.__sklearn_clone__ = partial(_conforming, new)
    if hasattr(model, "_metadata_request"):  # a subclass that takes part in routing
        new._metadata_request = deepcopy(model._metadata_request)
    elif not hasattr(type(model), "get_metadata_routing"):
        request = MetadataRequest(owner=type(model).__name__)
        for name in [*inspect.signature(model.fit).parameters][2:]:
            request.fit.add_request(param=name, alias=True)
        new.get_metadata_routing = partial(deepcopy, request)
    return new
