"""Straight paths through the latent space, along which the prediction changes."""

from __future__ import annotations

from typing import Literal, TypedDict

import numpy as np

from fairproj._data.moments import inverse_spread, standardise

Direction = Literal["pattern", "projection"]


class Paths(TypedDict):
    """The mean code and scores, and for each direction the code's step per unit of each score."""

    code: np.ndarray
    scores: np.ndarray
    pattern: np.ndarray
    projection: np.ndarray


def find_paths(
    code: np.ndarray, scores: np.ndarray, held_fixed: np.ndarray, weights: np.ndarray
) -> Paths:
    """Regress the code on each score for its pattern, and each score on the code for its P."""
    mean_code, mean_scores = (np.average(a, axis=0, weights=weights) for a in (code, scores))
    root = np.sqrt(weights)[:, None]
    centred_code, held = (code - mean_code) * root, standardise(held_fixed, weights) * root
    centred = (scores - mean_scores) * root * (inverse_spread(scores) > 0)
    free = centred - held @ np.linalg.lstsq(held, centred, rcond=1e-8)[0]
    products = centred_code.T @ centred_code, centred_code.T @ centred
    filters = np.linalg.lstsq(*products, rcond=1e-12)[0]
    return Paths(
        code=mean_code,
        scores=mean_scores,
        pattern=_per_square(centred_code.T @ free, free).T,
        projection=_per_square(filters, filters).T,
    )


def walk(paths: Paths, scores: np.ndarray, column: int, direction: Direction) -> np.ndarray:
    """Return the codes at which one score takes the given values."""
    step = paths[direction][column]
    if not step.any():
        raise ValueError(
            "This model predicts a constant, so there is no direction to traverse. "
            "Loosen the limits, or check that X tells anything of y."
        )
    return paths["code"] + np.outer(scores - paths["scores"][column], step)


def _per_square(values: np.ndarray, by: np.ndarray) -> np.ndarray:
    squares = (by**2).sum(0)
    return np.divide(values, squares, out=np.zeros_like(values), where=squares > 0)
