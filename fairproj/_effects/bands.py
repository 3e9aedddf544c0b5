"""How much of an effect is sampling noise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils import Bunch

from fairproj._data.labels import Labels
from fairproj._data.weights import renumber
from fairproj._effects.regression import SlopeTest


def bootstrap_reach(
    effect_under: Callable[[np.ndarray], Any],
    effect: Any,
    labels: Labels,
    *,
    confidence: float,
    n_resamples: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return half the width of a normal interval at each value, from effects under new weights."""
    centre, codes = flatten(effect), renumber(labels.groups, len(labels.y))
    total = squares = np.zeros_like(centre)
    for _ in range(n_resamples):
        # Exponential weights are the Bayesian bootstrap, which never loses a small class or level.
        weights = labels.weights * rng.exponential(size=codes.max() + 1)[codes]
        change = flatten(effect_under(weights)) - centre
        total, squares = total + change, squares + change**2
    variance = (squares - total**2 / n_resamples).clip(0) / (n_resamples - 1)
    return ndtri((1 + confidence) / 2) * np.sqrt(variance)


def make_band(
    effect: Any, reach: np.ndarray, t: np.ndarray, test: SlopeTest, confidence: float
) -> Bunch:
    """Return a band that excludes zero exactly where its mask is true.

    `t` is of X's own association with y. A model's effect is never zero, even of noise, so where
    chance explains that association the band is stretched to zero.
    """
    centre = flatten(effect)
    mask = (
        (np.sign(t) * centre > 0)
        & (np.abs(t) > test.critical(confidence))
        & (np.abs(centre) > reach)
    )
    parts = {
        "lower": np.where(mask, centre - reach, np.minimum(centre - reach, 0)),
        "upper": np.where(mask, centre + reach, np.maximum(centre + reach, 0)),
        "mask": mask,
        "t": t,
        "p": test.p_values(t),
    }
    return Bunch(effect=effect, **{name: _shaped_as(effect, part) for name, part in parts.items()})


def flatten(effect: Any) -> np.ndarray:
    if isinstance(effect, pd.Series):
        return np.concatenate([np.ravel(part) for part in effect], dtype=np.float64)
    return np.ravel(effect).astype(np.float64)


def _shaped_as(effect: Any, values: np.ndarray) -> Any:
    if not isinstance(effect, pd.Series):
        return values.reshape(effect.shape)
    if effect.dtype != object:
        return pd.Series(values, effect.index)
    pieces = np.split(values, np.cumsum([np.size(part) for part in effect])[:-1])
    parts = [piece.reshape(np.shape(part))[()] for piece, part in zip(pieces, effect, strict=True)]
    return pd.Series(dict(zip(effect.index, parts, strict=True)), dtype=object)
