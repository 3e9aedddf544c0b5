"""The folds of a wrapper's `cv`."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from fairproj._arguments import check_number
from fairproj._data.folds import line_up
from fairproj._data.labels import Labels

Folds = list[tuple[np.ndarray, np.ndarray]]  # the rows to train on, and those held out


def draw_folds(cv: Any, X: Any, labels: Labels, seed: int) -> Folds:
    """Return the same folds for the same arguments, so that `reproject` can find them again."""
    if cv is None or isinstance(cv, Integral):
        check_number("cv", 5 if cv is None else cv, 2, whole=True)
        folds = line_up(labels, np.random.default_rng(seed)) % int(cv or 5)
        return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
    if isinstance(cv, Iterator):
        raise ValueError(
            "cv is a generator, which can be neither saved nor used twice. Pass list(cv)."
        )
    splitter = copy.deepcopy(check_cv(cv))
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = seed
    y = labels.y[:, 0] if labels.target.classes is None else labels.y.argmax(1)
    takes_groups = get_routing_for_object(splitter).consumes("split", ["groups"])
    rows = np.arange(len(y))
    splits = splitter.split(X, y, labels.groups if takes_groups else None)
    drawn = [(np.asarray(train), np.asarray(test)) for train, test in splits]
    if isinstance(cv, Iterable | PredefinedSplit) and labels.kept is not None:
        # Fixed splits count the rows of weight zero too.
        drawn = [
            (np.flatnonzero(np.isin(labels.kept, a)), np.flatnonzero(np.isin(labels.kept, b)))
            for a, b in drawn
        ]
    drawn = [(rows[train], rows[test]) for train, test in drawn]
    if np.bincount(np.concatenate([test for _, test in drawn])).max() > 1:
        raise ValueError(
            "cv holds some rows out more than once, but each needs one out-of-fold prediction. "
            "Pass a number of folds, or a splitter such as KFold or GroupKFold."
        )
    units = rows if labels.groups is None else labels.groups
    if any(np.intersect1d(units[train], units[test]).size for train, test in drawn):
        raise ValueError(
            "cv puts a row, or rows of one of groups, on both sides of a split. Pass a number of "
            "folds, or a splitter such as GroupKFold."
        )
    return drawn


def fold_of_rows(folds: Folds, n_rows: int) -> np.ndarray:
    """Return the fold that holds each row out, or -1 if none does."""
    numbers = np.full(n_rows, -1)
    for number, (_, held_out) in enumerate(folds):
        numbers[held_out] = number
    return numbers
