"""The audited rows, and all that the model makes of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import check_array

from fairproj._data.attributes import Attributes, encode_attributes
from fairproj._data.containers import plain, take_rows, unmasked, without
from fairproj._data.frames import as_frame, check_aligned, count_rows, preview
from fairproj._data.table import read_code
from fairproj._data.targets import Target
from fairproj._data.weights import read_groups, weighted_rows
from fairproj._wrappers import code_of, only_ranks
from fairproj.audit._cutoff import Cutoff
from fairproj.audit._features import cheap_matrix
from fairproj.metrics._correlation import read_outputs
from fairproj.metrics._decisions import match_classes, read_labels
from fairproj.metrics._scorer import check_labelled, predict_outputs

FROM_0_TO_1 = ("probability", "ranking score")  # the names of what predict_proba gives

_LEAST_ROWS = 20


@dataclass(frozen=True)
class Sample:
    y: np.ndarray | None  # one column of numbers, or an indicator a class
    predicted: np.ndarray  # in the same form; a classifier's are at the audited cut-off
    scores: np.ndarray  # in the same form again: what a cut-off applies to
    score_name: str  # empty if the model only decides
    classes: list[Any]  # empty for a regressor
    outputs: pd.DataFrame  # the finest that the model has; of two classes, the later one's
    representation: np.ndarray | None  # what `transform` returns, or a last step is given
    features: np.ndarray  # X less the attributes, if it is a plain table
    attributes: Attributes  # NaN where unknown
    weights: np.ndarray
    groups: np.ndarray | None
    favoured: int | None  # the column that is selected; None if every class takes a turn
    threshold: float | None = None  # of the scores, unless the model's `predict` decides

    @property
    def examined(self) -> dict[str, int]:
        """The names and columns of the classes that are each set against the rest."""
        columns = range(len(self.classes)) if self.favoured is None else [self.favoured]
        return {str(self.classes[k]) if len(self.classes) > 2 else "": k for k in columns}

    @property
    def decisions(self) -> np.ndarray | None:
        """Who is selected, by column. A regressor selects only if it is given a cut-off."""
        if self.classes:
            return self.predicted
        return None if self.threshold is None else (self.scores >= self.threshold) * 1.0

    @property
    def is_amount(self) -> bool:
        """Whether y is a number that is never negative, such as a count or a cost."""
        return not self.classes and self.y is not None and bool(self.y.min() >= 0)

    def known(self, name: str) -> np.ndarray:
        return self.attributes.frame[name].notna().to_numpy()

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.groups is None else self.groups[rows]

    def at(self, cutoff: Cutoff) -> Sample:
        """Return the sample as it is decided at the user's cut-off."""
        if not cutoff.is_given:
            return self
        if self.favoured is None:
            raise ValueError(
                "A threshold or selection_rate needs the class to select. Set pos_label to one of "
                f"{preview(self.classes)}."
            )
        if not self.score_name:
            raise ValueError(
                "This model has no score for each class, from predict_proba or decision_function, "
                "to apply a threshold or selection_rate to. Leave them out to audit its predict."
            )
        threshold = cutoff.lowest_selected(self.scores[:, self.favoured], self.weights)
        if self.score_name in FROM_0_TO_1 and cutoff.rate is None and not 0 <= threshold <= 1:
            raise ValueError(
                f"threshold applies to predict_proba, so it must be from 0 to 1; got {threshold:g}."
            )
        if not self.classes:
            return replace(self, threshold=threshold)
        merits = self.scores.copy()
        merits[:, self.favoured] = np.where(merits[:, self.favoured] >= threshold, np.inf, -np.inf)
        predicted = np.eye(len(self.classes))[merits.argmax(1)]
        return replace(self, predicted=predicted, threshold=threshold)


def read_sample(
    estimator: Any,
    X: Any,
    y: Any,
    attributes: Any,
    sample_weight: Any,
    groups: Any,
    pos_label: Any,
    *,
    with_code: bool = False,
) -> Sample:
    if not (is_classifier(estimator) or is_regressor(estimator)):
        raise ValueError(
            f"{type(estimator).__name__} is neither a regressor nor a classifier. Audit a "
            "Pipeline that ends in one."
        )
    given = {"y": y, "sensitive_features": attributes, "groups": groups}
    check_aligned(X=X, **given, sample_weight=sample_weight)
    weights, (y, attributes, groups) = weighted_rows(sample_weight, **given)
    if (n_rows := count_rows("sensitive_features", attributes)) < _LEAST_ROWS:
        raise ValueError(f"An audit needs at least {_LEAST_ROWS} rows; got {n_rows}.")
    X = unmasked(X)
    encoded = encode_attributes(attributes, allow_missing=True)
    if weights is not None and len(weights) < len(sample_weight):
        X = take_rows(X, kept := np.flatnonzero(plain(sample_weight)))
        encoded = encoded.taken_from(given["sensitive_features"], kept)
    if constant := [name for name, column in encoded.frame.items() if column.nunique() == 1]:
        or_missing = " or missing" * bool(encoded.frame[constant[0]].isna().any())
        lost = encoded.lost(constant[:1])
        raise ValueError(
            f"Sensitive attribute {constant[0]!r} is constant{or_missing} in these rows, so they "
            "say nothing of it. Leave it out, or audit rows in which it varies."
            + f" Every row of {preview(lost)} has a weight of zero."
            * bool(lost)
        )
    read = _read_classifier if is_classifier(estimator) else _read_regressor
    said = read(estimator, X, y, pos_label)
    representation = None
    if with_code or hasattr(estimator, "transform"):
        representation = read_code(code_of(estimator, X) if with_code else estimator.transform(X))
    return Sample(
        **said,
        representation=representation,
        features=cheap_matrix(without(X, list(encoded.kinds))),
        attributes=encoded,
        weights=np.ones(n_rows) if weights is None else weights / weights.mean(),
        groups=read_groups(groups),
    )


def _read_classifier(estimator: Any, X: Any, y: Any, pos_label: Any) -> dict[str, Any]:
    finest = predict_outputs(estimator, X)
    outputs, own = read_outputs(finest), np.asarray(estimator.classes_).tolist()
    classes = sorted(own)
    if y is not None:
        check_labelled(estimator, y)
        y = read_labels(y, "y")
        if len(set(y)) == 1:
            raise ValueError(f"y has one class, {y[0]!r}. Audit rows of at least two.")
        classes = match_classes(set(y), set(own))
    labels = np.array(classes, dtype=object)
    predicted = (read_labels(estimator.predict(X), "The prediction")[:, None] == labels) * 1.0

    scores, name = predicted, ""
    if isinstance(finest, np.ndarray) and finest.dtype.kind in "biuf":
        finest = finest.astype(np.float64).reshape(len(finest), -1)
        finest = np.hstack([-finest, finest]) if finest.shape[1] == len(own) - 1 == 1 else finest
        if finest.shape[1] == len(own):
            name = "probability" if hasattr(estimator, "predict_proba") else "decision score"
            # y may hold a class that the model has never seen.
            scores = np.full(predicted.shape, min(finest.min(), 0.0))
            scores[:, [classes.index(label) for label in own]] = finest
    if name == "probability" and outputs.shape[1] == len(own):
        outputs.columns = own
    if name == "probability" and only_ranks(estimator):
        name = "ranking score"
    favoured = len(classes) - 1 if len(classes) <= 2 else None
    return {
        "y": None if y is None else (y[:, None] == labels) * 1.0,
        "predicted": predicted,
        "scores": scores,
        "score_name": name,
        "classes": classes,
        "outputs": outputs,
        "favoured": (
            favoured if pos_label is None else Target(labels).column_of(pos_label, "pos_label")
        ),
    }


def _read_regressor(estimator: Any, X: Any, y: Any, pos_label: Any) -> dict[str, Any]:
    if pos_label is not None:
        raise ValueError(
            "pos_label names a class, and a regressor has none. Leave it out: a threshold or "
            "selection_rate selects the highest predictions."
        )
    if y is not None:
        y = check_array(as_frame(y, "y"), dtype=np.float64, input_name="y")
        if y.shape[1] > 1 or not np.ptp(y):
            raise ValueError(
                "y must be one column of numbers that vary. Audit one target at a time."
            )
    raw = np.asarray(unmasked(estimator.predict(X)))
    if raw.size > len(raw):
        raise ValueError(f"The predictions have shape {raw.shape}. Audit one target at a time.")
    outputs = read_outputs(raw)
    predicted = outputs.to_numpy(dtype=np.float64)
    return {
        "y": y,
        "predicted": predicted,
        "scores": predicted,
        "score_name": "prediction",
        "classes": [],
        "outputs": outputs,
        "favoured": 0,
    }
