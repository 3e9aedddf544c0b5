"""FD-VAE's Tables 1 to 5 on the skewed photographs' DINOv2 features. Run it again to resume."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from photographs import features
from reporting import OUTPUT, row
from sklearn.base import clone

from fairproj import methods
from fairproj.inspection import probe_subspaces
from fairproj.metrics import equal_opportunity_gap, equalized_odds_gap

SEEDS = range(2)
BUDGET = {"max_epochs": 100, "early_stopping": False}
PAPER, HALVES = {"max_correlation": None}, {"protected_dim": 30, "fairness_weight": 5}
MODELS = {
    "VAE": methods.BetaVAEClassifier(beta=1, n_dropped=0),
    "β-VAE": methods.BetaVAEClassifier(),
    "FactorVAE": methods.FactorVAEClassifier(),
    "Gradient reversal": methods.GradientReversalClassifier(),
    "FFVAE": methods.FFVAEClassifier(**HALVES),
    "FFVAE+TAC": methods.FFVAEClassifier(**HALVES, target_weight=5),
    "FFVAE†": methods.FFVAEClassifier(**HALVES, reencode=True),
    "Decorrelation, no z_m": methods.FDVAEClassifier(**PAPER, mutual="absent", latent_dim=30),
    "z_t alone": methods.FDVAEClassifier(**PAPER, mutual="unused"),
    "z_t + z_m": methods.FDVAEClassifier(**PAPER, mutual="raw"),
    "FD-VAE": methods.FDVAEClassifier(**PAPER),
    "FD-VAE with the solve": methods.FDVAEClassifier(),
}


@Memory(OUTPUT, verbose=0).cache
def evaluate(model: Any, seed: int) -> tuple[list[float], pd.DataFrame]:
    (X, y, s), (X_test, y_test, s_test) = features()
    predicted = model.fit(X, y, sensitive_features=s).predict(X_test)
    correct, as_skewed = predicted == y_test, np.where(y_test == s_test, 4, 1)
    gaps = (
        gap(y_test, predicted, sensitive_features=s_test)
        for gap in (equal_opportunity_gap, equalized_odds_gap)
    )
    probes = probe_subspaces(model, X_test, y_test, sensitive_features=pd.Series(s_test, name="s"))
    return [*gaps, correct.mean(), np.average(correct, weights=as_skewed)], probes


def main() -> None:
    row("Model", "Opportunity gap", "Odds gap", "Balanced test", "Skewed test")
    probed = {}
    for name, model in MODELS.items():
        fits = [evaluate(clone(model).set_params(**BUDGET, random_state=i), i) for i in SEEDS]
        scores = pd.DataFrame([figures for figures, _ in fits])
        row(name, *(f"{c.mean():.3f} ± {c.std():.3f}" for _, c in scores.items()))
        probed[name] = sum(probes for _, probes in fits) / len(fits)
    row("Model", "Subspace", "Target", "Attribute")
    for name in ("FFVAE", "FD-VAE"):
        for cells in probed[name].itertuples():
            row(name, *cells)


if __name__ == "__main__":
    main()
