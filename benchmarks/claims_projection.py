"""The projection paper's tables and figures on the face cohort. Run it again to resume."""

from __future__ import annotations

from functools import cache
from typing import Any

import faces
import matplotlib.pyplot as plt
import numpy as np
from faces import TEST, TRAIN
from joblib import Memory
from reference import tasks
from reporting import OUTPUT, row

from fairproj import methods
from fairproj.inputs import Mesh
from fairproj.plotting import AdjustmentDisplay, EffectDisplay

ROWS_SEEN, LABELLED = 32_000, 1515  # by each network, and in the second experiment
METHODS = {
    "VAE-regression": ("SupervisedVAE", {}),
    "VFAE-MI": ("VFAE", {}),
    "BR-Net": ("BRNet", {}),
    "Paper's": ("ProjectionFair", {"max_correlation": None}),
    "With the solve": ("ProjectionFair", {}),
}
SEMI_SUPERVISED = {
    "Semi-supervised": (
        "ProjectionFair",
        {"max_correlation": None, "semi_supervised": True},
    )
}
cohort = cache(tasks.face_cohort)


@Memory(OUTPUT, verbose=0).cache
def evaluate(target: str, family: str, parameters: dict[str, Any]) -> dict[str, Any]:
    data, second = cohort(), target == "exposed"
    X, y, S = data.vertices, data.traits[target], data.traits[faces.ATTRIBUTES[target]]
    n_labelled = LABELLED if second else TRAIN.stop
    n_rows = TRAIN.stop if parameters.get("semi_supervised") else n_labelled
    options = {
        "inputs": Mesh(data.faces, end_to_end=True),
        "latent_dim": 64 if second else 32,
        "max_epochs": round(ROWS_SEEN / n_labelled),
        "early_stopping": False,
        "random_state": 0,
    }
    if family == "Autoencoder":
        model, result = methods.Autoencoder(**options).fit(X[:n_rows]), {}
    else:
        cls = getattr(methods, family + ("Classifier" if faces.is_binary(y) else "Regressor"))
        known = y[:n_labelled].reindex(range(n_rows))
        model = cls(**options, **parameters).fit(X[:n_rows], known, sensitive_features=S[:n_rows])
        predicted, effect = faces.output(model, X[TEST]), model.effect(*faces.ends(y))
        cosine = faces.cosine(effect, data.effects[target])
        scores = faces.quality(y[TEST], predicted), faces.correlations(predicted, S[TEST]), cosine
        result = {"scores": scores, "effect": effect, "history": model.history_}
    error, code = faces.vertex_error(model.reconstruct, X[TEST]), model.encode(X[TEST])
    return {**result, "error": error, "diversity": np.abs(np.corrcoef(code.T))}


def heatmaps(results: dict[str, Any], target: str) -> None:
    """Figs. 2 and 3. Each effect has unit length, since the methods' ranges differ."""
    data, names = cohort(), ("VAE-regression", "Paper's", "With the solve")
    effects = {name: results[name]["effect"] for name in names} | {"Truth": data.effects[target]}
    surface = data.vertices[:500].mean(0), data.faces
    panels = {k: EffectDisplay(*surface, e / np.linalg.norm(e)) for k, e in effects.items()}
    AdjustmentDisplay(panels).plot().figure_.savefig(OUTPUT / f"heatmaps-{target}.png", dpi=80)


def curves(results: dict[str, Any]) -> None:
    """Fig. A1."""
    figure, (quality, bias) = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
    for name in ("VAE-regression", "VFAE-MI", "BR-Net", "Paper's"):
        epochs = [epoch for epoch in results[name]["history"] if "valid_quality" in epoch]
        x = [epoch["epoch"] for epoch in epochs]
        quality.plot(x, [epoch["valid_quality"] for epoch in epochs], ".-", label=name)
        bias.plot(x, [abs(epoch["valid_correlation[ethnicity]"]) for epoch in epochs], ".-")
    quality.set(xlabel="Epoch", ylabel="Validation quality")
    bias.set(xlabel="Epoch", ylabel="Validation |r| with ethnicity")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(OUTPUT / "curves.png", dpi=80)


def diversity(results: dict[str, Any]) -> None:
    """Fig. A3."""
    figure, axes = plt.subplots(1, 4, figsize=(10, 2.7), layout="constrained")
    for ax, name in zip(axes, ("VFAE-MI", "BR-Net", "3dAE", "Paper's"), strict=True):
        r = results[name]["diversity"]
        image = ax.imshow(r, vmin=0, vmax=1)
        ax.set(title=f"{name}: {r[np.triu_indices_from(r, 1)].mean():.2f}", xticks=[], yticks=[])
    figure.colorbar(image, ax=axes, label="|r| between dimensions")
    figure.savefig(OUTPUT / "diversity.png", dpi=80)


def main() -> None:
    row("Target", "Method", "R² or AUC", "r", "Cosine", "Vertex error")
    by_target = {}
    for target in faces.ATTRIBUTES:
        second = target == "exposed"
        results = {"3dAE": evaluate(target if second else "bmi", "Autoencoder", {})}
        for name, method in (METHODS | SEMI_SUPERVISED if second else METHODS).items():
            results[name] = evaluate(target, *method)
        for name, result in results.items():
            row(target, name, *result.get("scores", [""] * 3), result["error"])
        heatmaps(results, target)
        by_target[target] = results
    curves(by_target["exposed"])
    diversity(by_target["height"])


if __name__ == "__main__":
    main()
