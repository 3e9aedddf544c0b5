"""Means, spreads and correlations of weighted rows. No weights means equal ones."""

from __future__ import annotations

import numpy as np
from scipy.special import stdtr

from fairproj._data.weights import renumber

# An optimism of under this many standard errors adds 3% to an estimate's root mean squared error.
HARMLESS = 0.25

_LEVEL = 0.025  # one side of the usual test at 5%


def mean(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return each column's mean. The weights may have any scale, as a subset of them has."""
    return values.mean(0) if weights is None else weights @ values / weights.sum()


def standardise(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Centre and scale each column. One that is constant up to rounding becomes zero."""
    return (values - mean(values, weights)) * inverse_spread(values, weights)


def inverse_spread(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    spread = np.sqrt(mean((values - mean(values, weights)) ** 2, weights))
    varies = spread > 1e-10 * np.abs(values).max(0, initial=0)
    return np.divide(1, spread, out=np.zeros_like(spread), where=varies)


def correlations(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return r for each column of `a` with each column of `b`; zero where one is constant."""
    return (standardise(a, weights).T * weights) @ standardise(b, weights) / weights.sum()


def principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the axes that carry any variance, as columns, and their sums of squares."""
    if centred.shape[1] <= len(centred):
        squares, axes = np.linalg.eigh(centred.T @ centred)
    else:
        _, singular, rows = np.linalg.svd(centred, full_matrices=False)
        squares, axes = singular**2, rows.T
    kept = squares > 1e-11 * squares.max(initial=0)
    return axes[:, kept], squares[kept]


def effective_size(weights: np.ndarray, groups: np.ndarray | None = None) -> float:
    """Return how many equal, independent rows would give a mean that is as precise (Kish).

    The rows of one group count as one heavy row, which errs on the safe side.
    """
    totals = weights if groups is None else np.bincount(groups, weights)
    return float(totals.sum() ** 2 / (totals @ totals)) if totals.any() else 0.0


def is_lower(
    errors: np.ndarray, others: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> bool:
    """Whether a paired t-test finds the errors below the others, on the rows that have both."""
    rows = np.flatnonzero(np.isfinite(errors - others))
    codes = renumber(None if groups is None else groups[rows], len(rows))
    gains = np.bincount(codes, ((others - errors) * weights)[rows])
    if len(gains) < 2 or not gains.std():
        return False
    t = gains.mean() / gains.std(ddof=1) * np.sqrt(len(gains))
    return bool(stdtr(len(gains) - 1, -t) < _LEVEL)


def quantiles(values: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return values that have these shares of the rows at or below them.

    For whole-number weights that is numpy's "lower" quantile of the repeated rows.
    """
    order = values.argsort()
    below = weights[order].cumsum()
    places = below.searchsorted((below[-1] - weights.min()) * shares + 1e-9 * weights.min())
    return values[order[places.clip(max=len(order) - 1)]]


def tidy(value: float) -> float:
    """Undo the rounding that makes 0.6 / 0.75 less than 0.8, and so misses a bound that is met."""
    short = round(float(value), 6)
    return short if abs(short - value) < 1e-12 else float(value)


def shares_above(scores: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """Return each column's total over the rows at or above each distinct score, as a row."""
    order = (-scores).argsort()
    # Scores that differ by rounding alone are one score.
    ends = np.append(np.diff(scores[order]) < -1e-14 * np.abs(scores).max(), True)
    return contrasts[order].cumsum(0)[ends].T
