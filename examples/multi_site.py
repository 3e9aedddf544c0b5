"""
Cortical thickness at 20 sites
==============================

From FreeSurfer files of repeated visits, through a grouped search, to an audit and a map of age.

Run it as ``python examples/multi_site.py [FOLDER]``, with the ``neuro`` and ``plot`` extras. FOLDER
holds a thickness file for each hemisphere of each visit, the surfaces lh.pial and rh.pial, and
visits.csv with the columns visit, person, site, sex and age. If it does not exist, it is made and
filled with a simulated study. With a few hundred people at 20 sites the fits warn, rightly, that so
few cannot show the limit for site.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from scipy.spatial import ConvexHull
from sklearn.model_selection import GridSearchCV, GroupKFold, GroupShuffleSplit

from fairproj import ProjectionFairRegressor
from fairproj.audit import audit
from fairproj.inputs import Mesh
from fairproj.io import read_meshes, read_vertex_values, write_mesh, write_vertex_values
from fairproj.limits import Correlation
from fairproj.plotting import HemisphereDisplay

SIDES = {"lh": -1, "rh": 1}


def simulate_study(folder: Path, n_people: int = 600, n_vertices: int = 300) -> None:
    """Age thins the front of the cortex. Each site has its own ages, and its own scanner."""
    rng = np.random.default_rng(0)
    height, turn = np.linspace(-0.99, 0.99, n_vertices), 2.4 * np.arange(n_vertices)
    ring = np.sqrt(1 - height**2)
    sphere = np.column_stack([ring * np.cos(turn), ring * np.sin(turn), height])
    waves = np.cos(sphere @ rng.normal(0, 2, (3, 40)) + rng.uniform(0, 6, 40)).T

    site, person = rng.integers(20, size=n_people), np.repeat(np.arange(n_people), 2)
    first_age = rng.uniform(20, 55, 20)[site] + rng.normal(0, 7, n_people)
    visits = pd.DataFrame({"person": person, "site": [f"site {s + 1}" for s in site[person]]})
    visits["sex"] = rng.choice(["female", "male"], n_people)[person]
    visits["age"] = (first_age[person] + np.tile([0, 2], n_people)).round(1)
    visits["visit"] = [f"p{number}-{row % 2 + 1}" for row, number in enumerate(person)]

    folder.mkdir(parents=True)
    visits.to_csv(folder / "visits.csv", index=False)
    for name, side in SIDES.items():
        surface = sphere * [30 * side, 80, 50] + [35 * side, 0, 0]
        write_mesh(folder / f"{name}.pial", surface, ConvexHull(surface).simplices)
        own = rng.normal(0, 0.03, (n_people, 40)) + rng.normal(0, 0.02, (20, 40))[site]
        thickness = 3 + own[person] @ waves + rng.normal(0, 0.05, (len(person), n_vertices))
        thickness -= 0.006 * np.outer(visits["age"], sphere[:, 1].clip(0))
        thickness[:, sphere[:, 0] < -0.85] = np.nan  # the medial wall
        for visit, values in zip(visits["visit"], thickness, strict=True):
            write_vertex_values(folder / f"{name}.{visit}.thickness", values)


def study(folder: Path, **parameters: object) -> None:
    visits = pd.read_csv(folder / "visits.csv")
    age, confounders, person = visits["age"], visits[["site", "sex"]], visits["person"]
    # The paths come from the table, so each scan is certain to meet its own row.
    paths = {name: [folder / f"{name}.{v}.thickness" for v in visits["visit"]] for name in SIDES}
    X = np.hstack([read_vertex_values(own, verbose=False) for own in paths.values()])
    ([left], left_faces), ([right], right_faces) = (
        read_meshes([folder / f"{name}.pial"], verbose=False) for name in SIDES
    )
    cortex = Mesh(
        np.vstack([left_faces, right_faces + len(left)]),
        template=np.vstack([left, right]),
        hidden_channels=(8, 8),
    )

    # The sites differ in age, so ask that site tells nothing of the prediction at a given age.
    limit = Correlation(0.01, within_target=True)
    model = ProjectionFairRegressor(inputs=cortex, limits=limit, random_state=0, **parameters)
    train, test = next(GroupShuffleSplit(test_size=0.25, random_state=0).split(X, groups=person))

    def rows(chosen: np.ndarray) -> dict[str, object]:
        return {"sensitive_features": confounders.iloc[chosen], "groups": person.iloc[chosen]}

    # Routing sends the groups both to the search's folds and to the model's own.
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, {"latent_dim": [8, 16]}, cv=GroupKFold(2), error_score="raise")
        model = search.fit(X[train], age.iloc[train], **rows(train)).best_estimator_
    print(f"R2 on new people: {model.score(X[test], age.iloc[test]):.3f}.")
    print(model.limits_[["attribute", "achieved", "overall", "chance", "met"]].round(3))

    results = folder / "results"
    results.mkdir(exist_ok=True)
    audit(model, X[test], age.iloc[test], **rows(test)).to_html(results / "audit.html")

    # A regression map needs no held-out rows, so it takes everyone.
    band = model.effect_band(X, age, 30, 40, per="target", **rows(np.arange(len(X))))
    significant = np.where(band.mask, band.effect, np.nan)
    for name, values in zip(SIDES, np.split(significant, [len(left)]), strict=True):
        write_vertex_values(results / f"{name}.age.shape.gii", values)
    display = HemisphereDisplay.from_estimator(
        model, 30, 40, per="target", mask=band.mask, units="mm in ten years"
    )
    display.figure_.savefig(results / "age.png", dpi=100)
    print(f"The audit, the maps and the figure are in {results}.")


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "output/sites")
    if not folder.exists():
        simulate_study(folder)
    # A few epochs are enough for the demonstration.
    study(folder, max_epochs="auto" if len(sys.argv) > 1 else 3)
