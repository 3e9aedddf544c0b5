"""How well the model predicts."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import kl_div

from fairproj._data.intervals import ratio_influence
from fairproj._data.moments import mean
from fairproj.audit._inference import Figures, Inference, Row
from fairproj.audit._sample import Sample

_SHARE, _SIZE, _SKILL = (0, 1), (0, np.inf), (-np.inf, 1)  # the values that each can take


def quality_rows(sample: Sample, inference: Inference) -> Iterator[Row]:
    for name, figures, span in quality_figures(sample):
        [interval] = inference.intervals(figures, sample.groups, span)
        yield {"section": "quality", "metric": name, "rows": len(sample.weights), **interval}


def quality_figures(sample: Sample) -> Iterator[tuple[str, Figures, tuple[float, float]]]:
    y, predicted, weights = sample.y, sample.predicted, sample.weights
    if y is None:
        return
    if sample.classes:
        if sample.decided_by:
            yield "accuracy", average((y * predicted).sum(1, keepdims=True), weights), _SHARE
        if len(sample.classes) == 2:
            yield "AUC", area_under_curve(y[:, 1:], sample.outputs.to_numpy(), weights), _SHARE
        return
    yield "R²", r_squared(y, predicted, weights), _SKILL
    yield "mean absolute error", average(np.abs(y - predicted), weights), _SIZE
    if sample.is_amount and (predicted > 0).all():
        own, blind = (2 * kl_div(y, guess) for guess in (predicted, mean(y, weights)))
        yield "mean Poisson deviance", average(own, weights), _SIZE
        yield "deviance explained (D²)", _skill(own, blind, weights), _SKILL


def average(values: np.ndarray, weights: np.ndarray) -> Figures:
    return ratio_influence(values, np.ones_like(values), weights)


def r_squared(truth: np.ndarray, guess: np.ndarray, weights: np.ndarray) -> Figures:
    return _skill((truth - guess) ** 2, (truth - mean(truth, weights)) ** 2, weights)


def area_under_curve(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Figures:
    """Return the mean AUC of the score columns, each for its own column of indicators.

    A row's influence is from the share of the other class that it is ranked rightly against
    (DeLong et al., 1988).
    """
    areas, influence = [], np.zeros(len(weights))
    for score, own in zip(scores.T, positive.T, strict=True):
        rank = np.unique(score, return_inverse=True)[1]
        hits, misses = (weights * side / (weights @ side) for side in (own, 1 - own))
        ties = np.bincount(rank, hits), np.bincount(rank, misses)
        hits_below, misses_below = ((tied.cumsum() - tied / 2)[rank] for tied in ties)
        areas.append(area := hits @ misses_below)
        influence += hits * (misses_below - area) + misses * (1 - hits_below - area)
    return np.mean(areas, keepdims=True), influence[:, None] / len(areas)


def _skill(errors: np.ndarray, blind: np.ndarray, weights: np.ndarray) -> Figures:
    ratio, influence = ratio_influence(errors, blind, weights)
    return 1 - ratio, -influence
