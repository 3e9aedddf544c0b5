"""How often a verdict is wrong: `python benchmarks/confidence.py [fits | audits | models]`.

Each cell of the grid is a kind of population, a way to sample it, a limit and a selection rate.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from populations import CASES, CONFIDENCE, WORLDS, World, audited, fitted, tally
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
    worlds = [World("continuous", "plain", False), World("block", "clusters", False)]
    for name, model in MODELS.items():
        _summarise(name, partial(fitted, model=model, cases=CASES[:3] + CASES[-2:]), 30, worlds)


if __name__ == "__main__":
    run(fits, audits, models)
