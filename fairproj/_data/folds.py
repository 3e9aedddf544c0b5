"""Which rows are held out from which model. The rows of one group always stay together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from fairproj._data.groups import renumber, totals
from fairproj._data.labels import Labels

_MIN_ROWS_TO_SPLIT = 20
_MAX_MEMBERS = 10


@dataclass(frozen=True)
class Split:
    """Row numbers, with a line for each member of an encoder.

    Lines are made equally long by repeating rows, so that members run as one computation.
    """

    train: np.ndarray
    valid: np.ndarray
    unlabelled: np.ndarray

    @property
    def members(self) -> int:
        return len(self.train)


class Folds(TypedDict):
    """How a split was drawn, from which it can be drawn again."""

    generator: dict[str, Any]
    validation_fraction: float
    cross_fit: bool


def draw_split(folds: Folds, labels: Labels) -> tuple[Split, np.random.Generator]:
    """Return the split, and the generator as drawing it has left it.

    With `cross_fit`, every labelled row is held out from one member.
    """
    rng = np.random.Generator(np.random.PCG64())
    rng.bit_generator.state = folds["generator"]
    rows, fraction = np.flatnonzero(labels.labelled), folds["validation_fraction"]
    places = line_up(labels.take(rows), rng)
    count = places.max() + 1
    if fraction == 0 or len(rows) < _MIN_ROWS_TO_SPLIT or count < 2:
        held_out = [places < 0]
    elif folds["cross_fit"]:
        members = int(np.clip(round(1 / fraction), 2, min(_MAX_MEMBERS, count)))
        held_out = [places % members == member for member in range(members)]
    else:
        size = max(min(max(round(fraction * count), 2), count - 2), 1)
        held_out = [np.isin(places, ((np.arange(size) + 0.5) * count / size).astype(int))]
    order = places.argsort(kind="stable")
    return Split(
        train=_lines([rows[~held] for held in held_out]),
        valid=_lines([rows[order][held[order]] for held in held_out]),
        unlabelled=_lines([np.flatnonzero(~labels.labelled)] * len(held_out)),
    ), rng


def crossed(folds: Folds, labels: Labels) -> Split:
    """Return a split with a member for each fold, even if the one that was drawn has none."""
    return draw_split({**folds, "cross_fit": True}, labels)[0]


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


def _lines(groups: list[np.ndarray]) -> np.ndarray:
    longest = max(map(len, groups))
    return np.stack([np.resize(group, longest) for group in groups])
