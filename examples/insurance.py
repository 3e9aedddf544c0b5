"""
Premiums that do not follow sex or age
======================================

Hold a Poisson model of motor claims to a limit. Its premiums stay positive and keep their total.

The policies are simulated. Run it as ``python examples/insurance.py``, with the ``plot`` extra.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import d2_tweedie_score

from fairproj import FairRegressor
from fairproj.limits import Correlation
from fairproj.metrics import max_abs_correlation

COST_OF_A_CLAIM = 3000


def simulate(n, seed):
    """Return the rating factors, the attributes, claims a year, and the years insured."""
    rng = np.random.default_rng(seed)
    male, age = rng.random(n) < 0.55, rng.uniform(18, 75, n)
    X = pd.DataFrame(
        {
            "engine_kw": rng.normal(85 + 20 * male, 20).clip(40, 170).round(),
            "claim_free_years": rng.binomial(10, (age - 15) / 75),
            "annual_km": rng.gamma(6, 2000, n).clip(max=30_000).round(-2),
            "urban": rng.integers(0, 2, n),
        }
    )
    risk = X @ [0.008, -0.08, 8e-5, 0.7] + 0.3 * (age < 25) - 3.6
    exposure = rng.uniform(0.2, 1, n)
    frequency = rng.poisson(np.exp(risk) * exposure) / exposure
    return X, pd.DataFrame({"male": male, "age": age}), frequency, exposure


def main(n=40_000, folder=Path("output")):
    X_past, attributes_past, frequency_past, exposure_past = simulate(n, seed=0)
    X, attributes, frequency, exposure = simulate(n, seed=1)

    own = HistGradientBoostingRegressor(
        loss="poisson",
        max_iter=50,
        max_depth=3,
        early_stopping=False,
        monotonic_cst={"annual_km": 1},
    )
    models = {
        "own": own.fit(X_past, frequency_past, sample_weight=exposure_past),
        # That model's output, times a factor that depends on the guessed attributes.
        "wrapped": FairRegressor(own, limits=Correlation(0.01), random_state=0),
        # One plain model, which stays monotone in the distance driven and guesses nothing.
        "refitted": FairRegressor(own, limits=Correlation(0.01), refit=True, random_state=0),
    }
    for name in ("wrapped", "refitted"):
        models[name].fit(
            X_past, frequency_past, sensitive_features=attributes_past, sample_weight=exposure_past
        )

    premiums = pd.DataFrame({name: COST_OF_A_CLAIM * m.predict(X) for name, m in models.items()})
    costs, weighted = COST_OF_A_CLAIM * frequency, {"sample_weight": exposure}
    table = pd.DataFrame(
        {
            "D2": d2_tweedie_score(costs, each, power=1, **weighted),
            "largest |r|": max_abs_correlation(
                costs, each, sensitive_features=attributes, **weighted
            ),
            "mean premium": np.average(each, weights=exposure),
            "lowest premium": each.min(),
        }
        for _, each in premiums.items()
    ).set_axis(list(models))
    print(f"On new policies:\n{table.round(3)}")
    folder.mkdir(exist_ok=True)
    draw(premiums, attributes).savefig(folder / "insurance.png", dpi=110)
    return table


def draw(premiums, attributes):
    """Draw the mean premium by age, for women and for men."""
    figure, axes = plt.subplots(ncols=3, sharey=True, figsize=(8, 2.6), layout="constrained")
    keys = [attributes["age"] // 10 * 10 + 5, attributes["male"].map({False: "women", True: "men"})]
    for ax, (name, each) in zip(axes, premiums.items(), strict=True):
        each.groupby(keys).mean().unstack().plot(ax=ax, marker="o", legend=False, xlabel="Age")
        ax.set(title=f"{name.capitalize()} model", ylim=(0, None))
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("Mean premium")
    axes[0].legend(frameon=False)
    return figure


if __name__ == "__main__":
    main()
