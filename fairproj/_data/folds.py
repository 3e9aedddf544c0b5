"""Which rows are held out from which model. The rows of one group always stay together."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from fairproj._arguments import check_number
from fairproj._data.labels import Labels
from fairproj._data.weights import renumber, totals

_MIN_ROWS_TO_SPLIT = 20
_MAX_MEMBERS = 10

Fold = tuple[np.ndarray, np.ndarray]  # the rows to train on, and those held out


class Folds(NamedTuple):
    """The same arguments always give the same folds, so that `reproject` can find them again."""

    each: list[Fold]  # none, if no row is held out
    holdout: Fold  # for a model that is too costly to fit once for each

    def numbers(self, n_rows: int) -> np.ndarray:
        """Return the fold that holds each row out, or -1 if none does."""
        numbers = np.full(n_rows, -1)
        for number, (_, held_out) in enumerate(self.each):
            numbers[held_out] = number
        return numbers


def deal(labels: Labels, rng: np.random.Generator, n_folds: int, share: float = 0.2) -> Folds:
    """Deal the labelled rows into stratified folds, and hold a `share` of them out once."""
    rows = np.flatnonzero(labels.labelled)
    places = line_up(labels.take(rows), rng)
    order, count = places.argsort(kind="stable"), places.max() + 1

    def fold(held: np.ndarray) -> Fold:
        return rows[~held], rows[order][held[order]]

    if not n_folds or count < 2:
        return Folds([], fold(places < 0))
    size = max(min(max(round(share * count), 2), count - 2), 1)
    holdout = fold(np.isin(places, ((np.arange(size) + 0.5) * count / size).astype(int)))
    return Folds([fold(places % n_folds == k) for k in range(min(n_folds, count))], holdout)


def folds_of_fraction(fraction: float, labels: Labels, rng: np.random.Generator) -> Folds:
    """Return the folds that a network's `validation_fraction` stands for."""
    if not fraction or labels.labelled.sum() < _MIN_ROWS_TO_SPLIT:
        return deal(labels, rng, 0)
    return deal(labels, rng, int(np.clip(round(1 / fraction), 2, _MAX_MEMBERS)), fraction)


def set_aside(labels: Labels, share: float, seed: int) -> np.ndarray:
    """Mark a `share` of the groups, at random and not stratified, as a proof needs them drawn."""
    if not share or labels.labelled.sum() < _MIN_ROWS_TO_SPLIT:
        return np.zeros(len(labels.y), dtype=bool)
    rows, units = labels.labelled, renumber(labels.groups, len(labels.y))
    count = int(share * (units.max() + 1))
    aside = np.isin(units, np.random.default_rng(seed).permutation(units.max() + 1)[:count])
    if labels.target.classes is not None:  # a class must be left to learn from
        lost = ~labels.y[rows & ~aside].any(0)
        aside &= ~np.isin(units, units[rows][labels.y[rows][:, lost].any(1)])
    return aside & (rows & ~aside).any()


def folds_of_cv(cv: Any, X: Any, labels: Labels, seed: int) -> Folds:
    """Return the folds that a wrapper's `cv` stands for."""
    if cv is None or isinstance(cv, Integral):
        check_number("cv", 5 if cv is None else cv, 2, whole=True)
        return deal(labels, np.random.default_rng(seed), int(cv or 5))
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
            "cv puts a row, or rows with the same label in groups, on both sides of a split, so "
            "its test rows are not new to the model. Pass a number of folds, or a splitter such "
            "as GroupKFold."
        )
    return Folds(drawn, drawn[0])


def line_up(labels: Labels, rng: np.random.Generator) -> np.ndarray:
    """Return each row's place, when the groups stand in order of y and ties at random.

    Folds that are dealt from that line are stratified.
    """
    codes = renumber(labels.groups, len(labels.y))
    order = rng.permutation(codes.max() + 1)
    if labels.y.shape[1]:
        means = totals(labels.y, codes) / np.bincount(codes)[:, None]
        order = order[np.lexsort(means[order].T)]
    return order.argsort()[codes]


def as_lines(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Stack sets of row numbers, which are made equally long by repeating rows."""
    longest = max(map(len, parts := list(parts)))
    return np.stack([np.resize(part, longest) for part in parts])
