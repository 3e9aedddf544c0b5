"""What a model makes of the rows, in one form for classifiers and regressors."""

from __future__ import annotations

from typing import Any, TypedDict

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import check_array

from fairproj._data.containers import unmasked
from fairproj._data.frames import as_frame
from fairproj._data.targets import Target
from fairproj._wrappers import only_ranks
from fairproj.metrics._correlation import read_outputs
from fairproj.metrics._decisions import match_classes, read_labels
from fairproj.metrics._scorer import check_labelled, predict_outputs

FROM_0_TO_1 = ("probability", "ranking score")  # the names of what predict_proba gives


class Outputs(TypedDict):
    """The fields of a `Sample` that depend on the model."""

    y: np.ndarray | None
    predicted: np.ndarray
    scores: np.ndarray
    score_name: str
    decided_by: str
    classes: list[Any]
    outputs: pd.DataFrame
    favoured: int | None


def read_model(estimator: Any, X: Any, y: Any, pos_label: Any) -> Outputs:
    if is_regressor(estimator):
        return of_numbers(estimator.predict(X), y, pos_label)
    if not is_classifier(estimator):
        raise ValueError(
            f"{type(estimator).__name__} is neither a regressor nor a classifier. Audit a "
            "Pipeline that ends in one."
        )
    finest, name = predict_outputs(estimator, X), "decision score"
    if hasattr(estimator, "predict_proba"):
        name = "ranking score" if only_ranks(estimator) else "probability"
    check_labelled(estimator, y)
    own = np.asarray(estimator.classes_).tolist()
    return of_classes(
        estimator.predict(X), finest, own, y, pos_label, name, "the model's own predict"
    )


def of_classes(
    decided: Any, finest: Any, own: list, y: Any, pos_label: Any, score_name: str, decided_by: str
) -> Outputs:
    """`finest` has a score for each of the `own` classes, or else is the decisions again."""
    outputs, classes = read_outputs(finest), sorted(own)
    if y is not None:
        y = read_labels(y, "y")
        if len(set(y)) == 1:
            raise ValueError(f"y has one class, {y[0]!r}. Audit rows of at least two.")
        classes = match_classes(set(y), set(own))
    labels = np.array(classes, dtype=object)
    predicted = (read_labels(decided, "The prediction")[:, None] == labels) * 1.0

    scores, name = predicted, ""
    if isinstance(finest, np.ndarray) and finest.dtype.kind in "biuf":
        finest = finest.astype(np.float64).reshape(len(finest), -1)
        finest = np.hstack([-finest, finest]) if finest.shape[1] == len(own) - 1 == 1 else finest
        if finest.shape[1] == len(own):
            # y may hold a class that the model has never seen.
            scores, name = np.full(predicted.shape, min(finest.min(), 0.0)), score_name
            scores[:, [classes.index(label) for label in own]] = finest
    if name in FROM_0_TO_1 and outputs.shape[1] == len(own):
        outputs.columns = own
    return Outputs(
        y=None if y is None else (y[:, None] == labels) * 1.0,
        predicted=predicted,
        scores=scores,
        score_name=name,
        decided_by=decided_by,
        classes=classes,
        outputs=outputs,
        favoured=favoured_column(classes, pos_label),
    )


def of_numbers(predictions: Any, y: Any, pos_label: Any) -> Outputs:
    if pos_label is not None:
        raise ValueError(
            "pos_label names a class, and a regressor has none. Leave it out: a threshold or "
            "selection_rate selects the highest predictions."
        )
    if y is not None:
        frame = as_frame(y, "y")
        if frame.shape[1] > 1 or not np.ptp(
            y := check_array(frame, dtype=np.float64, input_name="y")
        ):
            raise ValueError(
                "y must be one column of numbers that vary. Audit one target at a time."
            )
    raw = np.asarray(unmasked(predictions))
    if raw.size > len(raw):
        raise ValueError(f"The predictions have shape {raw.shape}. Audit one target at a time.")
    outputs = read_outputs(raw)
    predicted = outputs.to_numpy(dtype=np.float64)
    return Outputs(
        y=y,
        predicted=predicted,
        scores=predicted,
        score_name="prediction",
        decided_by="",
        classes=[],
        outputs=outputs,
        favoured=0,
    )


def favoured_column(classes: list, pos_label: Any) -> int | None:
    """Return the place of `pos_label`, or of the later of two classes. More all take a turn."""
    if pos_label is None:
        return len(classes) - 1 if len(classes) <= 2 else None
    return Target(np.array(classes, dtype=object)).column_of(pos_label, "pos_label")
