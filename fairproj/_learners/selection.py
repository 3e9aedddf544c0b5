"""Whether a learner is worth keeping: one test, on held-out rows."""

from __future__ import annotations

import numpy as np

from fairproj._data.labels import Labels
from fairproj._data.moments import is_lower
from fairproj._learners import HeldOut, usable_rows
from fairproj._learners.linear import cross_validate


def keep_useful(held_out: HeldOut) -> HeldOut:
    """Drop each optional learner that does not predict y better than those before it.

    It is tried without the other optional ones. A later learner is costlier, and may leave the
    solve fewer rows, so it must beat them and not merely add to them.
    """
    required = [learner for learner in held_out.outputs if not learner.is_optional]
    kept = list(required)
    for learner in (learner for learner in held_out.outputs if learner.is_optional):
        tried, before = held_out.only([*required, learner]).scaled, held_out.only(kept).scaled
        if held_out.memorised or not before.size or tells_more(tried, before, held_out.labels):
            kept.append(learner)
    return held_out.only(kept)


def tells_more(one: np.ndarray, other: np.ndarray, labels: Labels) -> bool:
    """Whether features predict y significantly better than others, on rows that a solve can use.

    Each set is NaN on the rows that it has trained on, and is regressed on all the rest.
    """
    rows = usable_rows(one, labels)
    if not labels.y[rows].any(0).all() or np.isnan(labels.s[rows]).all(0).any():
        return False
    errors = [(unexplained(own, labels.y, labels) ** 2).sum(1) for own in (one, other)]
    return is_lower(errors[0], errors[1], labels.weights, labels.groups)


def unexplained(features: np.ndarray, values: np.ndarray, labels: Labels) -> np.ndarray:
    """Return what a cross-validated regression leaves of the values, or NaN."""
    rows, left = usable_rows(features, labels), np.full(values.shape, np.nan)
    x, known = features[rows], values[rows]
    for test, predicted in cross_validate(x, known, labels.take(rows), np.ones(1)):
        left[rows[test]] = known[test] - predicted[:, 0]
    return left
