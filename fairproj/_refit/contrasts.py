"""What each row is expected to add to the limits' statistics, as far as X shows it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fairproj._checks import Check
from fairproj._crossfit.members import Models
from fairproj._data.labels import Labels
from fairproj._data.moments import inverse_spread, mean
from fairproj._learners import Learner, TrainingData
from fairproj._limits.ridge import Ridge, apply


def expected_contrasts(
    checks: Sequence[Check], guesser: Models, linear: Learner, data: TrainingData
) -> np.ndarray:
    """Return Ĉ as (fits, rows, statistics), for rows of the classes that each check is among.

    A row's true attributes would do, but what X does not show of them is only noise to the model.
    Each fold has its own, from its training rows alone, or the prices would tell it the attributes
    of the rows that it is judged on. The final fit has their mean.
    """
    view, labels, each = linear.predict(data.sample), data.labels, []
    for (train, _), guesses in zip(data.folds.each, guesser.by_fold(data.sample), strict=True):
        features = np.hstack([guesses * inverse_spread(guesses), view])
        each.append(np.hstack([_expect(check, features, labels, train) for check in checks]))
    return np.stack([*each, np.mean(each, axis=0)])


def _expect(check: Check, features: np.ndarray, labels: Labels, train: np.ndarray) -> np.ndarray:
    if not (rows := train[check.rows[train]]).size:
        return np.zeros((len(features), len(check.names)))
    weights = labels.weights / labels.weights.sum()

    def regress(values: np.ndarray, x: np.ndarray) -> np.ndarray:
        ridge = Ridge(x[rows], weights[rows] / weights[rows].mean())
        centre = mean(values[rows], ridge.weights)
        fitted = apply(ridge.regress(values[rows] - centre), x) + centre
        return fitted.clip(fitted[train].min(0), fitted[train].max(0))  # a stray gets no wild price

    if check.is_intersection:  # the product of its levels, which is seldom linear in them
        levels = [regress(own, features).clip(0, 1) for own in _levels(check, labels)]
        products = np.prod(levels, axis=0)
        features = np.hstack([products * inverse_spread(products), features])
    # Rows that lack the attribute bear a price too, so it is shared among more of them.
    among = labels.y @ check.among if labels.target.classes is not None else np.ones(len(weights))
    known = (weights @ check.rows) / (weights @ among)
    return regress(check.contrasts / weights[:, None], features) * known


def _levels(check: Check, labels: Labels) -> Iterator[np.ndarray]:
    """Yield, for each factor, whether each row has the level that each column has."""
    for name in check.factors:
        codes = labels.attributes.frame[name].factorize()[0]
        yield (codes[:, None] == codes[check.columns.argmax(0)]) * 1.0
