"""What a wrapper cross-fits: y with the user's model, and each attribute."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fairproj._crossfit.class_codes import in_its_own_labels
from fairproj._crossfit.members import Task
from fairproj._crossfit.models import (
    boosting,
    is_frozen,
    linear_after,
    linear_on_matrix,
    preprocessing,
    seeded,
)
from fairproj._crossfit.routes import Route, find_route
from fairproj._crossfit.view import View
from fairproj._data.frames import preview
from fairproj._data.labels import Labels
from fairproj._data.partitions import cut
from fairproj.limits import Limit


def target_task(route: Route, view: View, labels: Labels, seed: int) -> Task:
    """The route's estimator is None for the default model."""
    estimator, classes, known = route.estimator, labels.target.classes, labels.labelled
    if classes is None:
        truth = np.asarray(labels.numbers)
    else:
        route, names = in_its_own_labels(route, classes)
        estimator, truth = route.estimator, names[labels.y.argmax(1)]
        if is_frozen(estimator) and set(estimator.classes_.tolist()) != set(truth.tolist()):
            raise ValueError(
                f"y has the classes {preview(classes)}, but the frozen model was fitted on "
                f"{preview(estimator.classes_)}. Give rows of each of those, and of no other."
            )
    if estimator is not None:
        route = route._replace(estimator=seeded(estimator, seed))
        return Task(route, truth, known, on_matrix=False, is_target=True, is_start=True)
    model = linear_after(None, classes=classes is not None)
    if on_matrix := bool(view.columns):
        model = boosting(len(truth), view.categorical, classes=classes is not None)
    return Task(_route(model, labels, seed), truth, known, on_matrix, is_target=True)


def attribute_tasks(
    given: Any, estimator: Any, view: View, labels: Labels, limits: Sequence[Limit], seed: int
) -> Iterator[Task]:
    """Yield the tasks of every attribute, with the `given` model or else with a default."""
    in_thirds = {n for a in limits if a._cuts_numbers for n in a._covered(labels)}
    # Trees on our own matrix, unless the user's Pipeline can read more of X than we can.
    on_matrix = given is None and bool(view.columns)
    on_matrix &= view.is_whole or not preprocessing(estimator)

    def task(truth: np.ndarray, known: np.ndarray, *, classes: bool) -> Task:
        model = given
        # Boosting grows trees for each level. With fewer rows a level than columns, that is slow,
        # and a plane can already part the levels (Cover, 1965).
        n_levels = len(np.unique(truth[known])) * classes
        if on_matrix and n_levels > 2 and known.sum() < n_levels * len(view.columns):
            model = linear_on_matrix(view.categorical)
        elif on_matrix:
            model = boosting(int(known.sum()), view.categorical, classes=classes, rough=True)
        elif given is None:
            model = linear_after(estimator, classes=classes)
        return Task(_route(model, labels, seed), truth, known, on_matrix)

    for name, column in labels.attributes.frame.items():
        known, is_number = column.notna().to_numpy(), labels.attributes.kinds[name] == "continuous"
        if column.nunique() < 2:
            continue
        if is_number and (given is None or not is_classifier(given)):
            position = labels.attributes.owners.index(name)
            yield task(labels.s[:, position], known, classes=False)
            if name not in in_thirds:
                continue
        groups = cut(column, labels.weights)
        if given is None or is_classifier(given):
            yield task(groups.codes, known, classes=True)
        else:
            members = groups.members.T[int(len(groups.names) == 2) :]
            yield from (task(own.astype(np.float64), known, classes=False) for own in members)


def _route(model: Any, labels: Labels, seed: int) -> Route:
    weights = labels.weights / labels.weights.mean() if np.ptp(labels.weights) else None
    return find_route(seeded(model, seed), weights, labels.groups, {})
