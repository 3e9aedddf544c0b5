"""
Faces, from scans to a heatmap
==============================

From a folder of registered scans and a CSV to cross-validated scores and the effect of BMI.

Run it as ``python examples/mesh_study.py [FOLDER]``, with the ``mesh`` extra. FOLDER holds the
scans and covariates.csv, with the columns file, bmi, height and female. If it does not exist, it
is made and filled with simulated faces.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict

from fairproj import ProjectionFairRegressor
from fairproj.datasets import make_faces
from fairproj.inputs import Mesh
from fairproj.io import read_meshes, write_mesh
from fairproj.metrics import prediction_correlations
from fairproj.plotting import EffectDisplay, TraversalDisplay


def simulate_study(folder: Path, n_scans: int = 400) -> None:
    data = make_faces(n_scans, random_state=0)
    files = [f"scan{number}.obj" for number in range(n_scans)]
    folder.mkdir(parents=True)
    for file, vertices in zip(files, data.vertices, strict=True):
        write_mesh(folder / file, vertices, data.faces)
    data.traits.assign(file=files).to_csv(folder / "covariates.csv", index=False)


def study(folder: Path, **parameters: object) -> None:
    covariates = pd.read_csv(folder / "covariates.csv")
    # The paths come from the table, so each scan is certain to meet its own row.
    vertices, faces = read_meshes([folder / file for file in covariates["file"]], verbose=False)
    bmi, confounders = covariates["bmi"], covariates[["height", "female"]]

    model = ProjectionFairRegressor(inputs=Mesh(faces, align=True), random_state=0, **parameters)
    folds = KFold(3, shuffle=True, random_state=0)
    held_out = cross_val_predict(
        model, vertices, bmi, cv=folds, params={"sensitive_features": confounders}
    )
    print(f"Held-out R2: {r2_score(bmi, held_out):.3f}. Correlations:")
    print(
        prediction_correlations(bmi, held_out, sensitive_features=confounders).round(3).to_string()
    )

    model.fit(vertices, bmi, sensitive_features=confounders)
    heatmap = EffectDisplay.from_estimator(
        model, 20, 28, per="target", units="mm", title="BMI from 20 to 28"
    )
    strip = TraversalDisplay.from_estimator(
        model, np.linspace(16, 32, 5), per="target", title="BMI"
    )
    results = folder / "results"
    results.mkdir(exist_ok=True)
    heatmap.figure_.savefig(results / "effect.png", dpi=120)
    strip.figure_.savefig(results / "traversal.png", dpi=120)
    write_mesh(
        results / "effect.ply", model.inputs_.template_, faces, model.effect(20, 28, per="target")
    )
    print(f"The figures are in {results}.")


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "output/scans")
    if not folder.exists():
        simulate_study(folder)
    # A few epochs are enough for the demonstration.
    study(folder, max_epochs="auto" if len(sys.argv) > 1 else 3)
