"""How far a figure of some rows may be from its population's. Every interval comes from here.

To first order, a figure's error is the sum of each row's *influence*. The influences are added up
within each group, and their squares then estimate the variance: the sandwich, or cluster-robust,
estimator (Liang and Zeger, 1986). It assumes nothing of the weights or of the spreads.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, ndtr, stdtrit

from fairproj._data.weights import renumber, totals

USUAL_TAIL = 0.975


class Noise(NamedTuple):
    """Some figures' standard errors, and the degrees of freedom that each was estimated with."""

    errors: np.ndarray
    freedom: np.ndarray

    @classmethod
    def of(cls, influence: np.ndarray, groups: np.ndarray | None) -> Noise:
        """`influence` has a column for each figure."""
        squares = by_group(influence, groups) ** 2
        freedom, variance = max(len(squares) - 1, 1), squares.sum(0)
        # Satterthwaite: a variance that a few rows make up is itself uncertain.
        spread = (squares / np.where(variance > 0, variance, 1)).var(0) * len(squares)
        errors = np.sqrt(variance * len(squares) / freedom)
        return cls(errors, 2 / np.maximum(spread, 2 / freedom))

    def reach(self, risk: float) -> np.ndarray:
        """Return how far the truth lies on one side of each figure, but for this `risk`."""
        return -stdtrit(self.freedom, risk) * self.errors


def by_group(influence: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    return influence if groups is None else totals(influence, renumber(groups, len(groups)))


def ratio_influence(
    above: np.ndarray, below: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's total over another's, and the influences. Over ones, it is a mean."""
    total = weights @ below
    ratio = weights @ above / total
    return ratio, (above - ratio * below) * weights[:, None] / total


def correlation_influence(
    output: np.ndarray, columns: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return r for a standardised output with each standardised column, and the influences."""
    output, weights = output[:, None], weights / weights.sum()
    r = weights @ (output * columns)
    return r, (output * columns - r * (output**2 + columns**2) / 2) * weights[:, None]


class Shares(NamedTuple):
    """The share of each level that is chosen: a row for each level, and a column for each rule.

    A share's noise is skewed near 0 and 1. So it gets Jeffreys's interval, at the number of plain
    rows that would have the same variance (Korn and Graubard, 1998). Two shares' intervals are
    combined as in Newcombe's method (Zou and Donner, 2008).
    """

    values: np.ndarray
    sizes: np.ndarray
    correlations: np.ndarray | float = 0.0  # of each of `pairs`
    blur: np.ndarray | float = 0.0  # a further standard error, where the levels are not known

    @property
    def pairs(self) -> tuple[np.ndarray, ...]:
        return pairs_of(len(self.values))

    def reaches(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        """Return how far the truth may lie below and above each share, at `z` standard errors."""
        hits, misses = self.values * self.sizes + 0.5, (1 - self.values) * self.sizes + 0.5
        down = self.values - betaincinv(hits, misses, ndtr(-z))
        up = 1 - self.values - betaincinv(misses, hits, ndtr(-z))
        return np.hypot(down.clip(0), z * self.blur), np.hypot(up.clip(0), z * self.blur)

    def pair_reach(self, z: float, slope: float = 1.0) -> np.ndarray:
        """Return how far ``slope * one - other`` may truly be above its value, for each pair."""
        (one, other), (down, up) = self.pairs, self.reaches(z)
        a, b = slope * up[one], down[other]
        return np.sqrt((a**2 + b**2 - 2 * self.correlations * a * b).clip(1e-24))

    def gaps(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper ends of ``one - other``, for each pair."""
        one, other = self.pairs
        gaps = self.values[one] - self.values[other]
        uppers = gaps + self.pair_reach(z)
        return -uppers[np.lexsort((one, other))], uppers

    def ratios(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper ends of ``other / one``, for each pair.

        The lower is the q at which ``q * one - other`` may just reach zero (Fieller).
        """
        (one, other), (down, up) = self.pairs, self.reaches(z)
        high, low, rise, fall = self.values[one], self.values[other], up[one], down[other]
        a, b, c = high**2 - rise**2, high * low - self.correlations * rise * fall, low**2 - fall**2
        far = b + np.sqrt((b**2 - a * c).clip(0))
        lowers = np.divide(c, far, out=np.zeros_like(c), where=far > 0)
        reverse = lowers[np.lexsort((one, other))]
        return lowers, np.divide(1, reverse, out=np.full_like(c, np.inf), where=reverse > 0)


def pairs_of(count: int) -> tuple[np.ndarray, ...]:
    """Return the first and the second of each ordered pair."""
    return np.nonzero(~np.eye(count, dtype=bool))


class Levels:
    """Weighted rows, each at one level of an attribute. Every level must have some."""

    def __init__(self, codes: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> None:
        self.codes, self.counts, self.weights = codes, np.bincount(codes), weights / weights.sum()
        self.parts = weights / np.bincount(codes, weights)[codes]
        # A cell holds the rows that one group has at one level.
        keys = renumber(groups, len(codes)) * len(self.counts) + codes
        keys, cells = np.unique(keys, return_inverse=True)
        self.cell_groups, self.cell_levels = np.divmod(keys, len(self.counts))
        self.to_cells = csr_array((self.parts, (cells, np.arange(len(cells)))))
        self.masses = np.bincount(cells, self.parts)
        self.to_levels = csr_array((np.ones(len(keys)), (self.cell_levels, np.arange(len(keys)))))

    @cached_property
    def sizes(self) -> np.ndarray:
        """Kish's sizes, which count a group as one heavy row."""
        return 1 / (self.to_levels @ self.masses**2)

    def shares(self, chosen: np.ndarray) -> Shares:
        """Return the shares for each column. A fraction is a chance of being chosen."""
        sums = self.to_cells @ (chosen := chosen.astype(np.float64))
        values = (self.to_levels @ sums).clip(0, 1)
        # A made-up cell on each side keeps a share of 0 or 1 from looking certain (Agresti and
        # Caffo, 2000). Each weighs as the rows on its side do, since weights may follow the choice.
        cell = 1 / np.bincount(self.cell_levels)[:, None]
        hit, miss = (cell * self._heaviness(side.clip(0, 1)) for side in (chosen, 1 - chosen))
        p = (values + hit) / (1 + hit + miss)
        influence = sums - self.masses[:, None] * p[self.cell_levels]
        squares = self.to_levels @ influence**2
        unsure = self.to_levels @ (
            self.to_cells @ (self.parts[:, None] * (chosen * (1 - chosen)).clip(0))
        )
        variances = squares + unsure + (hit * (1 - p)) ** 2 + (miss * p) ** 2
        sizes = p * (1 - p) * (1 + hit + miss) ** 2 / variances - 2
        # Few groups say little of their own spread, but none can vary more than one heavy row does.
        sizes = np.maximum(sizes * self._discount, np.minimum(sizes, self.sizes[:, None]))
        correlations = self._correlations(influence / np.sqrt(variances)[self.cell_levels])
        return Shares(values, sizes.clip(1, self.counts[:, None]), correlations)

    def _heaviness(self, side: np.ndarray) -> np.ndarray:
        """Return the mean weight of the rows on one side, over that of all the rows."""
        return (len(side) * self.weights @ side + 1) / (side.sum(0) + 1)

    @cached_property
    def _discount(self) -> np.ndarray:
        rows, groups = (stdtrit((n - 1).clip(1), USUAL_TAIL) for n in (self.counts, self.sizes))
        return (rows / groups)[:, None] ** 2

    def _correlations(self, scaled: np.ndarray) -> np.ndarray | float:
        if np.diff(self.cell_groups).all():
            return 0.0
        tables = (csr_array((own, (self.cell_groups, self.cell_levels))) for own in scaled.T)
        return np.column_stack([(t.T @ t).toarray()[pairs_of(t.shape[1])] for t in tables])
