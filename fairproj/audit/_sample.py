"""The audited rows, and all that the model makes of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairproj._data.attributes import Attributes, encode_attributes
from fairproj._data.containers import (
    column_names,
    plain,
    take_rows,
    unmasked,
    with_index_of,
    without,
)
from fairproj._data.frames import check_aligned, count_rows, preview
from fairproj._data.table import read_code
from fairproj._data.weights import read_groups, weighted_rows
from fairproj._wrappers import code_of
from fairproj.audit._cutoff import Cutoff
from fairproj.audit._features import cheap_matrix
from fairproj.audit._log import Log
from fairproj.audit._outputs import FROM_0_TO_1, read_model

_LEAST_ROWS = 20


@dataclass(frozen=True)
class Sample:
    y: np.ndarray | None  # one column of numbers, or an indicator a class
    predicted: np.ndarray  # in the same form; a classifier's decisions, or else the scores
    scores: np.ndarray  # in the same form again: what a cut-off applies to
    score_name: str  # empty if the model only decides
    decided_by: str  # what gives each row its class, in words; empty if nothing does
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
        """Who is selected, by column. Bare scores select only if they are given a cut-off."""
        if self.decided_by:
            return self.predicted
        return None if self.threshold is None else (self.scores >= self.threshold) * 1.0

    @property
    def is_amount(self) -> bool:
        """Whether y is a number that is never negative, such as a count or a cost."""
        return not self.classes and self.y is not None and bool(self.y.min() >= 0)

    @property
    def lacks_decisions(self) -> bool:
        """Whether it has logged scores for the classes of y, and no cut-off."""
        return bool(self.classes) and not self.decided_by

    def share_selected(self, column: int | None) -> float:
        assert self.decisions is not None
        return float(np.average(self.decisions[:, column], weights=self.weights))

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
                "There is no score for each class, from predict_proba, decision_function or a log, "
                "to apply a threshold or selection_rate to. Leave them out to audit the decisions."
            )
        threshold = cutoff.lowest_selected(self.scores[:, self.favoured], self.weights)
        if self.score_name in FROM_0_TO_1 and cutoff.rate is None and not 0 <= threshold <= 1:
            raise ValueError(
                f"threshold applies to a probability, so it must be from 0 to 1; got {threshold:g}."
            )
        return self.selecting(threshold)

    def selecting(self, threshold: float) -> Sample:
        """Return the sample in which the favoured scores at or above this are selected."""
        if not self.classes:
            return replace(self, threshold=threshold)
        merits = self.scores.copy()
        merits[:, self.favoured] = np.where(merits[:, self.favoured] >= threshold, np.inf, -np.inf)
        predicted = np.eye(len(self.classes))[merits.argmax(1)]
        return replace(self, predicted=predicted, threshold=threshold, decided_by="the cut-off")


def read_sample(
    source: Any,
    X: Any,
    y: Any,
    attributes: Any,
    sample_weight: Any,
    groups: Any,
    pos_label: Any,
    *,
    with_code: bool = False,
) -> Sample:
    """The `source` is a fitted model or a `Log`."""
    given = {"y": y, "sensitive_features": attributes, "groups": groups}
    logged = {source.name: source.values} if isinstance(source, Log) else {}
    check_aligned(X=X, **logged, **given, sample_weight=sample_weight)
    given["y"] = with_index_of(X, y)
    weights, (y, attributes, groups) = weighted_rows(sample_weight, **given)
    if (n_rows := count_rows("sensitive_features", attributes)) < _LEAST_ROWS:
        raise ValueError(
            f"An audit needs at least {_LEAST_ROWS} rows; got {n_rows}. Pass more held-out rows."
        )
    X = counted_rows(X, sample_weight)
    encoded = encode_attributes(attributes, allow_missing=True)
    if weights is not None and len(weights) < len(sample_weight):
        kept = np.flatnonzero(plain(sample_weight))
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
    if isinstance(source, Log):
        said = replace(source, values=counted_rows(source.values, sample_weight)).read(y, pos_label)
    else:
        X = inputs_of(source, X, list(encoded.kinds))
        said = read_model(source, X, y, pos_label)
    representation = None
    if with_code or hasattr(source, "transform"):
        representation = read_code(code_of(source, X) if with_code else source.transform(X))
    return Sample(
        **said,
        representation=representation,
        features=cheap_matrix(without(X, list(encoded.kinds))),
        attributes=encoded,
        weights=np.ones(n_rows) if weights is None else weights / weights.mean(),
        groups=read_groups(groups),
    )


def counted_rows(data: Any, sample_weight: Any) -> Any:
    """Return the rows that have some weight, in the container that they came in."""
    if data is None or sample_weight is None or np.all(weights := plain(sample_weight)):
        return unmasked(data)
    return take_rows(unmasked(data), np.flatnonzero(weights))


def inputs_of(model: Any, X: Any, attributes: list[str]) -> Any:
    """Leave out the columns that it was fitted without, such as the attributes."""
    columns = column_names(X)
    if (names := getattr(model, "feature_names_in_", None)) is not None:
        return without(X, [name for name in columns if name not in set(names)])
    others = without(X, attributes)
    if len(columns) > len(column_names(others)) == getattr(model, "n_features_in_", None):
        return np.asarray(plain(others))
    return X
