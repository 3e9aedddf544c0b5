"""Age from cortical thickness: `python benchmarks/sites.py [PART ...]`."""

from __future__ import annotations

import contextlib
import io
import warnings
from typing import Any

import numpy as np
import pandas as pd
from reference import gaps, peers, tasks
from reporting import row, run
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, StratifiedKFold

from fairproj import FairRegressor, ProjectionFairRegressor
from fairproj.limits import Correlation

X, PEOPLE = tasks.cortex()
AGE, SITE, S = PEOPLE["age"], PEOPLE["site"], PEOPLE[["site", "male"]]
FOLDS = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, SITE))
GIVEN_AGE = Correlation(0.01, within_target=True)


def ours(cls: type, **parameters: Any) -> Any:
    def predict(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        model = cls(random_state=0, **parameters)
        return model.fit(X.iloc[a], AGE.iloc[a], sensitive_features=S.iloc[a]).predict(X.iloc[b])

    return predict


def ridge_on(values: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    values = (values - values[a].mean(0)) / values[a].std(0)
    return peers._ridge().fit(values[a], AGE.iloc[a]).predict(values[b])


def confound_regression(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    confounds = pd.get_dummies(S, dtype=float).to_numpy()
    return ridge_on(
        X.to_numpy() - LinearRegression().fit(confounds[a], X.iloc[a]).predict(confounds), a, b
    )


def combat(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each site's shift and scale are estimated on the training rows, and applied to all."""
    from neuroCombat import neuroCombat

    with contextlib.redirect_stdout(io.StringIO()):
        harmonised = neuroCombat(X.iloc[a].T, S.iloc[a], "site")["data"].T
    values = X.to_numpy(copy=True)
    for site in SITE.unique():
        own, rows = (SITE.iloc[a] == site).to_numpy(), (site == SITE).to_numpy()
        before, after = values[a][own], harmonised[own]
        values[rows] = (values[rows] - before.mean(0)) * after.std(0) / before.std(0) + after.mean(
            0
        )
    return ridge_on(values, a, b)


def criteria() -> None:
    row("Model", "R²", "Site R", "Site R given age")
    for name, predict in {
        "ProjectionFairRegressor, independence": ours(ProjectionFairRegressor),
        "ProjectionFairRegressor, separation": ours(ProjectionFairRegressor, limits=GIVEN_AGE),
        "FairRegressor, independence": ours(FairRegressor),
        "FairRegressor, separation": ours(FairRegressor, limits=GIVEN_AGE),
        "Ridge": lambda a, b: ridge_on(X.to_numpy(), a, b),
        "Confound regression + ridge": confound_regression,
        "ComBat + ridge": combat,
    }.items():
        held_out = np.zeros(len(AGE))
        for a, b in FOLDS:
            held_out[b] = predict(a, b)
        sites = gaps.site_r(held_out, SITE), gaps.site_r(held_out, SITE, AGE)
        row(name, r2_score(AGE, held_out), *sites)


def effects() -> None:
    row("Target", "Per", "Size against least squares", "Correlation")
    shuffled = pd.Series(np.random.default_rng(0).permutation(AGE))
    for name, y in {"Age": AGE, "Age, shuffled": shuffled}.items():
        design = pd.get_dummies(S, dtype=float).assign(y=y)
        expected = 10 * LinearRegression().fit(design, X).coef_[:, -1]
        model = ProjectionFairRegressor(random_state=0).fit(X, y, sensitive_features=S)
        for per in ("target", "prediction"):
            effect = model.effect(15, 25, per=per)
            size = np.linalg.norm(effect) / np.linalg.norm(expected)
            row(name, per, size, np.corrcoef(effect, expected)[0, 1])


def with_second_visits(seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Simulate a second scan of everyone, with noise of a fifth of each region's spread."""
    person = np.tile(np.arange(len(X)), 2)
    noise = np.random.default_rng(seed).normal(0, 0.2 * X.std(), (len(person), X.shape[1]))
    return X.iloc[person] + noise * (np.arange(len(person)) >= len(X))[:, None], person


def visits() -> None:
    twice, person = with_second_visits(0)
    row("Criterion", "One visit", "Two, with groups", "Two, without")
    for criterion in ("independence", "separation"):
        held_out = np.zeros((3, len(AGE)))
        for a, b in FOLDS:
            both = np.isin(person, a)
            for out, x, rows, groups in [
                (held_out[0], X.iloc[a], a, None),
                (held_out[1], twice[both], person[both], person[both]),
                (held_out[2], twice[both], person[both], None),
            ]:
                model = ProjectionFairRegressor(criterion=criterion, random_state=0)
                model.fit(x, AGE.iloc[rows], sensitive_features=S.iloc[rows], groups=groups)
                out[b] = model.predict(X.iloc[b])
        row(criterion, *(r2_score(AGE, out) for out in held_out))


def table(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    frame = pd.read_csv(tasks.DATA / "tabular" / f"{name}.csv.gz")
    return frame.filter(like="_thickness"), frame


def fit(x: Any, y: Any, s: Any, groups: Any = None, **parameters: Any) -> Any:
    model = ProjectionFairRegressor(random_state=0, **parameters)
    return model.fit(x, y, sensitive_features=s, groups=groups)


def small_studies() -> None:
    """R² from each person's first visit, and from both with `groups`."""
    row("Study", "One visit", "Two")
    (x, people), found = table("nimh_two_visits"), []
    age, s, person = people["age"], people[["sex", "patient"]], people["id"]
    for seed in range(4):
        held_out = np.zeros((2, len(x)))
        for a, b in GroupKFold(5, shuffle=True, random_state=seed).split(x, groups=person):
            for out, rows in zip(held_out, (a[people["visit"].iloc[a] == 1], a), strict=True):
                model = fit(x.iloc[rows], age.iloc[rows], s.iloc[rows], person.iloc[rows])
                out[b] = model.predict(x.iloc[b])
        found.append([r2_score(age, out) for out in held_out])
        row(f"NIMH, folds {seed}", *found[-1])
    row("NIMH, mean", *np.mean(found, axis=0))

    found = []
    for rng in map(np.random.default_rng, range(20)):
        a, b = np.split(rng.permutation(len(X)), [70])
        twice = pd.concat([X.iloc[a], X.iloc[a] + rng.normal(0, 0.3 * X.std(), (70, X.shape[1]))])
        models = (
            fit(x, AGE.iloc[rows], PEOPLE["male"].iloc[rows], rows)
            for x, rows in [(X.iloc[a], a), (twice, np.tile(a, 2))]
        )
        found.append([model.score(X.iloc[b], AGE.iloc[b]) for model in models])
    row("70 people of ABIDE, the first four draws", *np.mean(found[:4], axis=0))
    row("Twenty draws", *np.mean(found, axis=0))


def fcon1000() -> None:
    x, people = table("fcon1000")
    age, site, s = people["age"], people["site"], people[["site", "sex"]]
    row("Folds", "R²", "Site R given age")
    for seed in range(4):
        held_out = np.zeros(len(x))
        for a, b in StratifiedKFold(5, shuffle=True, random_state=seed).split(x, site):
            model = fit(x.iloc[a], age.iloc[a], s.iloc[a], limits=GIVEN_AGE)
            held_out[b] = model.predict(x.iloc[b])
        row(seed, r2_score(age, held_out), gaps.site_r(held_out, site, age))


def null_masks() -> None:
    """Age is shuffled between people, so any mark is false. The mask needs no new fit."""
    twice, person = with_second_visits(0)
    model = ProjectionFairRegressor(random_state=0).fit(X, AGE, sensitive_features=S)
    marked = []
    for seed in range(200):
        y = np.random.default_rng(seed).permutation(AGE)[person]
        options = {"sensitive_features": S.iloc[person], "per": "target", "random_state": seed}
        bands = (model.effect_band(twice, y, 15, 25, groups=g, **options) for g in (person, None))
        marked.append([band.mask.any() for band in bands])
    row("Draws with any mark", "With groups", "Without")
    row("", *np.mean(marked, axis=0))


def new_site() -> None:
    """Hold out four sites at a time. Then solve again on half of their people."""
    row("Site R among the other half", "As fitted", "After reproject", "Chance")
    found = []
    for a, b in GroupKFold(5).split(X, groups=SITE):
        model = ProjectionFairRegressor(random_state=0)
        model.fit(X.iloc[a], AGE.iloc[a], sensitive_features=S.iloc[a])
        sample, rest = b[::2], b[1::2]
        moved = model.reproject(
            X.iloc[sample],
            AGE.iloc[sample],
            sensitive_features=S.iloc[sample],
            max_correlation=0.01,
        )
        sites = [gaps.site_r(m.predict(X.iloc[rest]), SITE.iloc[rest]) for m in (model, moved)]
        found.append([*sites, np.sqrt((SITE.iloc[rest].nunique() - 1) / len(rest))])
    row("", *np.mean(found, axis=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(criteria, effects, visits, small_studies, fcon1000, null_masks, new_site)
