"""A user's own model under a limit: `python benchmarks/own_model.py [PART ...]`."""

from __future__ import annotations

import warnings
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from reference import SHARED, gaps, tasks
from reporting import row, run, seconds
from sklearn.base import clone
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import train_test_split

from fairproj import FairClassifier, FairRegressor
from fairproj.exceptions import FairnessWarning
from fairproj.limits import ImpactRatio
from fairproj.metrics import max_abs_correlation

QUIET: dict[str, Any] = {"n_jobs": 1, "verbose": -1}
LENDER = LGBMClassifier(num_leaves=24, **QUIET)
RISING = ("capital_gain", "hours_per_week", "education_num")


def claims() -> None:
    row(
        "Target", "Model", "D²", "Largest r", "Lowest over mean", "Total over own", "Met", "Seconds"
    )
    for target, loss, power in [("ClaimNb", "poisson", 1), ("ClaimAmount", "tweedie", 1.5)]:
        (X, y, S, exposure), results = tasks.claims(target), defaultdict(list)
        own = LGBMRegressor(
            objective=loss, num_leaves=8, min_child_samples=200, learning_rate=0.04, **QUIET
        )
        for seed in range(10):
            a, b = train_test_split(np.arange(len(y)), test_size=0.4, random_state=seed)
            test, weighted = exposure.iloc[b], {"sample_weight": exposure.iloc[b]}
            wrappers = (FairRegressor(own, refit=r, random_state=seed) for r in (False, True))
            for name, model in zip(["own", "wrapped", "refitted"], [own, *wrappers], strict=True):
                given = {} if model is own else {"sensitive_features": S.iloc[a]}
                time = seconds(
                    model.fit, X.iloc[a], y.iloc[a], sample_weight=exposure.iloc[a], **given
                )
                predicted = model.predict(X.iloc[b])
                results[name].append(
                    (
                        d2_tweedie_score(y.iloc[b], predicted, power=power, **weighted),
                        max_abs_correlation(
                            None, predicted, sensitive_features=S.iloc[b], **weighted
                        ),
                        predicted.min() / predicted.mean(),
                        test @ predicted / (test @ own.predict(X.iloc[b])),
                        model is not own and model.limits_["met"].all(),
                        time,
                    )
                )
        for name, found in results.items():
            row(target, name, *np.mean(found, axis=0))


def _lend(name: str, model: Any, attributes: pd.DataFrame, judged: list[str]) -> None:
    (X, y, S), found = tasks.applicants("adult"), []
    for a, b in gaps.splits(y, S):
        given = {"sensitive_features": attributes.iloc[a]} if hasattr(model, "limits") else {}
        time = seconds(model.fit, X.iloc[a], y.iloc[a], **given)
        chosen = model.predict(X.iloc[b])
        ratio = gaps.impact_ratio(chosen, S[judged].iloc[b])
        met = bool(given) and model.limits_["met"].all()
        found.append((np.mean(chosen == y.iloc[b]), ratio, ratio >= 0.8, met, time))
    row(name, *(f"{figure:.4f}" for figure in np.mean(found, axis=0)))


def adult() -> None:
    X, _, S = tasks.applicants("adult")
    monotone = clone(LENDER).set_params(monotone_constraints=[int(c in RISING) for c in X])
    row("Model", "Accuracy", "Ratio", "Splits within", "Met", "Seconds")
    for name, own in {"free": LENDER, "monotone": monotone}.items():
        _lend(name, own, S, list(S))
        for refit in (False, True):
            fair = FairClassifier(own, limits=ImpactRatio(0.8), refit=refit, random_state=0)
            _lend(f"{name}, refit={refit}", fair, S, list(S))


def probabilities() -> None:
    chances = tasks.group_probabilities(tasks.applicants("adult")[2]["race"], 2.0)
    limit = ImpactRatio(0.8, probabilities=list(chances))
    row("Model", "Accuracy", "True ratio", "Splits within", "Met", "Seconds")
    for refit in (False, True):
        fair = FairClassifier(LENDER, limits=limit, refit=refit, random_state=0)
        _lend(f"refit={refit}", fair, chances, ["race"])


def speed() -> None:
    X, y, S = tasks.applicants("adult")
    models = {"own": clone(LENDER).fit(X[:29_000], y[:29_000])}
    for refit in (False, True):
        fair = FairClassifier(LENDER, limits=ImpactRatio(0.8), refit=refit, random_state=0)
        models[f"refit={refit}"] = fair.fit(X[:29_000], y[:29_000], sensitive_features=S[:29_000])
    row("Rows", *(f"{name}, over own" for name in models))
    for rows in (X[-1:], X[-10_000:]):
        times = np.median(
            [[seconds(m.predict, rows) for m in models.values()] for _ in range(15)], 0
        )
        row(len(rows), *times / times[0])


def skulls() -> None:
    data = np.load(SHARED / "data/mesh/guenon_skulls.npz")
    points = data["landmarks"] - data["landmarks"].mean(1, keepdims=True)
    size = np.linalg.norm(points, axis=(1, 2))
    X = (points / size[:, None, None]).reshape(len(size), -1)
    S = pd.DataFrame({"size": np.log(size), "species": data["species"]})
    fit = FairClassifier(random_state=0).fit
    row(
        "Seconds to fit sex, free of size and species",
        seconds(fit, X, data["sex"], sensitive_features=S),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", FairnessWarning)
    run(claims, adult, probabilities, speed, skulls)
