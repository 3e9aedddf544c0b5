"""Which of the inputs' values go with the target, with the error controlled over all of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import orth

_SUMS_AT_ONCE = 2**25

Blocks = Callable[[], Iterator[tuple[slice, np.ndarray]]]


def significant_signs(
    blocks: Blocks,
    y: np.ndarray,
    s: np.ndarray,
    weights: np.ndarray,
    *,
    confidence: float,
    n_resamples: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the sign of each value's association with y at fixed s, or 0 where chance explains it.

    Each row adds the product of its two residuals to a value's score. Flipping whole rows' signs
    gives the largest score that chance would, whatever the values' correlations and variances.
    `blocks` yields all the rows, and is called several times.
    """
    root = np.sqrt(weights)[:, None]
    basis = orth(np.column_stack([np.ones(len(y)), s]) * root)
    y = y[:, None] * root
    y = y - basis @ (basis.T @ y)
    slopes = sum(basis[rows].T @ (x * root[rows]) for rows, x in blocks())

    def terms() -> Iterator[tuple[slice, np.ndarray]]:
        for rows, x in blocks():
            yield rows, (x * root[rows] - basis[rows] @ slopes) * y[rows]

    total, squares = np.asarray(sum(np.stack([a.sum(0), (a**2).sum(0)]) for _, a in terms()))
    # A value that s explains whole leaves only rounding, which must not be scaled up to a score.
    scale = np.where(squares > 1e-10 * (y**2).sum(), squares, np.inf) ** -0.5
    largest = []
    at_once = max(_SUMS_AT_ONCE // len(total), 1)
    for start in range(0, n_resamples, at_once):
        flips = rng.choice([-1.0, 1.0], (min(at_once, n_resamples - start), len(y)))
        largest.extend(np.abs(sum(flips[:, rows] @ a for rows, a in terms()) * scale).max(1))
    n_as_large = n_resamples - np.searchsorted(np.sort(largest), np.abs(total * scale))
    return np.sign(total) * (1 + n_as_large <= (1 - confidence) * (1 + n_resamples) + 1e-9)
