"""
Faces from 20 sites
===================

From a folder of registered scans and a CSV to an audited prediction and a map of the effect of BMI.

Run it as ``python examples/mesh_study.py [FOLDER]``, with the ``mesh`` extra. FOLDER holds the
scans and covariates.csv, with the columns file, person, site, bmi, height and female. If it does
not exist, it is made and filled with simulated faces. With a few hundred people at 20 sites the fit
warns, rightly, that so few cannot show the limit for site.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation
from sklearn.model_selection import GroupShuffleSplit

from fairproj import ProjectionFairRegressor
from fairproj.audit import audit
from fairproj.datasets import make_faces
from fairproj.inputs import Mesh
from fairproj.io import read_meshes, write_mesh
from fairproj.limits import Correlation
from fairproj.plotting import EffectDisplay, TraversalDisplay


def simulate_study(folder: Path, n_people: int = 600) -> None:
    """Scan each person twice. Each site has its own range of BMI, and its own scanner."""
    rng, data = np.random.default_rng(0), make_faces(n_people, resolution=25, random_state=0)
    site = pd.qcut(data.traits["bmi"] + rng.normal(0, 4, n_people), 20, labels=False)
    scanners = np.eye(3) + rng.normal(0, 0.02, (20, 3, 3))  # each stretches and shears

    folder.mkdir(parents=True)
    visits = []
    for person, traits in enumerate(data.traits[["bmi", "height", "female"]].to_dict("records")):
        for visit, gain in enumerate([0, rng.normal(0, 1)], start=1):
            scan = (data.vertices[person] + gain * data.effects["bmi"]) @ scanners[site[person]]
            scan = Rotation.from_rotvec(rng.normal(0, 0.03, 3)).apply(scan)
            file = f"p{person}-{visit}.obj"
            write_mesh(folder / file, scan + rng.normal(0, 0.1, scan.shape), data.faces)
            who = {"file": file, "person": person, "site": f"site {site[person] + 1}"}
            visits.append(who | traits | {"bmi": traits["bmi"] + gain})
    pd.DataFrame(visits).round(1).to_csv(folder / "covariates.csv", index=False)


def study(folder: Path, **parameters: object) -> None:
    visits = pd.read_csv(folder / "covariates.csv")
    # The paths come from the table, so each scan is certain to meet its own row.
    vertices, faces = read_meshes([folder / file for file in visits["file"]], verbose=False)
    bmi, confounders, person = visits["bmi"], visits[["site", "height", "female"]], visits["person"]
    train, test = next(GroupShuffleSplit(test_size=0.3, random_state=0).split(bmi, groups=person))

    def about(rows: np.ndarray) -> dict[str, object]:
        return {"sensitive_features": confounders.iloc[rows], "groups": person.iloc[rows]}

    # The sites differ in BMI, so ask that site tells nothing of the prediction at a given BMI.
    limit = Correlation(0.01, within_target=True)
    model = ProjectionFairRegressor(
        inputs=Mesh(faces, align=True), limits=limit, random_state=0, **parameters
    )
    model.fit(vertices[train], bmi.iloc[train], **about(train))
    print(f"R2 on new people: {model.score(vertices[test], bmi.iloc[test]):.3f}.")
    report = audit(model, vertices[test], bmi.iloc[test], **about(test))
    print(report.verdicts[["attribute", "overall", "chance", "verdict"]].round(2))

    # A regression map needs no held-out rows, so it takes everyone.
    band = model.effect_band(vertices, bmi, 20, 28, per="target", **about(np.arange(len(bmi))))
    heatmap = EffectDisplay(
        model.inputs_.template_, faces, band.effect, mask=band.mask, units="mm"
    ).plot()
    strip = TraversalDisplay.from_estimator(
        model, np.linspace(16, 32, 5), per="target", title="BMI"
    )
    results = folder / "results"
    results.mkdir(exist_ok=True)
    heatmap.figure_.savefig(results / "effect.png", dpi=120)
    strip.figure_.savefig(results / "traversal.png", dpi=120)
    write_mesh(results / "effect.ply", model.inputs_.template_, faces, band.effect)
    report.to_html(results / "audit.html")
    print(f"The audit and the figures are in {results}.")


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "output/faces")
    if not folder.exists():
        simulate_study(folder)
    # A few epochs are enough for the demonstration.
    study(folder, max_epochs="auto" if len(sys.argv) > 1 else 3)
