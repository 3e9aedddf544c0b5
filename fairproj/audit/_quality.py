"""How well the model predicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from fairproj.audit._resampling import Resampler, Row
from fairproj.audit._sample import Sample

Statistic = Callable[[np.ndarray], float]


def quality_rows(sample: Sample, resampler: Resampler) -> Iterator[Row]:
    y, predicted = sample.y, sample.predicted
    if y is None:
        return
    if sample.classes:
        metrics = {"accuracy": _mean((y * predicted).sum(1))}
        if len(sample.classes) == 2:
            metrics["AUC"] = area_under_curve(y[:, 1:], sample.outputs.to_numpy())
    else:
        errors = np.abs(y - predicted)[:, 0]
        metrics = {"R²": r_squared(y, predicted), "mean absolute error": _mean(errors)}
    for name, statistic in metrics.items():
        [interval] = resampler.bootstrap(statistic, sample.weights, sample.groups)
        yield {"section": "quality", "metric": name, "rows": len(y), **interval}


# scikit-learn's metrics would check and sort their arguments again at each of a thousand draws.
def r_squared(truth: np.ndarray, guess: np.ndarray) -> Statistic:
    errors, centred = (truth - guess)[:, 0] ** 2, truth[:, 0] - truth.mean()
    return lambda w: 1 - w @ errors / (w @ centred**2 - (w @ centred) ** 2 / w.sum())


def area_under_curve(positive: np.ndarray, scores: np.ndarray) -> Statistic:
    """Return the mean AUC of the score columns, each for its own column of indicators."""
    ranks = [np.unique(score, return_inverse=True)[1] for score in scores.T]

    def area(rank: np.ndarray, hits: np.ndarray, misses: np.ndarray) -> float:
        hits, misses = np.bincount(rank, hits), np.bincount(rank, misses)
        return hits @ (misses.cumsum() - misses / 2) / (hits.sum() * misses.sum())

    columns = list(zip(ranks, positive.T, strict=True))
    return lambda w: float(np.mean([area(rank, w * p, w * (1 - p)) for rank, p in columns]))


def _mean(values: np.ndarray) -> Statistic:
    return lambda w: w @ values / w.sum()
