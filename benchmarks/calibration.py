"""Whether intervals and tests keep their levels: `python benchmarks/calibration.py [PART ...]`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from reporting import row, run
from sklearn.linear_model import LinearRegression, LogisticRegression

from fairproj import ProjectionFairRegressor
from fairproj.audit import audit
from fairproj.datasets import make_faces
from fairproj.inputs import Mesh

DRAWS, ROWS = 200, 600
KEYS = ["section", "metric", "output", "attribute", "group"]


def people(n: int, seed: int, *, binary: bool, leak: float) -> tuple[Any, Any, pd.DataFrame]:
    """With no leak, X and y are independent of the attributes, so every model is fair."""
    rng = np.random.default_rng(seed)
    S = pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], n),
            "site": rng.choice(["a", "b", "c"], n, p=[0.6, 0.3, 0.1]),
            "age": rng.normal(50, 10, n),
        }
    )
    shifts = np.column_stack([S["sex"] == "m", S["site"] == "b", S["age"] / 10 - 5])
    X = rng.standard_normal((n, 3)) + leak * shifts
    y = X.sum(1) + 1.5 * rng.standard_normal(n)
    return X, y > 0 if binary else y, S


def figures(model: Any, X: Any, y: Any, S: pd.DataFrame, **options: Any) -> pd.DataFrame:
    table = audit(model, X, y, sensitive_features=S, **options).to_frame()
    # A probe's score and a quartile's ends depend on the sample, so they have no fixed truth.
    by_quartile = table["attribute"].str.contains("age") & ~table["section"].isin(
        ["correlations", "partial"]
    )
    is_fixed = (table["section"] != "recovery") & ~by_quartile & (table["metric"] != "selected")
    return table[is_fixed].set_index(KEYS)


def intervals() -> None:
    row("Model", "Measure", "Coverage")
    for model in (LinearRegression(), LogisticRegression()):
        world = {"binary": isinstance(model, LogisticRegression), "leak": 0.7}
        model.fit(*people(2000, DRAWS, **world)[:2])
        truth = figures(model, *people(500_000, DRAWS + 1, **world), n_resamples=100)["estimate"]
        tables = (figures(model, *people(ROWS, seed, **world)) for seed in range(DRAWS))
        covered = pd.concat([truth.between(t["low"], t["high"]) for t in tables])
        for metric, share in covered.groupby("metric", sort=False).mean().items():
            row(type(model).__name__, metric, share)


def false_flags() -> None:
    row("Model", "Criterion", "Flagged")
    for model, criterion in [
        (LinearRegression(), "independence"),
        (LogisticRegression(), "independence"),
        (LogisticRegression(), "separation"),
    ]:
        world = {"binary": isinstance(model, LogisticRegression), "leak": 0}
        model.fit(*people(2000, DRAWS, **world)[:2])
        samples = (people(ROWS, seed, **world) for seed in range(DRAWS))
        flags = [
            audit(model, X, y, sensitive_features=S, criterion=criterion).flagged
            for X, y, S in samples
        ]
        row(type(model).__name__, criterion, np.mean(flags))


def repeated_rows() -> None:
    """Each person has one to five visits, which differ by a little noise."""
    model = LinearRegression().fit(*people(2000, DRAWS, binary=False, leak=0)[:2])
    flags = []
    for seed in range(DRAWS):
        rng = np.random.default_rng([seed, 1])
        X, y, S = people(ROWS // 3, seed, binary=False, leak=0)
        person = np.arange(len(y)).repeat(rng.integers(1, 6, len(y)))
        X = X[person] + 0.3 * rng.standard_normal((len(person), 3))
        options = {"sensitive_features": S.iloc[person], "n_resamples": 100}
        flags.append([audit(model, X, groups=g, **options).flagged for g in (person, None)])
    row("Flagged with groups", "Flagged without")
    row(*np.mean(flags, axis=0))


def mask() -> None:
    """y goes with sex and height, which shape the face, and has no effect of its own."""
    data = make_faces(300 * (DRAWS + 1), resolution=16, random_state=0)
    S, noise = data.traits[["female", "height"]], np.random.default_rng(0).standard_normal
    y = S["female"] + S["height"] / S["height"].std() + noise(len(S))
    first, *draws = np.split(np.arange(len(y)), DRAWS + 1)
    # With no limit, since a model held to one may predict a constant here, and have no effect.
    model = ProjectionFairRegressor(inputs=Mesh(data.faces), max_correlation=None, random_state=0)
    model.fit(data.vertices[first], y[first], sensitive_features=S.iloc[first])
    ends, marked = np.quantile(y, [0.1, 0.9]), []
    for seed, rows in enumerate(draws):
        options = {"sensitive_features": S.iloc[rows], "random_state": seed}
        marked.append(model.effect_band(data.vertices[rows], y[rows], *ends, **options).mask.any())
    row("Draws in which the mask marks any vertex", np.mean(marked))


if __name__ == "__main__":
    run(intervals, false_flags, repeated_rows, mask)
