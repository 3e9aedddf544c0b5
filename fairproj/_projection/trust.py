"""Whether a network's outputs can be solved on, for the rows that it trained on."""

from __future__ import annotations

import numpy as np

from fairproj._projection.ridge import Ridge, apply, inverse_spread

_TOLERATED_OPTIMISM = 0.15  # in squared error


def can_trust(
    learned: np.ndarray,
    linear: np.ndarray,
    y: np.ndarray,
    s: np.ndarray,
    train: np.ndarray,
    valid: np.ndarray,
) -> bool:
    """Whether the held-out rows show that `learned` tells more of y, and is not memorised."""
    learned = learned * inverse_spread(learned[train])

    def errors(features: np.ndarray, truth: np.ndarray) -> np.ndarray:
        truth = (truth - truth[train].mean(0)) * inverse_spread(truth[train])
        predicted = apply(Ridge(features[train]).regress(truth[train]), features)
        return ((truth - predicted) ** 2).sum(1)

    def at_worst(values: np.ndarray) -> float:
        return values[valid].mean() + 2 * values[valid].std() / np.sqrt(len(valid))

    helps = at_worst(errors(np.hstack([learned, linear]), y) - errors(linear, y)) < 0
    alone = errors(learned, np.hstack([y, s]))
    return helps and at_worst(alone) < (1 + _TOLERATED_OPTIMISM) * alone[train].mean()
