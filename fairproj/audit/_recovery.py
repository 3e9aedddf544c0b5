"""Whether a non-linear model can recover an attribute from what the audited model gives out."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from fairproj._data.moments import standardise
from fairproj.audit._quality import area_under_curve, r_squared
from fairproj.audit._resampling import Resampler, Row, p_value
from fairproj.audit._sample import Sample

_MAX_FIT_ROWS = 10_000


def recovery_rows(sample: Sample, resampler: Resampler) -> Iterator[Row]:
    sources = {
        "the prediction": sample.outputs.to_numpy(np.float64),
        "transform": sample.representation,
        "y itself": sample.y,
    }
    for name, kind in sample.encoded.kinds.items():
        truth = sample.encoded.values[:, np.equal(sample.encoded.owners, name)]
        # One split, not cross-validation: its folds share rows, which would spoil the test.
        order = resampler.rng.permutation(len(truth))
        fit, test = np.split(order, [min(len(order) // 2, _MAX_FIT_ROWS)])
        truth = truth[:, np.ptp(truth[test], axis=0) > 0]
        for source, values in sources.items():
            if values is not None:
                is_number = kind == "continuous"
                yield {
                    "section": "recovery",
                    "metric": "R²" if is_number else "AUC",
                    "output": source,
                    "attribute": name,
                    "rows": len(test),
                    "tests": "independence" if source == "the prediction" else "",
                    **_probe(values, truth, fit, test, sample.weights, resampler, is_number),
                }


def _probe(
    values: np.ndarray,
    truth: np.ndarray,
    fit: np.ndarray,
    test: np.ndarray,
    weights: np.ndarray,
    resampler: Resampler,
    is_number: bool,
) -> Row:
    if not truth.size:
        return {}
    values, truth = standardise(values), standardise(truth) if is_number else truth
    forest = RandomForestRegressor(
        30,
        min_samples_leaf=max(5, round(len(fit) ** 0.5)),
        max_features="sqrt",
        random_state=int(resampler.rng.integers(2**31)),
    )
    forest.fit(values[fit], truth[fit] if truth.shape[1] > 1 else truth[fit, 0], weights[fit])
    guess = forest.predict(values[test]).reshape(len(test), -1)
    truth, weights = truth[test], weights[test]
    score = (r_squared if is_number else area_under_curve)(truth, guess)
    [interval] = resampler.bootstrap(score, weights)
    if interval["estimate"] <= (0 if is_number else 0.5):  # however well it correlates
        return {**interval, "p_value": 1.0}

    guess, weighted = standardise(guess, weights), standardise(truth, weights) * weights[:, None]
    null = [np.vdot(guess, weighted[order]) for order in resampler.shuffles(np.zeros(len(test)))]
    return {**interval, "p_value": p_value(float(np.vdot(guess, weighted)), np.array(null))}
