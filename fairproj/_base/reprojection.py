"""`limits_` and `reproject`, which are members of each estimator that takes limits."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from fairproj._base.reading import remember_labels
from fairproj._cloning import cloned
from fairproj._data.attributes import find_attributes
from fairproj._data.containers import without
from fairproj._data.frames import preview
from fairproj._data.labels import Labels, read_labels
from fairproj._learners import Sample
from fairproj._limits.binding import correlation_limits, criterion_of, read_limits
from fairproj._limits.report import to_frame


def limits_(self: Any) -> pd.DataFrame:
    """A table of each limit, its value on held-out rows, and whether it is met."""
    if not hasattr(self, "_report"):
        raise AttributeError(
            "limits_ needs a fit that enforces limits. This estimator is not fitted, or was "
            "fitted with max_correlation=None. Fit it with a limit, or call reproject."
        )
    return to_frame(self._report)


def reproject(
    self: Any,
    X: Any,
    y: ArrayLike,
    *,
    sensitive_features: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    max_correlation: float | Mapping[str, float] | None = None,
    limits: Any = None,
    selection_rate: float | None = None,
) -> Any:
    """Return a new fitted estimator, with its predictions adjusted to the limits on these rows.

    That adjustment is the last step of `fit`, and is the only one that is repeated.
    The fitted models are shared and not retrained, and this estimator is left as it is. A wrapper
    with ``refit=True`` has no last step, so it is fitted again, on these rows alone.

    Parameters
    ----------
    X, y : as in `fit`
        Either exactly the rows of `fit`, in their order, or rows that it never saw, such as a
        new site's. The rows of `fit` are recognised, and their out-of-fold predictions are used.
        A part of them, or a mix with new rows, gets a warning, since predictions for training
        rows can make a limit look met when it is not.
    sensitive_features : array-like, default=None
        All of the attributes, some of them, or others. None takes ``sensitive_columns``.
    sample_weight, groups : array-like of shape (n_samples,), default=None
        As in `fit`.
    max_correlation : float or dict, default=None
        The new limit, under the estimator's criterion. In a dict by attribute, those left out
        are not limited.
    limits : limit or list of limits, default=None
        The new limits, from `fairproj.limits`, in place of `max_correlation`.
    selection_rate : float, default=None
        A classifier's new selection rate. None keeps the present one. Given alone, it keeps the
        present limits.
    """
    changes = {} if selection_rate is None else {"selection_rate": selection_rate}
    if not changes or max_correlation is not None or limits is not None:
        changes |= changes_for(self, max_correlation, limits)
    return next(reprojections(self, [changes], X, y, sensitive_features, sample_weight, groups))


def changes_for(model: Any, max_correlation: Any, limits: Any) -> dict[str, Any]:
    """Return the parameters that set a new limit."""
    if (max_correlation is None) == (limits is None):
        raise ValueError(
            "reproject needs either limits, or a number or a dict as max_correlation, and not "
            "both. For no limit, pass max_correlation=1. To skip the adjustment altogether, as "
            "the published method does, fit with max_correlation=None."
        )
    if limits is not None:
        read_limits(limits)
        return {"limits": copy.copy(limits)}
    within_target = criterion_of(model) == "separation"
    limits = correlation_limits(max_correlation, within_target=within_target)
    if not hasattr(model, "max_correlation"):
        return {"limits": limits}
    changes = {"max_correlation": copy.copy(max_correlation), "criterion": criterion_of(model)}
    return changes | {"limits": None}


def reprojections(model: Any, settings: Iterable[dict[str, Any]], *rows: Any) -> Iterator[Any]:
    """Yield a copy for each setting of the parameters. The rows are run only once."""
    if hasattr(model, "estimator_"):
        yield from (_fitted_again(model, changes, *rows) for changes in settings)
        return
    held_out = model._held_out(*read_again(model, *rows))
    for changes in settings:
        new = sharing(model).set_params(**changes)
        remember_labels(new, held_out.labels)
        new._conclude(held_out)
        yield new


def _fitted_again(
    model: Any, changes: dict[str, Any], X: Any, y: Any, attributes: Any, weights: Any, groups: Any
) -> Any:
    """A refitted model has no last step to solve, so it starts over."""
    new = sharing(model).set_params(**changes, refit=True, sensitive_columns=None)
    attributes, X = find_attributes(X, attributes, None, model), without(X, model._not_features)
    new._fit(X, y, attributes, sample_weight=weights, groups=groups, params={})
    new._not_features = model._not_features
    return new.set_params(sensitive_columns=copy.copy(model.sensitive_columns))


def read_again(
    model: Any, X: Any, y: Any, sensitive_features: Any, sample_weight: Any, groups: Any
) -> tuple[Sample, Labels]:
    check_is_fitted(model)
    X, labels = read_labels(
        without(X, model._not_features),
        y,
        find_attributes(X, sensitive_features, None, model),
        sample_weight,
        groups,
        classes=is_classifier(model),
        gaps="keep",
        semi_supervised=getattr(model, "semi_supervised", None),
    )
    if (given := labels.target.classes) is not None and given.tolist() != model.classes_.tolist():
        raise ValueError(
            f"y has the classes {preview(given)}, but the model was fitted on "
            f"{preview(model.classes_)}. Give rows of each of those, and of no other."
        )
    return model._read(X), labels


def sharing(model: Any) -> Any:
    """Return a copy with parameters of its own. Fitted parts are never changed in place."""
    new = object.__new__(type(model))
    new.__dict__ = dict(vars(model))
    own = {*model._parameter_names(), "_sklearn_output_config", "_metadata_request"}
    for name in own & set(vars(model)) - {"callbacks"}:
        setattr(new, name, cloned(getattr(model, name)))
    return new
