"""Telling the rows that a model has trained on from new ones, with nothing kept by row."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Callable, Iterable
from typing import NotRequired, TypedDict

import numpy as np
from sklearn.utils import murmurhash3_32

from fairproj._data.folds import as_lines
from fairproj._data.labels import Labels
from fairproj._data.ties import row_keys
from fairproj._data.weights import renumber
from fairproj._learners import TrainingData
from fairproj.exceptions import FairnessWarning

MEMORISED = (
    "it was solved on rows that the model has trained on, so new rows may show more bias; hold "
    "some rows out of training, or call reproject on new rows"
)

_BUCKETS = 1024  # a sample of over 25 / 1024 of the training rows then stands out
_SURE = 5  # standard errors: under one false alarm in a million


class Footprint(TypedDict):
    """Sums over the training rows' marks, which are any numbers that tell rows apart."""

    sketch: np.ndarray
    folds: str  # a hash of which rows were held out
    counts: NotRequired[np.ndarray]  # formats 1 and 2 lack this and the next
    repeated: NotRequired[float]  # the share of the rows that have a copy in another group
    weighted: NotRequired[bool]


def leave_footprint(marks: np.ndarray, data: TrainingData) -> Footprint:
    """The marks are of all the rows that were given."""
    labels = (data.given or data).labels
    keys, groups = row_keys(marks), renumber(labels.groups, len(marks))
    copies = np.unique(np.unique(keys + 1j * groups).real, return_counts=True)[1]
    folds, repeated = _digests(data)[0], float(copies[copies > 1].sum() / copies.sum())
    counts = _count_sketch(np.unique(keys))
    known = Footprint(sketch=_sketch(marks), folds=folds, counts=counts, repeated=repeated)
    return known | {"weighted": _is_weighted(labels)}


def recognise(
    footprint: Footprint,
    marks: np.ndarray,
    labels: Labels,
    with_folds: Callable[[], TrainingData],
    suspicions: Iterable[bool],
) -> tuple[TrainingData | None, bool]:
    """Return the rows in their folds if they are those of the fit, or else whether some are.

    Altered rows leave other marks. Only the learners' `suspicions` can then show what they are.
    """
    # New rows move a mean by about 1 / √rows, and rounding by under a thousandth of that.
    is_near = np.isclose(_sketch(marks), footprint["sketch"], rtol=0, atol=1e-3 / len(marks) ** 0.5)
    same_rows, same_order = is_near.all(1)
    memorised = bool(same_rows) or _overlap(footprint, marks) or any(suspicions)
    if memorised and footprint.get("weighted") and not _is_weighted(labels):
        warnings.warn(
            "The model was fitted to these rows with a sample_weight, and they now have none. The "
            "limits would then be set and measured for the unweighted rows, and may not hold for "
            "the weighted ones. Pass the same sample_weight as in fit.",
            FairnessWarning,
            stacklevel=6,
        )
    if same_rows and same_order and footprint["folds"] in _digests(data := with_folds()):
        return data, False
    if memorised:
        warnings.warn(
            "These are rows that the model was trained on, but not all of them as they were given "
            "to fit: some are missing or altered, or they are among new ones, in another order, or "
            "with other labels or groups. Their out-of-fold predictions therefore cannot be "
            "recovered, and a limit that is set on in-sample predictions may not hold on new rows. "
            "Pass exactly the rows of fit, or only new rows.",
            FairnessWarning,
            stacklevel=6,
        )
    return None, memorised


def digest(arrays: Iterable[np.ndarray]) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(array.tobytes())
    return total.hexdigest()


def _is_weighted(labels: Labels) -> bool:
    return bool(np.ptp(labels.weights))


def _sketch(marks: np.ndarray) -> np.ndarray:
    # The marks' own mean is near zero on any rows. One sum ignores their order, and one does not.
    bounded = np.cos(marks)
    return np.stack([bounded.mean(0), np.cos(np.arange(len(marks))) @ bounded / len(marks)])


def _digests(data: TrainingData) -> list[str]:
    """Return the hash of the folds, and then as a network of format 1 or 2 may have it."""
    each, holdout = data.folds
    lines = [as_lines(test for _, test in own) for own in (each, [holdout]) if own]
    numbers = data.folds.numbers(data.sample.n_rows)
    numbers = np.append(numbers, data.given.aside) if data.given else numbers
    return [digest([a.astype("<i8")]) for a in (numbers, *lines)]


def _count_sketch(keys: np.ndarray) -> np.ndarray:
    """Add ±1 to one bucket for each key (Charikar et al., 2002)."""
    signs, buckets = np.divmod(murmurhash3_32(keys.view(np.int32), positive=True), _BUCKETS)
    return np.bincount(buckets, signs % 2 * 2.0 - 1, _BUCKETS)


def _overlap(footprint: Footprint, marks: np.ndarray) -> bool:
    """Whether more of the rows are training rows than new ones would be by chance.

    The product of two sketches estimates the rows that they share. A new row equals an old one
    about as often as the old ones equal each other (Good, 1953).
    """
    if "counts" not in footprint:
        return False
    old, new = footprint["counts"], _count_sketch(keys := np.unique(row_keys(marks)))
    expected = footprint["repeated"] * len(keys)
    variance = (old @ old) * (new @ new) / _BUCKETS + expected + 1
    return bool(old @ new - expected > _SURE * np.sqrt(variance))
