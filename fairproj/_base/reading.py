"""The arguments of `fit`, as every estimator reads them. No torch."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from fairproj._arguments import check_selection_rate
from fairproj._data.containers import column_names, plain
from fairproj._data.default_class import warn_of_favoured
from fairproj._data.frames import preview, take_columns
from fairproj._data.labels import Labels
from fairproj._data.targets import Target
from fairproj._learners import TrainingData
from fairproj._limits.binding import bind, check_size
from fairproj._limits.rule import Selection
from fairproj.exceptions import FairnessWarning, NoSensitiveFeaturesWarning
from fairproj.limits import Limit

FIELDS = ("feature_names_in_", "n_features_in_", "_columns", "_not_features")  # to be saved


@contextmanager
def unchanged_on_failure(estimator: Any) -> Iterator[None]:
    """A fit that fails leaves the estimator as it was, fitted or not."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def take_attributes(X: Any, sensitive_features: Any, sensitive_columns: Any) -> tuple[Any, list]:
    """Return the attributes, and the columns of X that are therefore not features."""
    if sensitive_columns is None:
        return sensitive_features, []
    if sensitive_features is not None:
        raise ValueError(
            "The attributes were given twice, as sensitive_columns and as sensitive_features. "
            "Use one of the two."
        )
    columns = take_columns(X, sensitive_columns)
    return columns, columns.columns.tolist()


def warn_of_attributes(estimator: Any, X: Any, labels: Labels) -> None:
    if not labels.attributes.kinds:
        warnings.warn(
            f"{type(estimator).__name__} was given no attributes, so nothing constrains it. Pass "
            "sensitive_features to fit, or set sensitive_columns.",
            NoSensitiveFeaturesWarning,
            stacklevel=4,
        )
    elif both := [name for name in column_names(X) if name in labels.attributes.kinds]:
        warnings.warn(
            f"X has {preview(both)} among its features, so predictions will need and use the "
            "attribute itself. Drop it from X, or name it in sensitive_columns instead.",
            FairnessWarning,
            stacklevel=4,
        )


def remember_labels(estimator: Any, labels: Labels) -> None:
    estimator.sensitive_kinds_ = labels.attributes.kinds
    if labels.target.classes is None:
        estimator._y_mean, estimator._y_scale = labels.target.mean, labels.target.scale
    else:
        estimator.classes_ = labels.target.classes
        selects = getattr(estimator, "selection_rate", None) is not None
        selects |= any(limit._bounds_decisions for limit in estimator._limits() or [])
        if selects and getattr(estimator, "pos_label", None) is None:
            warn_of_favoured(labels.target.classes.tolist(), labels.target.highest)


def target_of(estimator: Any) -> Target:
    if hasattr(estimator, "classes_"):
        return Target(estimator.classes_)
    return Target(None, estimator._y_mean, estimator._y_scale)


def check_not_attributes(estimator: Any, X: Any) -> None:
    """Refuse an X whose extra columns may be the attributes, with no names to drop them by."""
    if not (names := estimator._not_features) or any(isinstance(c, str) for c in column_names(X)):
        return
    shape = np.shape(np.array(X[:1], dtype=object) if isinstance(X, list | tuple) else X)
    expected = getattr(estimator, "n_features_in_", np.inf)
    if len(shape) == 2 and expected < shape[1] <= expected + len(names):
        raise ValueError(
            f"X has {shape[1]} features, but {type(estimator).__name__} is expecting {expected} "
            f"features as input. The sensitive_columns ({preview(names)}) are not features, and "
            "they can be dropped only from a DataFrame that names them. Pass such a DataFrame, or "
            "drop those columns first, also from the data that you give to an explainer."
        )


def check_columns(estimator: Any, X: Any, *, reset: bool) -> None:
    """Remember X's columns, or refuse others."""
    validate_data(estimator, X := plain(X), skip_check_array=True, reset=reset)
    # scikit-learn checks the columns only if their names are strings.
    names = [str(name) for name in column_names(X)]
    if reset:
        estimator._columns = names
    elif names and estimator._columns and names != estimator._columns:
        raise ValueError(
            f"X has the columns {preview(X.columns)}, but they must be those of fit, in the "
            f"same order: {', '.join(estimator._columns[:5])}, ..."
        )


def selection_of(estimator: Any, target: Target) -> Selection:
    """Return what the estimator's `pos_label` and `selection_rate` ask for, if it has them."""
    rate, label = (getattr(estimator, name, None) for name in ("selection_rate", "pos_label"))
    if target.classes is None:
        return Selection()
    check_selection_rate(rate)
    favoured = 1 if len(target.classes) == 2 else None
    favoured = favoured if label is None else target.column_of(label, "pos_label")
    if rate is not None and favoured is None:
        raise ValueError(
            "selection_rate needs the class to select, since y has more than two. Set pos_label "
            f"to one of {preview(target.classes)}."
        )
    return Selection(favoured, None if rate is None else float(rate))


def check_solvable(estimator: Any, limits: list[Limit], data: TrainingData) -> None:
    """Refuse now what would fail in a solve, on the rows that the folds hold out."""
    labels, held = data.labels, data.folds.numbers(data.sample.n_rows) >= 0
    solved = labels.take(np.flatnonzero(held if held.any() else labels.labelled))
    check_classes(solved)
    favoured = selection_of(estimator, labels.target).favoured
    checks = bind(limits, solved, favoured)
    check_size([check for check in checks if not check.limit._bounds_code], labels.y.shape[1])


def check_classes(solved: Labels) -> None:
    if (classes := solved.target.classes) is not None and (absent := ~solved.y.any(0)).any():
        raise ValueError(
            f"Class {preview(classes[absent])} has too few rows to appear among the held-out "
            "ones, which are used to fit the predictions to the limits. Merge that class with "
            "another, drop its rows, or hold out more rows with validation_fraction or cv."
        )
