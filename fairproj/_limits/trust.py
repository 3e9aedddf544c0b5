"""Whether a network's outputs can be solved on, for the rows that it trained on."""

from __future__ import annotations

import numpy as np

from fairproj._data.moments import effective_size, inverse_spread, mean
from fairproj._limits.ridge import Ridge, apply

_TOLERATED_OPTIMISM = 0.15  # in squared error


def can_trust(
    learned: np.ndarray,
    linear: np.ndarray,
    y: np.ndarray,
    s: np.ndarray,
    train: np.ndarray,
    valid: np.ndarray,
    *,
    weights: np.ndarray | None = None,
) -> bool:
    """Whether the held-out rows show that `learned` tells more of y, and is not memorised."""
    weights = np.ones(len(y)) if weights is None else weights
    seen, unseen = weights[train], weights[valid]
    learned = learned * inverse_spread(learned[train], seen)

    def errors(features: np.ndarray, truth: np.ndarray) -> np.ndarray:
        truth = (truth - mean(truth[train], seen)) * inverse_spread(truth[train], seen)
        predicted = apply(Ridge(features[train], seen).regress(truth[train]), features)
        return ((truth - predicted) ** 2).sum(1)

    def at_worst(values: np.ndarray) -> float:
        centre = mean(values[valid], unseen)
        variance = mean((values[valid] - centre) ** 2, unseen)
        return float(centre + 2 * np.sqrt(variance / effective_size(unseen)))

    helps = at_worst(errors(np.hstack([learned, linear]), y) - errors(linear, y)) < 0
    alone = errors(learned, np.hstack([y, s]))
    return helps and at_worst(alone) < (1 + _TOLERATED_OPTIMISM) * float(mean(alone[train], seen))
