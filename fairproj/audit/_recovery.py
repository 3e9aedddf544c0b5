"""Whether a non-linear model can recover an attribute from what the audited model gives out."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestRegressor

from fairproj._data.moments import standardise
from fairproj._data.weights import renumber
from fairproj.audit._inference import Inference, Row
from fairproj.audit._quality import area_under_curve, r_squared
from fairproj.audit._sample import Sample
from fairproj.audit._significance import correlation_test

_MAX_FIT_ROWS = 10_000


def recovery_rows(sample: Sample, inference: Inference) -> Iterator[Row]:
    sources = {
        "the prediction": sample.outputs.to_numpy(np.float64),
        "transform": sample.representation,
        "y itself": sample.y,
    }
    for name, kind in sample.attributes.kinds.items():
        truth = sample.attributes.values[:, np.equal(sample.attributes.owners, name)]
        fit, test = _split(sample, np.flatnonzero(sample.known(name)), inference.rng)
        truth = truth[:, (np.ptp(truth[test], axis=0) > 0) & bool(len(fit))]
        is_number, weights = kind == "continuous", sample.weights[test]
        for source, values in sources.items():
            if values is None:
                continue
            row: Row = {
                "section": "recovery",
                "metric": "R²" if is_number else "AUC",
                "output": source,
                "attribute": name,
                "rows": len(test),
                "tests": "independence" if source == "the prediction" else "",
            }
            if truth.size:
                guess = _guess(values, truth, fit, test, sample.weights, inference.rng)
                groups = sample.groups_of(test)
                row |= score_guess(guess, truth[test], weights, groups, inference, is_number)
            yield row


def _split(
    sample: Sample, rows: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Split once. Cross-validation's folds share rows, which would spoil the test."""
    units = renumber(sample.groups_of(rows), len(rows))
    places = rng.permutation(count := units.max() + 1)[units]
    affordable = np.bincount(places).cumsum().searchsorted(_MAX_FIT_ROWS) + 1
    is_fit = places < min(count // 2, affordable)
    return rows[is_fit], rows[~is_fit]


def _guess(
    values: np.ndarray,
    truth: np.ndarray,
    fit: np.ndarray,
    test: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    forest = RandomForestRegressor(
        30,
        min_samples_leaf=max(5, round(len(fit) ** 0.5)),
        max_features="sqrt",
        random_state=int(rng.integers(2**31)),
    )
    # Trees compare in single precision, and take a small enough variance for none.
    values, centre, scale = standardise(values), truth[fit].mean(), truth[fit].std() or 1
    target = (truth[fit] - centre) / scale
    forest.fit(values[fit], target if truth.shape[1] > 1 else target[:, 0], weights[fit])
    return forest.predict(values[test]).reshape(len(test), -1) * scale + centre


def score_guess(
    guess: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    inference: Inference,
    is_number: bool,
) -> Row:
    score = (r_squared if is_number else area_under_curve)(truth, guess, weights)
    [interval] = inference.intervals(score, groups, (-np.inf if is_number else 0, 1))
    if interval["estimate"] <= (0 if is_number else 0.5):  # however well it correlates
        return {**interval, "p_value": 1.0}

    # An AUC is a correlation with ranks.
    guess = standardise(guess if is_number else rankdata(guess, axis=0), weights)
    one_stratum, p_values = np.zeros(len(weights), dtype=int), []
    for own, column in zip(guess.T, standardise(truth, weights).T, strict=True):
        [p], _ = correlation_test(
            own, column[:, None], weights, groups, one_stratum, confidence=inference.confidence
        )
        p_values.append(p / 2 if weights @ (own * column) > 0 else 1 - p / 2)
    # Bonferroni's correction, for the level that is guessed best.
    return {**interval, "p_value": np.minimum(np.min(p_values) * len(p_values), 1)}
