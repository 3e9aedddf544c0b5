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

    with_it, without = errors(np.hstack([learned, linear]), y), errors(linear, y)
    alone = errors(learned, np.hstack([y, s]))
    tolerated = (1 + _TOLERATED_OPTIMISM) * mean(alone[train], seen)
    helps = is_lower(with_it[valid], without[valid], unseen)
    return helps and is_lower(alone[valid], tolerated, unseen)


def tells_more(one: np.ndarray, other: np.ndarray, y: np.ndarray, weights: np.ndarray) -> bool:
    """Whether a regression of y on one set of a few features clearly beats that on the other."""
    y, weights = y - mean(y, weights), weights / weights.mean()
    left = (y - apply(Ridge(x, weights).regress(y), x) for x in (one, other))
    first, second = ((errors**2).sum(1) for errors in left)
    return is_lower(first, second, weights)


def is_lower(errors: np.ndarray, others: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the rows' mean error is below the others' by two standard errors."""
    centre = mean(errors - others, weights)
    variance = mean((errors - others - centre) ** 2, weights)
    return bool(centre + 2 * np.sqrt(variance / effective_size(weights)) < 0)
