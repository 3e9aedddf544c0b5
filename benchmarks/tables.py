"""Default estimators beside the peers on real tables: `python benchmarks/tables.py [PART ...]`."""

from __future__ import annotations

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from common import peak_gib, peers, row, run, tasks

from fairproj import FDVAEClassifier, ProjectionFairClassifier, ProjectionFairRegressor

# name: file, target, attributes, other columns kept out of X
OTHER_TABLES = {
    "german_credit": ("german_credit", "credit_risk", ["age", "sex"], ["personal_status_sex"]),
    "law_school": ("law_school", "pass_bar", ["race", "sex"], []),
    "law_school, grades": (
        "law_school",
        "ugpa",
        ["race", "sex"],
        ["pass_bar", "decile1", "decile3"],
    ),
    "ansur, BMI": ("ansur2", "bmi", ["sex", "age", "race"], ["weightkg"]),
    "compas": (
        "compas",
        "two_year_recid",
        ["race", "sex", "age"],
        ["decile_score", "score_text", "age_cat", "c_charge_desc"],
    ),
}


def projection(**parameters: Any) -> peers.Model:
    def model(X, y, S, X_test, _):
        binary = y.nunique() == 2
        cls = ProjectionFairClassifier if binary else ProjectionFairRegressor
        fitted = cls(random_state=0, **parameters).fit(X, y, sensitive_features=S)
        return fitted.predict_proba(X_test)[:, 1] if binary else fitted.predict(X_test)

    return model


def fdvae(**parameters: Any) -> peers.Model:
    def model(X, y, S, X_test, _):
        fitted = FDVAEClassifier(random_state=0, **parameters).fit(X, y, sensitive_features=S)
        return fitted.predict(X_test)

    return model


def cell(result: dict[str, float]) -> str:
    return "{quality:.3f} at {bias:.3f}".format(**result)


def cost() -> None:
    X, y, S = tasks.table("adult")
    before = peak_gib()
    for cls in (ProjectionFairClassifier, FDVAEClassifier):
        start = time.perf_counter()
        cls(random_state=0).fit(X, y, sensitive_features=S)
        row(cls.__name__, f"{time.perf_counter() - start:.0f} s", f"{peak_gib() - before:.2f} GiB")


def correlation() -> None:
    ours = {"fairproj": projection(), "max_correlation=None": projection(max_correlation=None)}
    row("", *tasks.CORRELATION_TASKS)
    for name, model in (ours | peers.correlation_peers()).items():
        results = (peers.measure(model, *tasks.table(task)) for task in tasks.CORRELATION_TASKS)
        row(name, *map(cell, results))


def odds() -> None:
    models = {
        "FD-VAE": fdvae(),
        "max_correlation=None": fdvae(max_correlation=None),
        "and fairness_weight=0": fdvae(max_correlation=None, fairness_weight=0),
        **peers.odds_peers(),
    }
    del models["ExponentiatedGradient"]  # minutes a fit, and it predicts at random
    for name, model in models.items():
        result = peers.measure(model, *tasks.table("adult-odds"), odds=True)
        row(name, cell(result), f"{result['seconds']:.0f} s")


def others() -> None:
    row("Table", "Rows", "fairproj", "linear_within", "Gain", "0.01 + 3/√rows")
    for name, (file, target, sensitive, dropped) in OTHER_TABLES.items():
        table = pd.read_csv(tasks.DATA / "tabular" / f"{file}.csv.gz")
        for frame in (table.sample(400, random_state=0), table):
            y = frame[target]
            y = (y == y.max()).astype(int) if y.nunique() == 2 else y
            task = frame.drop(columns=[target, *sensitive, *dropped]), y, frame[sensitive]
            ours, linear = (peers.measure(m, *task) for m in (projection(), peers.linear_within))
            gain, bound = ours["quality"] - linear["quality"], 0.01 + 3 / np.sqrt(len(y))
            row(name, len(y), cell(ours), cell(linear), f"{gain:+.3f}", bound)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Found unknown categories")
    run(cost, correlation, odds, others)
