"""What each part of a default fit adds: `python benchmarks/ablation.py [PART ...]`."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import faces
import photographs
from reference import tasks
from reporting import row, run
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from fairproj import FDVAEClassifier, ProjectionFairClassifier, ProjectionFairRegressor
from fairproj._base.reprojection import read_again
from fairproj.inputs import Mesh
from fairproj.metrics import max_abs_correlation


def variants(model: Any, X: Any, y: Any, S: Any, **unsolved: Any) -> Iterator[tuple[str, Any]]:
    def fit(**parameters: Any) -> Any:
        return clone(model).set_params(random_state=0, **parameters).fit(X, y, sensitive_features=S)

    whole = fit()
    held_out = whole._held_out(*read_again(whole, X, y, S, None, None))

    def without(*names: str) -> Any:
        other = copy.copy(whole)
        other._conclude(held_out.only(one for one in held_out.outputs if one.name not in names))
        return other

    yield "Everything", whole
    yield "No linear path", without("linear")
    yield "No heads", without("network")
    yield "Only the linear path", without("network", "sizes")
    yield "No fairness losses", fit(fairness_weight=0)
    yield "No solve", fit(max_correlation=None, **unsolved)


def report(model: Any, *data: Any, **unsolved: Any) -> None:
    X, X_test, y, y_test, S, S_test = data
    for name, fitted in variants(model, X, y, S, **unsolved):
        predicted = faces.output(fitted, X_test)
        bias = max_abs_correlation(y_test, predicted, sensitive_features=S_test)
        row(name, faces.quality(y_test, predicted), bias)


def table() -> None:
    data = train_test_split(*tasks.table("adult"), test_size=0.3, random_state=0)
    report(ProjectionFairClassifier(), *data)


def mesh() -> None:
    cohort = tasks.asymmetric_cohort()
    parts = cohort.vertices, cohort.traits["strain"], cohort.traits[["bmi"]]
    data = train_test_split(*parts, train_size=2000, shuffle=False)
    report(ProjectionFairRegressor(inputs=Mesh(cohort.faces)), *data, max_epochs=4)


def images() -> None:
    train, test = photographs.features()
    for name, fitted in variants(FDVAEClassifier(), *train):
        row(name, *photographs.judge(fitted, *test))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(table, mesh, images)
