"""FD-VAE on the skewed photographs, over three seeds: `python benchmarks/images.py [PART ...]`."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from reference import tasks
from reporting import peak_gib, row, run

from fairproj import FDVAEClassifier
from fairproj.inputs import Image
from fairproj.methods import BetaVAEClassifier
from fairproj.metrics import equalized_accuracy_score, equalized_odds_gap


def measure(name: str, model: Any) -> None:
    results = []
    for seed in range(3):
        (X, y, s), (X_test, y_test, s_test) = tasks.skewed_faces(seed)
        start = time.perf_counter()
        model.set_params(random_state=seed).fit(X, y, sensitive_features=s)
        seconds, predicted = time.perf_counter() - start, model.predict(X_test)
        scores = [
            metric(y_test, predicted, sensitive_features=s_test)
            for metric in (equalized_accuracy_score, equalized_odds_gap)
        ]
        results.append(scores)
        row(name, f"seed {seed}", *scores, f"{seconds:.0f} s", f"{peak_gib():.2f} GiB")
    row(name, "mean", *np.mean(results, axis=0))


def scratch() -> None:
    measure("FD-VAE", FDVAEClassifier(inputs=Image()))


def pretrained() -> None:
    measure("on DINOv2", FDVAEClassifier(inputs=Image(encoder="facebook/dinov2-small", size=168)))


def paper() -> None:
    measure("max_correlation=None", FDVAEClassifier(inputs=Image(), max_correlation=None))


def plain() -> None:
    measure("plain VAE", BetaVAEClassifier(inputs=Image(), beta=1, n_dropped=0))


if __name__ == "__main__":
    run(scratch, pretrained, paper, plain)
