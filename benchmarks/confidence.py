"""How often a limit holds in a known population: `python benchmarks/confidence.py`."""

from __future__ import annotations

import warnings
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from reporting import row

from fairproj import FairClassifier
from fairproj.limits import ImpactRatio, OpportunityGap

FITS, ROWS, POPULATION = 200, 3000, 30_000
LIMITS = [
    ImpactRatio(0.8, attributes="sex", confidence=None),
    ImpactRatio(0.8, attributes="sex"),
    ImpactRatio(0.8),
    OpportunityGap(0.08, attributes="sex"),
]


def people(n: int, seed: int) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """y goes with sex and with two smaller races, and X has a noisy proxy of each."""
    rng = np.random.default_rng(seed)
    male, race = rng.random(n) < 0.5, rng.choice(3, n, p=[0.5, 0.3, 0.2])
    shown = np.column_stack([np.zeros(n), male, race == 1, race == 2])
    X = 2.5 * shown + rng.standard_normal((n, 4))
    y = 1.5 * X[:, 0] + shown @ [0, 1.2, -0.9, -0.6] + rng.standard_normal(n) > 0.6
    return X, y, pd.DataFrame({"sex": male, "race": pd.Categorical(race)})


def measure(limit: Any, chosen: pd.Series, y: np.ndarray, S: pd.DataFrame) -> tuple[float, bool]:
    if isinstance(limit, OpportunityGap):
        gap = np.ptp(chosen[y].groupby(S["sex"]).mean())
        return gap, gap <= limit.at_most
    rates = [chosen.groupby(S[name], observed=True).mean() for name in limit.attributes or S]
    ratio = min(own.min() / own.max() for own in rates)
    return ratio, ratio >= limit.at_least


def main() -> None:
    results = defaultdict(list)
    for seed in range(FITS):
        # A new sample stands for the population each time, or its own error would bias every fit.
        (X, y, S), (X_all, y_all, S_all) = people(ROWS, seed), people(POPULATION, FITS + seed)
        free = FairClassifier(limits=[], random_state=0).fit(X, y, sensitive_features=S)
        # Only the last step differs between the limits, so the population is run once.
        features = free._features(free._read(X_all))
        for limit in LIMITS:
            model = free.reproject(X, y, sensitive_features=S, limits=limit)
            model._features = lambda _, features=features: features
            chosen = pd.Series(model.predict(X_all))
            shown = model.limits_["met"].all()
            results[limit].append((*measure(limit, chosen, y_all, S_all), shown))
    row("Limit", "Mean in the population", "Holds there", "`met` in limits_")
    for limit, found in results.items():
        row(limit, *np.mean(found, axis=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
