"""y and the attributes of a fit, as the arrays that networks and the solve take."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from sklearn.utils import _safe_indexing, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fairproj._data.attributes import Attributes, encode_attributes
from fairproj._data.frames import as_frame, preview
from fairproj._data.moments import inverse_spread, standardise
from fairproj._data.targets import is_unlabelled
from fairproj._data.weights import read_weights
from fairproj.exceptions import FairnessWarning

_MAX_CLASSES = 100
_PRIOR_ROWS = 10


@dataclass(frozen=True)
class Labels:
    """What is known of each row. Both arrays are NaN on the rows that are not `labelled`."""

    y: np.ndarray  # one standardised column, or an indicator a class
    s: np.ndarray  # standardised numbers and 0/1 indicators
    labelled: np.ndarray
    attributes: Attributes
    weights: np.ndarray  # all positive

    @classmethod
    def none(cls, weights: np.ndarray) -> Labels:
        empty, labelled = np.empty((len(weights), 0)), np.ones(len(weights), dtype=bool)
        return cls(empty, empty, labelled, Attributes.none(len(weights)), weights)

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """Return some rows' weights, scaled to a mean of 1."""
        return self.weights[rows] / self.weights[rows].mean()

    @property
    def indicators(self) -> list[bool]:
        return [self.attributes.kinds[owner] != "continuous" for owner in self.attributes.owners]


def unconfound(labels: Labels, columns: np.ndarray) -> np.ndarray:
    """Return the weights times P(y)P(s)/P(y,s), under which these columns tell nothing of a class.

    Continuous columns are cut at their medians. Each cell counts a few more rows than it has, which
    keeps the weights near 1 where the cells are too small to tell.
    """
    rows, weights = labels.labelled, labels.weights.copy()
    s = labels.s[rows][:, columns]
    above = s > np.where(np.compress(columns, labels.indicators), 0.5, np.median(s, axis=0))
    cell = labels.y[rows].argmax(1), np.unique(above, axis=0, return_inverse=True)[1].ravel()
    counts = coo_array((labels.weights_of(rows), cell)).toarray()
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    weights[rows] *= ((expected + _PRIOR_ROWS) / (counts + _PRIOR_ROWS))[cell]
    return weights


def keep_weighted(sample_weight: Any, X: Any, *others: Any) -> tuple[Any, ...]:
    """Return the weights, X and the others, without the rows that weigh nothing."""
    weights = read_weights(sample_weight, len(X))
    if weights is None:
        return np.ones(len(X)), X, *others
    weights /= weights.max()
    if weights.all():
        return weights, X, *others
    rows = np.flatnonzero(weights)
    return tuple(None if a is None else _safe_indexing(a, rows) for a in (weights, X, *others))


def find_labelled(
    y: Any, sensitive_features: Any, *, classes: bool, semi_supervised: bool
) -> tuple[np.ndarray, np.ndarray, Attributes]:
    """Return the labelled rows' y, which rows those are, and the attributes."""
    # Through a frame, so that a list's NaN among strings stays a NaN, and integers stay integers.
    frame = as_frame(y, "y")
    if np.asarray(y, dtype=object).ndim == 2:
        column_or_1d(np.empty(frame.shape), warn=True)
    y = frame.iloc[:, 0]
    missing = is_unlabelled(y, classes=classes and semi_supervised)
    if missing.any() and not semi_supervised:
        raise ValueError(
            f"Input y contains NaN or blanks in {missing.sum()} of {len(y)} rows. Drop those rows, "
            "or set semi_supervised=True to let them train the autoencoder."
        )
    attributes = Labels.none(np.ones(len(y))).attributes
    if sensitive_features is not None:
        attributes = encode_attributes(sensitive_features, allow_missing=semi_supervised)
    labelled = ~missing & ~np.isnan(attributes.values).any(1)
    if labelled.sum() < 2:
        raise ValueError(
            f"Found {labelled.sum()} sample(s) with y and every attribute; at least 2 are needed."
        )
    return pd.Series(y[labelled].to_numpy()).infer_objects().to_numpy(), labelled, attributes


def encode_numbers(y: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Return y standardised, its mean and its standard deviation."""
    if y.dtype.kind not in "biuf":
        raise ValueError(
            f"y must hold numbers, but holds {preview(pd.unique(y))}. Convert it with "
            "pd.to_numeric, or use a classifier."
        )
    column = check_array(y[:, None], dtype=np.float64, input_name="y")
    return standardise(column), float(column.mean()), float(column.std())


def encode_classes(y: np.ndarray, *, some_unlabelled: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return an indicator a class, and the classes."""
    if y.dtype == object and not all(isinstance(label, str) for label in y):
        raise ValueError(
            f"Unknown label type: classes must be all numbers or all strings, but y holds "
            f"{preview(pd.unique(y))}. Convert it, for instance with .astype(str)."
        )
    if y.dtype.kind == "f":
        check_array(y, ensure_2d=False, input_name="y")
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) == 1:
        why = (
            " With semi_supervised=True, -1 and missing values mark unlabelled rows; if -1 is a "
            "class, recode it."
        )
        raise ValueError(
            f"y has 1 class, {preview(classes)}, and a classifier needs two.{why * some_unlabelled}"
        )
    if len(classes) > _MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, more than the {_MAX_CLASSES} that are supported. "
            "Merge them, or use a regressor."
        )
    spellings = pd.Index([str(label).strip().casefold() for label in classes])
    if spellings.has_duplicates:
        raise ValueError(
            f"y has classes that look alike: {preview(classes[spellings.duplicated(keep=False)])}. "
            "Merge them, for instance with .str.strip().str.lower(), or give them distinct names."
        )
    return np.eye(len(classes))[codes], classes


def join_labels(
    y: np.ndarray, labelled: np.ndarray, attributes: Attributes, weights: np.ndarray
) -> Labels:
    """Put the labelled rows' encoded y beside their attributes."""
    labels = Labels(
        np.full((len(labelled), y.shape[1]), np.nan),
        np.full(attributes.values.shape, np.nan),
        labelled,
        attributes,
        weights,
    )
    s = attributes.values[labelled]
    labels.y[labelled] = y
    labels.s[labelled] = np.where(labels.indicators, s, standardise(s))
    _warn_if_target_is_an_attribute(y, s, attributes.owners)
    return labels


def _warn_if_target_is_an_attribute(y: np.ndarray, s: np.ndarray, owners: list[str]) -> None:
    y = standardise(y[:, inverse_spread(y) > 0])
    for name in dict.fromkeys(owners) if y.size else ():
        columns = standardise(s[:, [owner == name for owner in owners]])
        if len(y) > 2 * columns.shape[1] + 2:
            left = y - columns @ np.linalg.lstsq(columns, y, rcond=1e-8)[0]
            if left.std(0).max() < 1e-3:
                warnings.warn(
                    f"y is determined by the attribute {name!r}, so nothing is left to predict "
                    "without it. Check that y is not among the attributes.",
                    FairnessWarning,
                    stacklevel=2,
                )
