"""The audited rows, and all that the model makes of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import _safe_indexing, check_array

from fairproj._data.attributes import Attributes, encode_attributes, read_attributes
from fairproj._data.frames import check_aligned
from fairproj._data.weights import weighted_rows
from fairproj.metrics._correlation import read_outputs
from fairproj.metrics._decisions import match_classes, read_labels
from fairproj.metrics._scorer import check_labelled, predict_outputs

_LEAST_ROWS = 20


@dataclass(frozen=True)
class Sample:
    y: np.ndarray  # one column of numbers, or an indicator a class
    predicted: np.ndarray  # in the same form
    classes: list[Any]  # empty for a regressor
    outputs: pd.DataFrame  # the finest that the model has; of two classes, the later one's
    representation: np.ndarray | None  # what `transform` returns
    attributes: pd.DataFrame
    encoded: Attributes
    weights: np.ndarray

    @property
    def examined(self) -> dict[str, int]:
        """The names and columns of the classes that are each set against the rest."""
        if len(self.classes) <= 2:
            return {"": self.y.shape[1] - 1}
        return {str(label): column for column, label in enumerate(self.classes)}


def read_sample(estimator: Any, X: Any, y: Any, attributes: Any, sample_weight: Any) -> Sample:
    if not (is_classifier(estimator) or is_regressor(estimator)):
        raise ValueError(
            f"{type(estimator).__name__} is neither a regressor nor a classifier. Audit a "
            "Pipeline that ends in one."
        )
    check_aligned(X=X, y=y, sensitive_features=attributes, sample_weight=sample_weight)
    weights, (y, attributes) = weighted_rows(sample_weight, y=y, sensitive_features=attributes)
    if len(y) < _LEAST_ROWS:
        raise ValueError(f"An audit needs at least {_LEAST_ROWS} rows; got {len(y)}.")
    if weights is not None and len(weights) < len(sample_weight):
        X = _safe_indexing(X, np.flatnonzero(sample_weight))
    frame = read_attributes(attributes)
    if constant := [name for name in frame if frame[name].nunique() == 1]:
        raise ValueError(
            f"Sensitive attribute {constant[0]!r} is constant in these rows, so they say nothing "
            "of it. Leave it out, or audit rows in which it varies."
        )
    outputs = read_outputs(predict_outputs(estimator, X))
    classes: list[Any] = []
    if is_classifier(estimator):
        y, predicted, classes = _read_classes(estimator, X, y)
        if outputs.shape[1] == len(estimator.classes_) and hasattr(estimator, "predict_proba"):
            outputs.columns = estimator.classes_
    else:
        y, predicted = _read_numbers(y), outputs.to_numpy(dtype=np.float64)
    representation = None
    if hasattr(estimator, "transform"):
        representation = np.asarray(estimator.transform(X), dtype=np.float64).reshape(len(y), -1)
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    encoded = encode_attributes(attributes)
    return Sample(y, predicted, classes, outputs, representation, frame, encoded, weights)


def _read_classes(estimator: Any, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    check_labelled(estimator, y)
    true, predicted = read_labels(y, "y"), read_labels(estimator.predict(X), "The prediction")
    if len(set(true)) == 1:
        raise ValueError(f"y has one class, {true[0]!r}. Audit rows of at least two.")
    classes = match_classes(set(true), set(np.asarray(estimator.classes_).tolist()))
    labels = np.array(classes, dtype=object)
    return (true[:, None] == labels) * 1.0, (predicted[:, None] == labels) * 1.0, classes


def _read_numbers(y: Any) -> np.ndarray:
    column = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y").reshape(len(y), -1)
    if column.shape[1] > 1 or not np.ptp(column):
        raise ValueError("y must be one column of numbers that vary. Audit one target at a time.")
    return column
