"""Known populations to sample from, and the verdicts on those samples, set against the truth."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression

from fairproj import FairClassifier
from fairproj._base.reprojection import reprojections
from fairproj._limits.rule import read_out
from fairproj.audit._cutoff import Cutoff
from fairproj.audit._sample import read_sample
from fairproj.audit._verdicts import MET, NOT_MET, verdict_rows
from fairproj.exceptions import FairnessWarning
from fairproj.limits import (
    Correlation,
    DistributionGap,
    ImpactRatio,
    OddsGap,
    OpportunityGap,
    ParityGap,
)

KINDS = ("continuous", "categorical", "block")
DESIGNS = ("plain", "weights", "clusters")
_VISITS, _WEIGHT = 4, 5


class People(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    group: np.ndarray
    weights: np.ndarray | None = None
    person: np.ndarray | None = None

    @property
    def given(self) -> dict:
        attribute = np.array(list("abc"))[self.group]
        return {
            "sensitive_features": attribute,
            "sample_weight": self.weights,
            "groups": self.person,
        }


class World(NamedTuple):
    """y goes with the group, and two of X's four columns are proxies of it."""

    kind: str  # of X: "categorical" has 36 patterns, and in "block" a quarter of the rows are equal
    design: str  # "weights" keeps one in five of those with y; "clusters" has four visits a person
    small: bool  # whether there is a third group, of 5% and with three times the spread

    def population(self, n: int, rng: np.random.Generator, visits: int = 1) -> People:
        person = np.arange(n) // visits
        shares = [0.55, 0.4, 0.05] if self.small else [0.6, 0.4]
        group = rng.choice(len(shares), n, p=shares)[person]
        noise = 0.8 * rng.standard_normal((n, 5))[person] + 0.6 * rng.standard_normal((n, 5))
        X = noise[:, :4] + np.array([[0, 0, 0, 0], [-0.5, 1.5, 0, 0], [-0.5, 0, 2, 0]])[group]
        X[:, 3] *= 1 + 2 * (group == 2)
        if self.kind == "categorical":
            cuts = [-0.7, 0.3], [0, 1.2], [1], [0]
            X = np.column_stack([*map(np.digitize, X.T, cuts)]) * 1.3 - 1
        if self.kind == "block":
            X[rng.random(n)[person] < np.array([0.15, 0.4, 0.25])[group]] = 0
        y = X @ [1, -0.3, -0.1, 0.7] + noise[:, 4] > 0
        return People(X, y * 1, group, person=person if visits > 1 else None)

    def sample(self, n: int, rng: np.random.Generator) -> People:
        if self.design != "weights":
            return self.population(n, rng, _VISITS if self.design == "clusters" else 1)
        X, y, group, *_ = self.population(_WEIGHT * n, rng)
        weights = np.where(y, _WEIGHT, 1.0)
        rows = np.flatnonzero(rng.random(len(y)) * weights < 1)[:n]
        return People(X[rows], y[rows], group[rows], weights[rows])


ROWS, POPULATION, CONFIDENCE = 4000, 100_000, 0.9
WORLDS = [World(*each) for each in product(KINDS, DESIGNS, [False, True])]
# A bound suits its rate: at 5% every rule is within a parity gap of 0.1, and at 95% a ratio of 0.8.
CASES: list[tuple[Any, float | None]] = [
    *((ImpactRatio(bound), rate) for bound, rate in [(0.6, 0.05), (0.8, 0.5), (0.94, 0.95)]),
    *((ParityGap(bound), rate) for bound, rate in [(0.04, 0.05), (0.1, 0.5), (0.05, 0.95)]),
    *((OpportunityGap(bound), rate) for bound, rate in [(0.08, 0.05), (0.1, 0.5), (0.02, 0.95)]),
    *((OddsGap(bound), rate) for bound, rate in [(0.08, 0.05), (0.12, 0.5), (0.1, 0.95)]),
    (Correlation(0.08, confidence=CONFIDENCE), None),
    (DistributionGap(0.2, confidence=CONFIDENCE), None),
]
LINEAR = FairClassifier(LogisticRegression(), attribute_estimator=LogisticRegression())


def measure(limit: object, output: np.ndarray, people: People) -> float:
    """Return a limit's measure of the decisions or the scores, written apart from the product's."""
    members = [people.group == level for level in range(people.group.max() + 1)]
    if isinstance(limit, Correlation):
        return max(abs(np.corrcoef(output, own)[0, 1]) for own in members)
    if isinstance(limit, DistributionGap):
        pairs = [(a, b) for k, a in enumerate(members) for b in members[:k]]
        return max(ks_2samp(output[a], output[b], method="asymp").statistic for a, b in pairs)
    strata = {OpportunityGap: [people.y == 1], OddsGap: [people.y == 1, people.y == 0]}
    rates = [
        [output[own & among].mean() for own in members] for among in strata.get(type(limit), [True])
    ]
    if isinstance(limit, ImpactRatio):
        return min(rates[0]) / max(rates[0]) if max(rates[0]) else 0.0
    return np.ptp(rates, axis=1).max()


def fitted(world: World, seed: int, model: Any = LINEAR, cases: Any = CASES) -> Iterator[dict]:
    """Fit once, solve for each case, and judge each rule on its population."""
    rng = np.random.default_rng([WORLDS.index(world), seed])
    # A new sample stands for the population each time, or its own error would bias every fit.
    people, everyone = world.sample(ROWS, rng), world.population(POPULATION, rng)
    free = replace(model, limits=[], random_state=seed).fit(people.X, people.y, **people.given)
    cases = [(_doubled(limit) if world.small and rate else limit, rate) for limit, rate in cases]
    settings = [{"limits": limit, "selection_rate": rate} for limit, rate in cases]
    rules = reprojections(free, settings, people.X, people.y, *people.given.values())
    features = {}  # only the last step differs between the cases, so the models run once
    for (limit, rate), rule in zip(cases, rules, strict=True):
        if not hasattr(rule, "estimator_"):
            key = rule._uses_one_fold
            if key not in features:
                features[key] = rule._read(everyone.X).by_parts(rule._features)
            outputs = read_out(rule._rule, features[key])
            rule._outputs = lambda _, outputs=outputs: outputs
        output = rule.predict(everyone.X) if rate else rule.predict_proba(everyone.X)[:, 1]
        met, holds = rule.limits_["met"].all(), limit._is_within(measure(limit, output, everyone))
        yield _cell(world, limit, rate) | {"wrong met": met and not holds, "met": met}


def audited(world: World, seed: int, cases: Any = CASES) -> Iterator[dict]:
    """Audit a plain model with each bound at the truth, where any verdict is only just wrong."""
    people = world.sample(ROWS, np.random.default_rng([WORLDS.index(world), seed]))
    sample = read_sample(_incumbent(world)[0], people.X, people.y, *people.given.values(), None)
    for limit, rate in cases:
        threshold, truth = _truth(world, limit, rate)
        at_truth = type(limit)(truth, confidence=CONFIDENCE)
        [found] = verdict_rows(sample.at(Cutoff(threshold, None)), [at_truth], CONFIDENCE)
        wrong = {"wrong met": found["verdict"] == MET, "wrong not met": found["verdict"] == NOT_MET}
        yield _cell(world, limit, rate) | wrong


def _doubled(limit: Any) -> Any:
    """Give a limit twice the room. A small group could not show the first, so no fit would err."""
    return type(limit)(2 * limit._bound - limit._is_floor)


@lru_cache(1)
def _incumbent(world: World) -> tuple[LogisticRegression, People, np.ndarray]:
    # The truth's own error shifts a whole cell: a million rows can turn 0.10 into 0.125.
    everyone = world.population(50 * POPULATION, np.random.default_rng([WORLDS.index(world), 0, 1]))
    model = LogisticRegression().fit(everyone.X[:ROWS], everyone.y[:ROWS])
    return model, everyone, model.predict_proba(everyone.X)[:, 1]


@cache
def _truth(world: World, limit: Any, rate: float | None) -> tuple[float | None, float]:
    _, everyone, scores = _incumbent(world)
    threshold = np.quantile(scores, 1 - rate) - 1e-12 if rate else None
    return threshold, measure(limit, scores >= threshold if rate else scores, everyone)


def _cell(world: World, limit: Any, rate: float | None) -> dict:
    return world._asdict() | {"limit": type(limit).__name__, "rate": rate or "none"}


def tally(trial: Callable[[World, int], Iterator[dict]], world: World, runs: int) -> pd.DataFrame:
    """Return each cell's share of the runs with each outcome."""
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):
        found = pd.DataFrame([each for seed in range(runs) for each in trial(world, seed)])
    return found.groupby([*World._fields, "limit", "rate"], sort=False).mean()
