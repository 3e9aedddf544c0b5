"""The rule that gives a model's own output, from which a solve then moves as little as it can."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logit

from fairproj._data.labels import Labels
from fairproj._data.moments import mean
from fairproj._data.targets import Target
from fairproj._limits.ridge import apply
from fairproj._limits.rule import Rule


class Start(NamedTuple):
    """Says that the features begin with a model's own output.

    That is its prediction, or else its probabilities and then its margins. Of two classes, it is
    only the second's.
    """

    cutoff: float = 0.5  # the second of two classes is predicted above this probability, or margin
    by_margins: bool = False  # whether it has no probabilities of its own


def own_rule(start: Start, features: np.ndarray, labels: Labels) -> Rule:
    """Return the rule that changes nothing."""
    n_classes, picks = labels.y.shape[1], np.eye(features.shape[1] + 1)
    if labels.target.classes is None:
        return _of_number(features[:, 0], picks, labels)
    if start.by_margins:
        margins = picks[:, n_classes : 2 * n_classes]
        if n_classes == 2:
            margins = (picks[:, [1]] - start.cutoff * picks[:, [-1]]) * [0, 1]
        return Rule(link="softmax", target=margins * _sharpness(apply(margins, features), labels))
    chances = picks[:, :n_classes]
    if n_classes == 2:
        chances = np.column_stack([picks[:, -1] - picks[:, 0], picks[:, 0]])
    logs = _logs_after(features.shape[1], n_classes)
    rule = Rule(link="softmax", target=logs - logs[:, :1] * (n_classes == 2), logs=chances)
    if start.cutoff != 0.5:
        rule["offsets"] = np.array([0, -logit(np.clip(start.cutoff, 1e-9, 1 - 1e-9))])
    return rule


def floored(rule: Rule, target: Target, values: np.ndarray | None) -> Rule:
    """Keep a regressor's rule from going below zero, if none of these values does."""
    if values is None or np.nanmin(values) < 0:
        return rule
    return rule | {"scale": (-target.mean / (target.scale or 1), 0.0)}


def _of_number(own: np.ndarray, picks: np.ndarray, labels: Labels) -> Rule:
    centre, spread = labels.target.mean, labels.target.scale or 1
    if own.min() <= 0:
        standardised = (picks[:, [0]] - centre * picks[:, [-1]]) / spread
        return floored(Rule(link="identity", target=standardised), labels.target, own)
    level = float(mean(own, labels.weights))
    return Rule(
        link="identity",
        target=_logs_after(len(picks) - 1, 1) * level / spread,
        logs=picks[:, [0]] / level,
        scale=(-centre / spread, level / spread),
    )


def _logs_after(n_features: int, n_logs: int) -> np.ndarray:
    return np.eye(n_features + n_logs + 1, n_logs, -n_features)


def _sharpness(margins: np.ndarray, labels: Labels) -> float:
    """Return the factor that makes the best logits of margins. It changes no decision."""
    unit = float(np.abs(margins).mean()) or 1.0

    def loss(factor: float) -> float:
        return -labels.weights @ (labels.y * log_softmax(margins * factor / unit, axis=1)).sum(1)

    return minimize_scalar(loss, bounds=(0.01, 10)).x / unit
