"""How often a verdict is wrong.

Run `python benchmarks/confidence.py [fits | audits | models | refits | refitted_models]`. Each
cell of the grid is a kind of population, a way to sample it, a limit and a selection rate.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from populations import CASES, CONFIDENCE, LINEAR, WORLDS, World, audited, fitted, tally
from reporting import OUTPUT, row, run
from scipy.stats import binom
from sklearn.tree import DecisionTreeClassifier

from fairproj import FairClassifier, ProjectionFairClassifier

MODELS = {
    "boosting": FairClassifier(),
    "tree": FairClassifier(
        DecisionTreeClassifier(min_samples_leaf=15),
        attribute_estimator=DecisionTreeClassifier(min_samples_leaf=15),
    ),
    "network": ProjectionFairClassifier(),
}
REFITTED = {
    "refit-boosting": LGBMClassifier(n_estimators=40, num_leaves=16, n_jobs=1, verbose=-1),
    "refit-tree": DecisionTreeClassifier(min_samples_leaf=15),
}
CORNER = [World("continuous", "plain", False), World("block", "clusters", False)]


def _summarise(name: str, trial: Any, runs: int, worlds: list[World] = WORLDS) -> None:
    cells = pd.concat(Parallel(-1)(delayed(tally)(trial, world, runs) for world in worlds))
    OUTPUT.mkdir(exist_ok=True)
    cells.to_csv(OUTPUT / f"confidence-{name}.csv")
    noise = binom.ppf(1 - 0.05 / len(cells), runs, 1 - CONFIDENCE) / runs
    print(f"{name}: {len(cells)} cells of {runs} runs; noise allows the worst {noise:.3f}")
    row("Cells", *(f"{column}: mean (worst)" for column in cells))
    for factor in cells.index.names:
        for level, own in cells.groupby(factor, sort=False):
            worst = own.agg({column: "max" if "wrong" in column else "min" for column in own})
            row(f"{factor}: {level}", *(f"{own[k].mean():.3f} ({worst[k]:.2f})" for k in own))


def fits() -> None:
    _summarise("fits", fitted, 30)


def audits() -> None:
    _summarise("audits", audited, 200)


def models() -> None:
    """Models whose folds differ, on a corner of the grid."""
    for name, model in MODELS.items():
        _summarise(name, partial(fitted, model=model, cases=CASES[:3] + CASES[-2:]), 30, CORNER)


def refits() -> None:
    """`refit=True`, whose verdict is of a model that has seen every row."""
    model = replace(LINEAR, refit=True)
    _summarise("refits", partial(fitted, model=model, cases=CASES[:-1]), 10)


def refitted_models() -> None:
    cases = [*CASES[:3], CASES[10], CASES[-2]]
    for name, estimator in REFITTED.items():
        model = replace(LINEAR, estimator=estimator, refit=True)
        _summarise(name, partial(fitted, model=model, cases=cases), 30, CORNER)


if __name__ == "__main__":
    run(fits, audits, models, refits, refitted_models)
