"""Default estimators beside the peers on real tables: `python benchmarks/tables.py [PART ...]`."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd
from reference import peers, tasks
from reporting import peak_gib, row, run, seconds
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold

from fairproj import (
    FairClassifier,
    FairRegressor,
    FDVAEClassifier,
    ProjectionFairClassifier,
    ProjectionFairRegressor,
    methods,
)
from fairproj.inspection import frontier
from fairproj.limits import Correlation
from fairproj.metrics import max_abs_correlation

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


NETWORKS, WRAPPERS = (
    (ProjectionFairRegressor, ProjectionFairClassifier),
    (FairRegressor, FairClassifier),
)


def projection(pair: tuple[type, type] = NETWORKS, **parameters: Any) -> peers.Model:
    def model(X, y, S, X_test, _):
        binary = y.nunique() == 2
        fitted = pair[binary](random_state=0, **parameters).fit(X, y, sensitive_features=S)
        return fitted.predict_proba(X_test)[:, 1] if binary else fitted.predict(X_test)

    return model


def decisions(cls: type, **parameters: Any) -> peers.Model:
    def model(X, y, S, X_test, _):
        odds = (
            {"limits": Correlation(0.01, within_target=True)}
            if cls is FairClassifier
            else {"criterion": "separation"}
        )
        estimator = cls(random_state=0, **odds, **parameters)
        return estimator.fit(X, y, sensitive_features=S).predict(X_test)

    return model


def cell(result: dict[str, float]) -> str:
    return "{quality:.3f} at {bias:.3f}".format(**result)


def cost() -> None:
    X, y, S = tasks.table("adult")
    before = peak_gib()
    for cls in (ProjectionFairClassifier, FDVAEClassifier):
        fit = seconds(cls(random_state=0).fit, X, y, sensitive_features=S)
        row(cls.__name__, f"{fit:.0f} s", f"{peak_gib() - before:.2f} GiB")


def correlation() -> None:
    ours = {
        "The wrappers": projection(WRAPPERS),
        "The projection estimators": projection(),
        "max_correlation=None": projection(max_correlation=None),
    }
    row("", *tasks.CORRELATION_TASKS)
    for name, model in (ours | peers.correlation_peers()).items():
        results = (peers.measure(model, *tasks.table(task)) for task in tasks.CORRELATION_TASKS)
        row(name, *map(cell, results))


def odds() -> None:
    models = {
        "FairClassifier": decisions(FairClassifier),
        "ProjectionFairClassifier": decisions(ProjectionFairClassifier),
        "FDVAEClassifier": decisions(FDVAEClassifier),
        "max_correlation=None": decisions(FDVAEClassifier, max_correlation=None),
        "and fairness_weight=0": decisions(
            FDVAEClassifier, max_correlation=None, fairness_weight=0
        ),
        **peers.odds_peers(),
    }
    del models["ExponentiatedGradient"]  # minutes a fit, and it predicts at random
    row("", *tasks.ODDS_TASKS)
    for name, model in models.items():
        results = [peers.measure(model, *tasks.table(t), odds=True) for t in tasks.ODDS_TASKS]
        row(name, *map(cell, results))


def speed() -> None:
    """A fit under separation on four fifths of Adult, against fairlearn's adversarial network."""
    X, y, S = tasks.table("adult-odds")
    train, test = next(KFold(5, shuffle=True, random_state=0).split(X))
    task = X.iloc[train], y.iloc[train], S.iloc[train], X.iloc[test], S.iloc[test]
    ours = ProjectionFairClassifier, FDVAEClassifier, FairClassifier
    models = [peers.adversarial, *map(decisions, ours)]
    rounds = [[seconds(model, *task) for model in models] for _ in range(3)]
    theirs, *times = np.median(rounds, axis=0)
    row("Model", "s", "fairlearn's", "Ratio")
    for cls, time in zip(ours, times, strict=True):
        row(cls.__name__, f"{time:.1f}", f"{theirs:.1f}", f"{time / theirs:.1f}")


def alone() -> None:
    """Each paper's method, with no solve behind it."""
    pairs = {
        "Projection": (NETWORKS, {"max_correlation": None}),
        "VFAE-MI": ((methods.VFAERegressor, methods.VFAEClassifier), {}),
        "BR-Net": ((methods.BRNetRegressor, methods.BRNetClassifier), {}),
    }
    row("", *(names := tasks.CORRELATION_TASKS[:3]))
    for name, (pair, parameters) in pairs.items():
        model = projection(pair, **parameters)
        row(name, *(cell(peers.measure(model, *tasks.table(task))) for task in names))


def prediction() -> None:
    X, y, S = tasks.table("adult")
    X = tasks.with_categories(X)
    boosting = HistGradientBoostingClassifier(random_state=0).fit(X, y)
    row("Model", "Rows", "ms", "Boosting's", "Ratio")
    for cls in (ProjectionFairClassifier, FairClassifier):
        model = cls(random_state=0).fit(X, y, sensitive_features=S)
        for n_rows, repeats in ((1, 100), (20_000, 7)):
            rounds = [
                [seconds(one.predict, X[:n_rows]) for one in (model, boosting)]
                for _ in range(repeats)
            ]
            ours, theirs = 1000 * np.median(rounds, axis=0)
            row(cls.__name__, n_rows, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.1f}")


def reprojection() -> None:
    X, y, S = tasks.table("ansur")
    limits, predicted = [0.1, 0.2, 0.4], np.zeros((3, len(y)))
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        rows, attributes = (X.iloc[train], y.iloc[train]), {"sensitive_features": S.iloc[train]}
        model = ProjectionFairRegressor(random_state=0).fit(*rows, **attributes)
        for limit, held_out in zip(limits, predicted, strict=True):
            solved = model.reproject(*rows, **attributes, max_correlation=limit)
            held_out[test] = solved.predict(X.iloc[test])
    row("Limit", *limits)
    row("Held out", *(max_abs_correlation(y, p, sensitive_features=S) for p in predicted))

    row("Task", "A fit", "Twenty limits")
    for task, model in {
        "ansur": ProjectionFairRegressor(),
        "adult": ProjectionFairClassifier(),
        "adult-odds": ProjectionFairClassifier(criterion="separation"),
    }.items():
        X, y, S = tasks.table(task)
        fit = seconds(model.set_params(random_state=0).fit, X, y, sensitive_features=S)
        attributes = {"sensitive_features": S, "sensitive_features_test": S[:1000]}
        again = seconds(
            frontier, model, X, y, X[:1000], y[:1000], limits=np.linspace(0, 0.5, 20), **attributes
        )
        row(task, f"{fit:.1f} s", f"{again:.1f} s")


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
    warnings.simplefilter("ignore")
    run(cost, correlation, odds, speed, alone, prediction, reprojection, others)
