"""Standardised rows at given values of the prediction, or of y, along paths in the code."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np
from scipy.special import expit, logit

from fairproj._arguments import check_choice
from fairproj._data.containers import unmasked
from fairproj._data.frames import preview
from fairproj._data.moments import inverse_spread, standardise
from fairproj._data.targets import Target
from fairproj._effects.regression import Regression, TargetMap
from fairproj._learners import HeldOut
from fairproj._limits.rule import Rule, read_out, to_scores
from fairproj._training.network import Network
from fairproj.exceptions import FairnessWarning

Per = Literal["prediction", "target"]
Direction = Literal["pattern", "projection"]


class Effects(TypedDict):
    """All that is kept for traversals. A model saved in format 1 has only its paths."""

    paths: Paths
    score_range: NotRequired[np.ndarray]
    score_slopes: NotRequired[np.ndarray]  # of each score on each column of y, at fixed attributes
    map: NotRequired[TargetMap | None]


def find_effects(
    network: Network,
    held_out: HeldOut,
    rule: Rule,
    held: np.ndarray,
    *,
    within_target: bool,
    with_map: bool = True,
) -> Effects:
    """Return what traversals along a rule need, with the attribute columns `held` fixed."""
    sample, labels, rows = held_out.sample, held_out.labels, held_out.labels.labelled
    scores = to_scores(read_out(rule, held_out.predicted()))
    # Under separation the prediction may follow an attribute through y. Its frames must not.
    fixed = labels.filled_s[rows][:, held & within_target]
    weights = labels.weights[rows] / labels.weights[rows].mean()
    paths = find_paths(network.encode(sample)[rows], scores[rows], fixed, weights)
    start, to_path = paths["code"], partial(network.run, network.model.to_path)
    centre = to_path(start[None])
    paths["pattern"] = to_path(start + paths["pattern"]) - centre
    paths["projection"] = to_path(start + paths["projection"]) - centre
    paths["code"], regression = centre[0], Regression(sample.read, sample.width, labels, held)
    return Effects(
        paths=paths,
        score_range=np.stack([scores[rows].min(0), scores[rows].max(0)]),
        score_slopes=regression.slopes_of(scores),
        map=regression.map() if with_map else None,
    )


def find_frames(
    network: Network,
    effects: Effects,
    target: Target,
    targets: Any,
    *,
    per: Per,
    direction: Direction,
    label: Any,
) -> np.ndarray:
    """Return a standardised row for each of the `targets`."""
    check_choice("per", per, Per)
    check_choice("direction", direction, Direction)
    values, column = read_targets(targets, target, label, per)
    is_binary = target.classes is not None and len(target.classes) == 2
    score = 0 if is_binary else column
    if per == "prediction":
        scores = values if target.classes is None else logit(values)
        scores = -scores if is_binary and column == 0 else scores
        code = walk(effects["paths"], scores, score, direction)
        if "score_range" in effects:
            _warn_if_beyond(
                scores, effects["score_range"][:, score], target, is_binary and not column
            )
        return network.decode(code)
    if (found := effects.get("map")) is None:
        raise ValueError(
            'per="target" needs rows that have y and every attribute. This model was fitted on '
            "none, or was saved by an earlier version that does not store this effect. Call "
            "reproject on such rows, or fit again."
        )
    change = values - found["y"][column]
    if direction == "pattern":
        return found["x"] + np.outer(change, found["slopes"][column])
    scores = effects["paths"]["scores"][score] + change * effects["score_slopes"][column, score]
    return network.decode(walk(effects["paths"], scores, score, direction))


def read_targets(targets: Any, target: Target, label: Any, per: Per) -> tuple[np.ndarray, int]:
    """Return the targets in the encoded y's units, and the column of y that they are about."""
    values = np.atleast_1d(np.asarray(unmasked(targets), dtype=np.float64))
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise ValueError(f"targets must be a list of finite numbers; got {targets!r}.")
    if target.classes is None:
        return (values - target.mean) / (target.scale or 1), read_label(target, label)
    if per == "target" and ((values < 0) | (values > 1)).any():
        raise ValueError(
            'With per="target", a classifier\'s targets run from 0, for rows outside the class, to '
            f"1, for rows in it; got {preview(values)}."
        )
    if per == "prediction" and ((values <= 0) | (values >= 1)).any():
        raise ValueError(
            "A classifier's targets are probabilities strictly between 0 and 1, such as 0.1 and "
            f'0.9; got {preview(values)}. To compare the classes themselves, pass per="target".'
        )
    return values, read_label(target, label)


def read_label(target: Target, label: Any) -> int:
    """Return the column of the encoded y that a label chooses."""
    if target.classes is not None:
        return len(target.classes) - 1 if label is None else target.column_of(label, "label")
    if label is not None:
        raise ValueError("label chooses a classifier's class. Leave it out for a regressor.")
    return 0


def _warn_if_beyond(scores: np.ndarray, ends: np.ndarray, target: Target, flipped: bool) -> None:
    if ends[0] - 1e-9 <= scores.min() and scores.max() <= ends[1] + 1e-9:
        return
    is_number = target.classes is None
    low, high = ends * target.scale + target.mean if is_number else expit(ends)
    low, high = (1 - high, 1 - low) if flipped else (low, high)
    warnings.warn(
        f"The model's predictions run from {low:.4g} to {high:.4g}, and it was asked for values "
        "beyond them. That magnifies the effect, and noise too. For the change that goes with y "
        'itself, pass per="target".',
        FairnessWarning,
        stacklevel=4,
    )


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
