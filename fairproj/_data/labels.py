"""What is known of each row beside X: y, the attributes, a weight and a group."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import column_or_1d

from fairproj._data.attributes import Attributes, encode_attributes
from fairproj._data.containers import plain, take_rows
from fairproj._data.frames import check_aligned, count_rows
from fairproj._data.moments import inverse_spread, standardise
from fairproj._data.ranges import row_names, warn_of_strays
from fairproj._data.targets import Target, encode_target, is_unlabelled, read_target
from fairproj._data.weights import read_groups, read_weights
from fairproj.exceptions import FairnessWarning

# What becomes of a row that has y and lacks an attribute.
Gaps = Literal["refuse", "unlabel", "keep"]


@dataclass(frozen=True)
class Labels:
    """`y` and `s` are NaN on the rows that are not `labelled`, and `s` wherever it is unknown."""

    y: np.ndarray  # one standardised column, or an indicator a class
    s: np.ndarray  # standardised numbers and 0/1 indicators
    labelled: np.ndarray
    target: Target
    attributes: Attributes
    weights: np.ndarray  # all positive
    groups: np.ndarray | None
    numbers: np.ndarray | None = None  # a numeric y, exactly as it was given
    kept: np.ndarray | None = None  # the rows' positions as given, if some weighed nothing

    @property
    def has_gaps(self) -> bool:
        """Whether a labelled row lacks an attribute."""
        return bool(np.isnan(self.s[self.labelled]).any())

    @property
    def filled_s(self) -> np.ndarray:
        """`s`, with a column's mean wherever it is unknown."""
        return np.where(np.isnan(self.s), np.nanmean(self.s, axis=0), self.s)

    def take(self, rows: np.ndarray) -> Self:
        """Return some rows, with their weights scaled to a mean of 1."""
        return replace(
            self,
            y=self.y[rows],
            s=self.s[rows],
            labelled=self.labelled[rows],
            attributes=self.attributes.take(rows),
            weights=self.weights[rows] / self.weights[rows].mean(),
            groups=None if self.groups is None else self.groups[rows],
            numbers=None if self.numbers is None else self.numbers[rows],
        )

    def standardised_on(self, rows: np.ndarray) -> Self:
        """Return these labels with a numeric y on a scale that only some rows have decided."""
        if self.numbers is None:
            return self
        known = self.numbers[rows & self.labelled]
        target = Target(None, float(known.mean()), float(known.std()))
        y = (self.numbers[:, None] - target.mean) * inverse_spread(known[:, None])
        return replace(self, y=np.where(self.labelled[:, None], y, np.nan), target=target)


def read_weights_alone(X: Any, sample_weight: Any) -> tuple[Any, Labels]:
    """Return the rows of X that have a weight, for a model with no target."""
    check_aligned(X=X, sample_weight=sample_weight)
    weights, kept, X = _keep_weighted(sample_weight, X)
    empty, labelled = np.empty((len(weights), 0)), np.ones(len(weights), dtype=bool)
    nobody = Attributes.none(len(empty))
    return X, Labels(empty, empty, labelled, Target(), nobody, weights, None, kept=kept)


def read_labels(
    X: Any,
    y: Any,
    sensitive_features: Any,
    sample_weight: Any,
    groups: Any,
    *,
    classes: bool,
    gaps: Gaps,
    semi_supervised: bool | None = None,
) -> tuple[Any, Labels]:
    """Return the rows of X that have a weight, and what is known of them.

    `semi_supervised` is None for an estimator that has no such parameter.
    """
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    given = {"y": y, "sensitive_features": sensitive_features, "groups": groups}
    check_aligned(X=X, **given, sample_weight=sample_weight)
    weights, kept, X, y, sensitive_features, groups = _keep_weighted(
        sample_weight, X, *given.values()
    )

    # Through a frame, so that a list's NaN among strings stays a NaN, and integers stay integers.
    frame = read_target(y)
    if np.asarray(plain(y), dtype=object).ndim == 2:
        column_or_1d(np.empty(frame.shape), warn=True)
    labelled = ~is_unlabelled(frame, classes=classes and bool(semi_supervised))
    if not (labelled.all() or semi_supervised):
        other = ", or set semi_supervised=True to let them train the autoencoder"
        raise ValueError(
            f"Input y contains NaN or blanks in {(~labelled).sum()} of {len(frame)} rows. Drop "
            f"those rows{other * (semi_supervised is not None)}."
        )
    attributes = Attributes.none(len(frame))
    if sensitive_features is not None:
        attributes = encode_attributes(sensitive_features, allow_missing=gaps != "refuse")
        if kept is not None:
            attributes = attributes.taken_from(given["sensitive_features"], kept)
    if gaps == "unlabel":
        labelled &= ~np.isnan(attributes.values).any(1)
    if (fewest := attributes.frame[labelled].count().to_numpy().min(initial=labelled.sum())) < 2:
        raise ValueError(
            f"Found {fewest} sample(s) with y and every attribute; at least 2 are needed. Check y "
            "and the attributes for missing values, and sample_weight for zeros."
        )

    known, target = encode_target(
        frame.iloc[labelled, 0], classes=classes, some_unlabelled=not labelled.all()
    )
    encoded, s = (np.full((len(frame), a.shape[1]), np.nan) for a in (known, attributes.values))
    encoded[labelled] = known
    for name in attributes.kinds:
        rows = labelled & attributes.frame[name].notna().to_numpy()
        cells = np.ix_(rows, np.equal(attributes.owners, name))
        values = attributes.values[cells]
        s[cells] = standardise(values) if attributes.kinds[name] == "continuous" else values
        _warn_if_determined(encoded[rows], values, name)
    numbers = None if classes else frame.iloc[:, 0].where(labelled).astype(np.float64).to_numpy()
    if numbers is not None:
        warn_of_strays(numbers[:, None], ["y"], row_names(y, kept, len(numbers)))
    return X, Labels(
        encoded, s, labelled, target, attributes, weights, read_groups(groups), numbers, kept
    )


def _keep_weighted(sample_weight: Any, X: Any, *others: Any) -> tuple[Any, ...]:
    """Return the weights, `Labels.kept`, X and the others, less the rows that weigh nothing."""
    weights = read_weights(sample_weight, n_rows := count_rows("X", X))
    if weights is None:
        return np.ones(n_rows), None, X, *others
    weights /= weights.max()
    if weights.all():
        return weights, None, X, *others
    rows = np.flatnonzero(weights)
    return weights[rows], rows, *(None if a is None else take_rows(a, rows) for a in (X, *others))


def _warn_if_determined(y: np.ndarray, columns: np.ndarray, name: str) -> None:
    y, columns = standardise(y[:, inverse_spread(y) > 0]), standardise(columns)
    if y.size and len(y) > 2 * columns.shape[1] + 2:
        left = y - columns @ np.linalg.lstsq(columns, y, rcond=1e-8)[0]
        if left.std(0).max() < 1e-3:
            warnings.warn(
                f"y is determined by the attribute {name!r}, so nothing is left to predict "
                "without it. Check that y is not among the attributes.",
                FairnessWarning,
                stacklevel=2,
            )
