"""What a bounded code leaks and keeps, beside LEACE and fairlearn, and whether its proof holds."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from concept_erasure import LeaceEraser
from fairlearn.preprocessing import CorrelationRemover
from joblib import Parallel, delayed
from populations import CONFIDENCE, ROWS, WORLDS, World
from reference import peers, tasks
from reporting import row, run, seconds
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline

from fairproj import (
    FairTransformer,
    FDVAEClassifier,
    ProjectionFairClassifier,
    ProjectionFairRegressor,
)
from fairproj._codes import continuous
from fairproj._training.network import NetworkOutputs
from fairproj.inputs import Mesh
from fairproj.limits import Leakage
from fairproj.metrics import demographic_parity_gap

codes = import_module("codes")  # of the reference folder; only this benchmark needs its LightGBM

SEEDS = range(5)
PROVEN = Leakage(0.08, confidence=0.9)
MODELS = {
    "adult": FairTransformer(limits=PROVEN),
    "ansur": FairTransformer(limits=Leakage(0.15)),
    "nhanes": ProjectionFairRegressor(limits=Leakage(0.1)),
}


def split(name: str, seed: int) -> list[list]:
    """Return X, y, sex and age, to train on and to probe."""
    data = tasks.second_target(name)
    order = np.random.default_rng(seed).permutation(n := len(data[0]))
    probed, trained = np.split(order, [9000 if name == "adult" else n // 2])
    return [[part.iloc[rows].reset_index(drop=True) for part in data] for rows in (trained, probed)]


def judge(code: np.ndarray, X: pd.DataFrame, y: pd.Series, sex: pd.Series, age: pd.Series) -> list:
    return [
        codes.leak(code, sex)[1],
        *(codes.quality(code, t) for t in (y, age)),
        codes.kept(code, X),
    ]


def erased(train: np.ndarray, sex: pd.Series, test: np.ndarray, test_sex: pd.Series) -> Iterator:
    """Yield each peer's name and code. fairlearn's needs the new rows' attribute."""
    s, test_s = (np.asarray(own == np.unique(sex)[1], float) for own in (sex, test_sex))
    train, test = train.astype(float), test.astype(float)
    yield "X itself", test
    yield "LEACE", LeaceEraser.fit(*map(torch.tensor, (train, s)))(torch.tensor(test)).numpy()
    remover = CorrelationRemover(sensitive_feature_ids=[0]).fit(np.c_[s, train])
    yield "CorrelationRemover", remover.transform(np.c_[test_s, test])


def summarise(name: str, figures: list) -> None:
    ends = zip(np.mean(figures, 0), np.min(figures, 0), np.max(figures, 0), strict=True)
    row(name, *("{:.3f} ({:.3f} to {:.3f})".format(*own) for own in ends))


def fit(model: object, X: object, y: object, s: object, seed: int) -> object:
    return clone(model).set_params(random_state=seed).fit(X, y, sensitive_features=s)


def tables() -> None:
    row("", "gap", "y", "age", "X kept", "met", "upper", "time against projection")
    for name, model in MODELS.items():
        plain = ProjectionFairClassifier() if name == "adult" else ProjectionFairRegressor()
        figures = []
        for seed in SEEDS:
            (X, y, sex, _), test = split(name, seed)
            if not seed:  # the first fit pays for imports
                fit(plain, X[:300], y[:300], sex[:300], seed)
            own = clone(model).set_params(random_state=seed)
            ratio = seconds(own.fit, X, y, sensitive_features=sex) / seconds(
                fit, plain, X, y, sex, seed
            )
            verdict = own.limits_.loc[0, ["met", "upper"]].astype(float)
            figures.append([*judge(own.transform(test[0]), *test), *verdict, ratio])
        summarise(name, figures)
        A, B = peers._numeric(X, test[0])
        for peer, code in erased(A, sex, B, test[2]):
            row(peer, *judge(code, *test))


def faces() -> None:
    row("", "gap", "BMI", "vertex error", "met", "time against projection")
    figures = []
    for seed in SEEDS[:3]:
        cohort = tasks.face_cohort(seed=seed)
        columns = cohort.vertices, cohort.traits["bmi"], cohort.traits["female"]
        (X, y, sex), (new, new_y, new_sex) = (
            [c[rows] for c in columns] for rows in np.s_[:2500, 2500:]
        )
        model = FairTransformer(inputs=Mesh(cohort.faces), limits=Leakage(0.15), random_state=seed)
        plain = ProjectionFairRegressor(inputs=Mesh(cohort.faces))
        ratio = seconds(model.fit, X, y, sensitive_features=sex) / seconds(
            fit, plain, X, y, sex, seed
        )

        def measure(code: np.ndarray, restored: np.ndarray, new=new, y=new_y, sex=new_sex) -> list:
            error = np.linalg.norm(restored.reshape(new.shape) - new, axis=2).mean()
            return [codes.leak(code, sex)[1], codes.quality(code, y), float(error)]

        code = model.transform(new)
        figures.append(
            [*measure(code, model.inverse_transform(code)), model.limits_["met"][0], ratio]
        )
    summarise("faces", figures)
    pca = PCA(64, random_state=0).fit(flat := X.reshape(len(X), -1))
    for peer, code in erased(
        pca.transform(flat), sex, pca.transform(new.reshape(len(new), -1)), new_sex
    ):
        row(f"{peer}, on 64 components", *measure(code, pca.inverse_transform(code)))


def pipeline() -> None:
    row("Then boosting", "accuracy", "parity gap")
    for limits in (PROVEN, None):
        figures = []
        for seed in SEEDS[:3]:
            (X, y, sex, _), (new, new_y, new_sex, _) = split("adult", seed)
            step = FDVAEClassifier(limits=limits, sensitive_columns=["sex"], random_state=seed)
            model = make_pipeline(step, HistGradientBoostingClassifier(random_state=seed))
            predicted = model.fit(X.assign(sex=sex), y).predict(new)
            gap = demographic_parity_gap(new_y, predicted, sensitive_features=new_sex)
            figures.append([np.mean(predicted == new_y), gap])
        summarise(f"FD-VAE, {limits}", figures)


def ablation() -> None:
    """The same limit and search, so a part's worth shows in what the code that passes has kept."""
    untrained = partial(patch.object, continuous, "_RATE", 1e-12)
    headless = partial(
        patch.object, NetworkOutputs, "predict", lambda _, rows: np.zeros((rows.n_rows, 1))
    )
    unfolded = partial(patch.object, NetworkOutputs, "by_fold", lambda *_: iter(()))
    unheld = partial(
        patch.object, NetworkOutputs, "held_out", lambda own, data: own.predict(data.sample)
    )
    linear = [headless, unfolded, unheld]
    changes = {"everything": [], "encoder not trained": [untrained], "no heads": linear}
    row("", "gap", "y", "age", "X kept", "met")
    for name, model in MODELS.items():
        for change, patches in (changes | {"neither": [untrained, *linear]}).items():
            if untrained in patches and model.limits.confidence:
                continue  # cells have no such encoder
            figures = []
            for seed in SEEDS[:3]:
                (X, y, sex, _), test = split(name, seed)
                with ExitStack() as stack:
                    for own in patches:
                        stack.enter_context(own())
                    fitted = fit(model, X, y, sex, seed)
                    figures.append(
                        [*judge(fitted.transform(test[0]), *test), fitted.limits_["met"][0]]
                    )
            row(f"{name}: {change}", *np.mean(figures, 0))


def _proof(world: World, seed: int) -> list[float]:
    """Return a fit's proven bound, its verdict, and its code's leak in the population."""
    rng = np.random.default_rng(seed)
    people, everyone = world.sample(ROWS, rng), world.population(300_000, rng)
    limit = Leakage(0.4 if world.small else 0.2, confidence=CONFIDENCE)
    with warnings.catch_warnings(action="ignore"):
        model = FairTransformer(limits=limit, random_state=seed).fit(
            people.X, people.y, **people.given
        )
        cells = np.unique(model.transform(everyone.X)[:, 0], return_inverse=True)[1]
    shares = pd.crosstab(everyone.group, cells, normalize="index").to_numpy()
    truth = np.abs(shares[:, None] - shares).sum(2).max() / 2
    upper, met = model.limits_.loc[0, ["upper", "met"]]
    return [truth > upper, met and truth > limit.at_most, met, truth, upper, cells.max() + 1]


def proof() -> None:
    row("", "bound fails", "wrongly met", "met", "truth", "bound", "cells")
    for world in WORLDS:
        fits = Parallel(n_jobs=-1)(delayed(_proof)(world, seed) for seed in range(20))
        row(world, *np.mean(fits, 0))


def photographs() -> None:
    from photographs import features

    (X, y, sex), (new, new_y, new_sex) = features()
    # The test photographs are balanced and the training ones are not, so probe both kinds.
    sets = {
        "like the training rows": (X[6000:], y[6000:], sex[6000:]),
        "balanced": (new, new_y, new_sex),
    }
    X, y, sex = X[:6000], y[:6000], sex[:6000]
    models = [
        fit(FairTransformer(limits=own), X, y, sex, 0)
        for own in (Leakage(0.1), Leakage(0.1, confidence=0.9))
    ]
    row("", "rows", "gap", "y", "X kept")
    for name, (rows, target, s) in sets.items():
        ours = [(f"{m.limits}, met: {m.limits_['met'][0]}", m.transform(rows)) for m in models]
        for method, code in [*ours, *erased(X, sex, rows, s)]:
            quality, kept = (
                codes.quality(code, pd.Series(target)),
                codes.kept(code, pd.DataFrame(rows).assign(same="level")),
            )
            row(method, name, codes.leak(code, pd.Series(s))[1], quality, kept)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(tables, faces, pipeline, ablation, proof, photographs)
