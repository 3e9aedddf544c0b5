"""A classifier's decisions, checked and counted by group."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj._data.attributes import read_attributes
from fairproj._data.default_class import highest_class, warn_of_favoured
from fairproj._data.frames import as_frame, check_aligned, has_missing, preview
from fairproj._data.partitions import Partition, intersect
from fairproj._data.text import MAX_NUMERIC_LEVELS
from fairproj._data.weights import weighted_rows
from fairproj.exceptions import FairnessWarning


@dataclass(frozen=True)
class Decisions:
    """True and predicted labels by row, with groups, weights and the classes to examine."""

    true: NDArray
    predicted: NDArray
    groups: NDArray[np.intp]
    group_names: list[str]
    positives: list[Hashable]
    weights: NDArray[np.float64]

    def selection_rates(self, label: Hashable) -> NDArray[np.float64]:
        """The share of each group that is predicted as `label`."""
        return self._count(self.predicted == label) / np.bincount(self.groups, self.weights)

    def true_positive_rates(self, label: Hashable) -> NDArray[np.float64]:
        """The same share, among the rows that belong to that class."""
        return self._rates(label, self.true == label, f"y_true == {label!r}")

    def false_positive_rates(self, label: Hashable) -> NDArray[np.float64]:
        """The same share, among the rows that do not."""
        return self._rates(label, self.true != label, f"y_true != {label!r}")

    def _rates(self, label: Hashable, among: NDArray, condition: str) -> NDArray[np.float64]:
        totals, sizes = self._count(among), np.bincount(self.groups)
        if empty := [
            f"{self.group_names[g]} (0 of {sizes[g]} rows)" for g in np.where(totals == 0)[0]
        ]:
            warnings.warn(
                f"The metric is NaN, because no row has {condition} in {len(empty)} of "
                f"{len(sizes)} groups: {'; '.join(empty[:5])}. Merge small groups, or use fewer "
                "folds, stratified by class and group.",
                FairnessWarning,
                stacklevel=2,
            )
        return self._count(among & (self.predicted == label)) / np.where(totals, totals, np.nan)

    def _count(self, rows: NDArray) -> NDArray:
        return np.bincount(self.groups[rows], self.weights[rows], minlength=len(self.group_names))


def read_decisions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike | None,
    pos_label: Hashable,
) -> Decisions:
    """Check a rate metric's arguments."""
    weights, (y_true, y_pred, sensitive_features) = weighted_rows(
        sample_weight, y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features
    )
    attributes = read_attributes(sensitive_features, warn_of_codes=False)
    predicted, true = read_labels(y_pred, "y_pred"), read_labels(y_true, "y_true")
    check_aligned(y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features)
    positives = choose_positives(match_classes(set(true), set(predicted)), pos_label)
    weights = np.ones(len(true)) if weights is None else weights
    groups = check_several(intersect(attributes))
    return Decisions(true, predicted, groups.codes, groups.names, positives, weights)


def warn_of_order(y_true: ArrayLike, pos_label: Hashable) -> None:
    """For a metric that depends on which of two classes is the favourable one."""
    y = as_frame(y_true, "y_true").iloc[:, 0]
    if pos_label is None:
        # Rows of no weight may hold labels of another type.
        classes = sorted(y.dropna().unique().tolist(), key=lambda one: (isinstance(one, str), one))
        warn_of_favoured(classes, highest_class(y))


def read_labels(labels: ArrayLike, name: str) -> NDArray:
    """Return Python objects, among which True, 1 and 1.0 are the same label."""
    frame = as_frame(labels, name)
    if n_missing := has_missing(frame).sum():
        raise ValueError(
            f"{name} is missing in {n_missing} of {len(frame)} rows. Drop those rows; in "
            "cross-validation, SemiSupervisedSplit keeps them out of the test folds."
        )
    values = frame.iloc[:, 0].astype(object).infer_objects()
    fractional = values.dtype.kind == "f" and (values % 1 != 0).any()
    mostly_distinct = values.nunique() > max(MAX_NUMERIC_LEVELS, len(values) / 2)
    if frame.shape[1] > 1 or fractional or mostly_distinct:
        got = f"{frame.shape[1]} columns" if frame.shape[1] > 1 else preview(values.unique()[:6])
        raise ValueError(
            f"Rate metrics need one class label a row, but {name} holds {got}. For probabilities "
            "and continuous values use max_abs_correlation, or threshold them first."
        )
    return values.to_numpy(dtype=object)


def match_classes(true: set, predicted: set) -> list:
    classes = true | predicted
    mixes_types = len({isinstance(label, str) for label in classes}) > 1
    # Either side may lack a class by chance, but not {-1, 1} against {0, 1}.
    recoded = len(classes) > 2 and (
        true.isdisjoint(predicted) or (len(true) == 2 and not true <= predicted)
    )
    if mixes_types or recoded:
        raise ValueError(
            f"The labels of y_true ({preview(sorted(true, key=str))}) and y_pred "
            f"({preview(sorted(predicted, key=str))}) cannot be matched. Encode both in the same "
            "way, as all strings or all numbers."
        )
    return sorted(classes)


def choose_positives(classes: list, pos_label: Hashable) -> list:
    if len(classes) == 1:
        # Taking the only class as positive would report a gap of 0 for rows without positives.
        return [1 if pos_label is None else pos_label]
    if pos_label is None:
        return classes[1:] if len(classes) == 2 else classes
    if pos_label not in classes:
        raise ValueError(f"pos_label={pos_label!r} is not a label. Choose from {preview(classes)}.")
    return [pos_label]


def check_several(partition: Partition) -> Partition:
    if len(partition.names) == 1:
        raise ValueError(
            f"Every row is in one group ({partition.names[0]}), so there is nothing to compare. "
            "Score rows from at least two groups; in cross-validation, shuffle or stratify by "
            "group."
        )
    return partition
