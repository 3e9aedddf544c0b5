"""Default estimators on meshes: `python benchmarks/meshes.py [PART ...]`."""

from __future__ import annotations

import time
import warnings
from itertools import product
from typing import Any

import faces
import numpy as np
import pandas as pd
from faces import TEST, TRAIN
from reference import SHARED, tasks
from reporting import peak_gib, row, run
from scipy.linalg import null_space
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

from fairproj import FairRegressor, ProjectionFairClassifier, ProjectionFairRegressor
from fairproj.datasets import make_faces
from fairproj.inputs import Mesh
from fairproj.methods import Autoencoder


def fit(X: np.ndarray, y: Any, S: Any, **parameters: Any) -> tuple[Any, float]:
    cls = ProjectionFairClassifier if faces.is_binary(y.dropna()) else ProjectionFairRegressor
    start = time.perf_counter()
    model = cls(**{"random_state": 0, **parameters}).fit(X, y, sensitive_features=S)
    return model, time.perf_counter() - start


def cohort() -> None:
    data = tasks.face_cohort()
    X, results = data.vertices, []
    for target, names in faces.ATTRIBUTES.items():
        y, S = data.traits[target], data.traits[names]
        model, seconds = fit(X[TRAIN], y[TRAIN], S[TRAIN], inputs=Mesh(data.faces))
        predictions = (
            faces.output(model, X[TEST]),
            tasks.best_fair_prediction(data, target, names, TRAIN, TEST),
        )
        results.append(seconds)
        row(
            f"{target} ({', '.join(names)})",
            *(faces.quality(y[TEST], p) for p in predictions),
            *(faces.correlations(p, S[TEST]) for p in predictions),
            faces.cosine(model.effect(*faces.ends(y)), data.effects[target]),
            faces.vertex_error(model.reconstruct, X[TEST]),
            f"{seconds:.0f} s, {model.n_epochs_} epochs, {model.stopped_by_}",
        )
    print(f"Peak memory {peak_gib():.2f} GiB, for {X[TRAIN].nbytes / 2**30:.2f} GiB of input.")
    print(f"PCA's vertex error: {faces.pca_error(X[TRAIN], X[TEST], 32):.3f} mm.")
    y, S = data.traits["bmi"][TRAIN], data.traits[faces.ATTRIBUTES["bmi"]][TRAIN]
    _, linear = on_components(X[TRAIN], y, S, RidgeCV())
    ratios = ", ".join(f"{seconds / linear:.1f}" for seconds in results)
    print(f"128 components and the solve: {linear:.0f} s. The fits take {ratios} times that.")


def on_components(X: np.ndarray, y: Any, S: Any, estimator: Any) -> tuple[Any, float]:
    """Return the `predict` of an estimator on 128 principal components, solved, and its seconds."""
    start, pca = time.perf_counter(), PCA(128, random_state=0)
    scores = pca.fit_transform(X.reshape(len(X), -1))
    model = FairRegressor(estimator, random_state=0).fit(scores, y, sensitive_features=S)
    seconds = time.perf_counter() - start
    return lambda new: model.predict(pca.transform(new.reshape(len(new), -1))), seconds


def asymmetry() -> None:
    row("Seed", "Model", "R²", "r with BMI", "A fit")
    for seed in range(3):
        data, train, test = tasks.asymmetric_cohort(seed=seed), slice(2000), slice(2000, None)
        X, y, S = data.vertices, data.traits["strain"], data.traits[["bmi"]]
        oracle = tasks.best_fair_prediction(data, "strain", ["bmi"], train, test)
        row(seed, "Oracle", faces.quality(y[test], oracle), faces.correlations(oracle, S[test]))
        model, seconds = fit(X[train], y[train], S[train], inputs=Mesh(data.faces))
        fits = {
            "ProjectionFairRegressor": (model.predict, seconds),
            "Components and boosting": on_components(X[train], y[train], S[train], None),
        }
        for name, (predict, seconds) in fits.items():
            p = predict(X[test])
            scores = faces.quality(y[test], p), faces.correlations(p, S[test])
            row(seed, name, *scores, f"{seconds:.0f} s")
        errors = (
            faces.vertex_error(model.reconstruct, X[test]),
            faces.pca_error(X[train], X[test], 32),
        )
        _, linear = on_components(X[train], y[train], S[train], RidgeCV())
        row(
            seed,
            "Vertex error, and PCA's",
            *errors,
            f"{fits['ProjectionFairRegressor'][1] / linear:.1f} times",
        )


def dent(template: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A shallow hollow of 1 mm, nearly twice as wide as the lump."""
    return -np.exp(-0.5 * (_distances(template, rng) / 7) ** 2)


def rough_patch(template: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise of 0.4 mm over a patch, with no shape of its own."""
    return (
        0.4
        * rng.standard_normal(len(template))
        * np.exp(-0.5 * (_distances(template, rng) / 12) ** 2)
    )


def _distances(template: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.linalg.norm(template - template[rng.integers(len(template))], axis=1)


def marks() -> None:
    row("Mark", "Seed", "R²", "Oracle's", "r with BMI", "Saliency within 10 mm", "A fit")
    for mark, seed in product((tasks.lump, tasks.ripple, dent, rough_patch), range(3)):
        peaks: list[np.ndarray] = []

        def tracked(template: np.ndarray, rng: Any, mark: Any = mark, peaks: Any = peaks) -> Any:
            heights = mark(template, rng)
            peaks.append(template[np.abs(heights).argmax()])
            return heights

        data, train, test = tasks.marked_cohort(tracked, seed=seed), slice(2000), slice(2000, None)
        X, y, S = data.vertices, data.traits["severity"], data.traits[["bmi"]]
        oracle = tasks.best_fair_prediction(data, "severity", ["bmi"], train, test)
        model, seconds = fit(X[train], y[train], S[train], inputs=Mesh(data.faces))
        _, linear = on_components(X[train], y[train], S[train], RidgeCV())
        template = np.load(SHARED / "data" / "mesh" / "ict_face_model.npz")["vertices"]
        looked_at = template[np.linalg.norm(model.saliency(X[test]), axis=2).argmax(1)]
        found = np.mean(np.linalg.norm(looked_at - peaks[test], axis=1) <= 10)
        p = model.predict(X[test])
        row(
            mark.__name__,
            seed,
            *(faces.quality(y[test], own) for own in (p, oracle)),
            faces.correlations(p, S[test]),
            "" if mark is tasks.ripple else found,  # which is everywhere
            f"{seconds:.0f} s, {seconds / linear:.1f} times 128 components and the solve",
        )


def hinge() -> None:
    data = make_faces(1300, hinge=25, random_state=0)
    train, test = np.split(data.vertices, [1000])
    model = Autoencoder(inputs=Mesh(data.faces), latent_dim=8, random_state=0).fit(train)
    row("hinged jaw", faces.vertex_error(model.reconstruct, test), faces.pca_error(train, test, 8))
    y, S = data.traits["bmi"][:1000], data.traits[["height"]][:1000]
    model, _ = fit(train, y, S, inputs=Mesh(data.faces), latent_dim=8)
    row("beside a prediction", faces.vertex_error(model.reconstruct, test))


def ridge_within(X: np.ndarray, y: Any, S: pd.DataFrame, X_test: np.ndarray) -> np.ndarray:
    """Ridge regression on all principal components, held to a zero correlation."""
    pca = PCA().fit(X.reshape(len(X), -1))
    scores, new = (pca.transform(a.reshape(len(a), -1)) for a in (X, X_test))
    allowed = null_space(S.to_numpy(float).T @ scores)
    ridge = RidgeCV(scores.var(0).sum() * np.logspace(-4, 4, 17)).fit(scores @ allowed, y)
    return ridge.predict(new @ allowed)


def real() -> None:
    folder = SHARED / "data" / "mesh"
    body, brain, thalamus, scans = (
        np.load(folder / f"{name}.npz")
        for name in ("body_landmarks", "brain_landmarks", "sudmex_thalamus", "simpop_faces")
    )
    surface = Mesh(thalamus["faces"], template=thalamus["vertices"])
    studies = {
        "body": (body, "landmarks", Mesh(None, align=True), "waist", ["neck_to_ground"]),
        "brain": (brain, "landmarks", Mesh(None, align=True), "female", ["age"]),
        "thalamus": (thalamus, "thickness", surface, "patient", ["age", "female"]),
        "faces": (scans, "vertices", Mesh(scans["faces"], align=True), "bmi", ["age", "sex"]),
    }
    row("Set", "Rows", "Training", "Held out", "r", "Ridge", "Error", "PCA's", "A fit")
    for name, (data, key, kind, target, names) in studies.items():
        X, y = data[key].astype(np.float32), pd.Series(data[target])
        S, held_out, folds = pd.DataFrame({n: data[n] for n in names}), np.zeros(len(y)), []
        ridge = np.zeros(len(y))
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            model, seconds = fit(X[train], y.iloc[train], S.iloc[train], inputs=kind)
            held_out[test] = faces.output(model, X[test])
            posed = model.inputs_._posed(X)  # errors are measured once the pose is removed
            ridge[test] = ridge_within(posed[train], y.iloc[train], S.iloc[train], posed[test])
            folds.append(
                [
                    faces.quality(y.iloc[train], faces.output(model, X[train])),
                    faces.vertex_error(model.reconstruct, posed[test].reshape(X[test].shape)),
                    faces.pca_error(posed[train], posed[test], 32),
                    seconds,
                ]
            )
        training, error, pca, seconds = np.mean(folds, axis=0)
        held = faces.quality(y, held_out), faces.correlations(held_out, S), faces.quality(y, ridge)
        row(f"{name}: {target}", len(y), training, *held, error, pca, f"{seconds:.0f} s")


def semi_supervised() -> None:
    data = tasks.face_cohort()
    X, y, S = data.vertices, data.traits["exposed"], data.traits[faces.ATTRIBUTES["exposed"]]
    row("Seed", "semi_supervised", "AUC", "r", "Vertex error")
    for seed in range(3):
        labelled = np.sort(np.random.default_rng(seed).permutation(4000)[:1515])
        given = {
            False: (X[labelled], y.iloc[labelled], S.iloc[labelled]),
            True: (X[TRAIN], y.iloc[labelled].reindex(range(4000)), S[TRAIN]),
        }
        for semi, rows in given.items():
            options = {"latent_dim": 64, "semi_supervised": semi, "random_state": seed}
            model, _ = fit(*rows, inputs=Mesh(data.faces), **options)
            p, error = faces.output(model, X[TEST]), faces.vertex_error(model.reconstruct, X[TEST])
            row(seed, semi, faces.quality(y[TEST], p), faces.correlations(p, S[TEST]), error)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(cohort, asymmetry, marks, hinge, real, semi_supervised)
