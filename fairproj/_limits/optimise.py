"""Smooth minimisation under inequality constraints."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize


class Evaluation(NamedTuple):
    """A loss, and the room left under each constraint, with their derivatives."""

    loss: float
    gradient: np.ndarray
    room: np.ndarray
    room_slopes: np.ndarray


def minimise(
    evaluate: Callable[[np.ndarray], Evaluation],
    start: np.ndarray,
    *,
    reach: float,
    tolerance: float,
    penalty: float,
    steps: int = 60,
) -> np.ndarray:
    """Search within `reach` of `start`. Unbounded, SLSQP flees where constraints look flat."""
    merits: dict[bytes, float] = {}

    @lru_cache(maxsize=1)
    def cached(key: bytes) -> Evaluation:
        found = evaluate(np.frombuffer(key))
        merits[key] = found.loss - penalty * np.minimum(found.room, 0).sum()
        return found

    with warnings.catch_warnings():
        # Older SciPy warns when rounding takes a step past a bound.
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        result = minimize(
            lambda x: cached(x.tobytes())[:2],
            start,
            jac=True,
            method="SLSQP",
            bounds=Bounds(start - reach, start + reach),
            constraints={
                "type": "ineq",
                "fun": lambda x: cached(x.tobytes()).room,
                "jac": lambda x: cached(x.tobytes()).room_slopes,
            },
            options={"ftol": tolerance, "maxiter": steps},
        )
    # Where it fails, it may stop at a point that is worse in every way than where it began.
    # Then take the point with the least loss plus `penalty` times the violation.
    return result.x if result.success else np.frombuffer(min(merits, key=merits.__getitem__))
