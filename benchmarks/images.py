"""FD-VAE on the skewed photographs: `python benchmarks/images.py [PART ...]`."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
import pandas as pd
import photographs
from reference import SHARED, tasks
from reporting import peak_gib, row, run, seconds

from fairproj import FDVAEClassifier, ProjectionFairClassifier
from fairproj.inputs import Image
from fairproj.inspection import probe_subspaces
from fairproj.methods import BetaVAEClassifier


def measure(name: str, model: Any, n_seeds: int) -> None:
    results = []
    for seed in range(n_seeds):
        (X, y, s), test = tasks.skewed_faces(seed)
        start = time.perf_counter()
        model.set_params(random_state=seed).fit(X, y, sensitive_features=s)
        taken, scores = time.perf_counter() - start, photographs.judge(model, *test)
        results.append(scores)
        row(name, f"seed {seed}", *scores, f"{taken:.0f} s", f"{peak_gib():.2f} GiB")
        if hasattr(model, "limits_"):
            row("Note", model.limits_["note"].iloc[0])
    row(name, "mean", *np.mean(results, axis=0))


def scratch() -> None:
    measure("FD-VAE", FDVAEClassifier(inputs=Image()), 5)


def clothes() -> None:
    """Another kind of picture: ten classes with no limit, under both kinds of network."""
    data = np.load(SHARED / "data" / "image" / "fashion_mnist.npz")
    X, y = data["images"][:8000], data["labels"][:8000]
    for end_to_end in (False, True):
        inputs = Image(end_to_end=end_to_end)
        model = ProjectionFairClassifier(inputs=inputs, limits=[], random_state=0)
        taken = seconds(model.fit, X[:5000], y[:5000], sensitive_features=np.arange(5000) % 2)
        error = np.abs(model.reconstruct(X[5000:]) - X[5000:]).mean()
        row(f"end_to_end={end_to_end}", model.score(X[5000:], y[5000:]), error, f"{taken:.0f} s")


def pretrained() -> None:
    measure(
        "on DINOv2", FDVAEClassifier(inputs=Image(encoder="facebook/dinov2-small", size=168)), 3
    )


def paper() -> None:
    measure("max_correlation=None", FDVAEClassifier(inputs=Image(), max_correlation=None), 3)


def plain() -> None:
    measure("plain VAE", BetaVAEClassifier(inputs=Image(), beta=1, n_dropped=0), 3)


def features() -> None:
    """The paper's method alone, at its defaults, on DINOv2's features."""
    (X, y, s), (X_test, y_test, s_test) = photographs.features()
    results, probes = [], []
    for seed in range(3):
        model = FDVAEClassifier(max_correlation=None, random_state=seed)
        model.fit(X, y, sensitive_features=s)
        results.append(photographs.judge(model, X_test, y_test, s_test))
        attribute = pd.Series(s_test, name="s")
        probes.append(probe_subspaces(model, X_test, y_test, sensitive_features=attribute))
        row("alone", f"seed {seed}", *results[-1])
    row("alone", "mean", *np.mean(results, axis=0))
    for cells in (sum(probes) / len(probes)).itertuples():
        row(*cells)


if __name__ == "__main__":
    run(scratch, clothes, pretrained, paper, plain, features)
