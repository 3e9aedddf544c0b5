"""P-values that stay right far into the tail, where no number of random draws would reach."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import xlogy

from fairproj._data.weights import renumber, totals

_NEARLY_NORMAL = 0.1  # a skewness
_LEAST_EXPECTED = 5  # rows in each cell, for Pearson's statistic to follow the χ² distribution


class Outcome(NamedTuple):
    p_value: np.ndarray
    chance: np.ndarray  # the size that a fair model stays under, at the given confidence


class Shuffled:
    """How the correlations of an output with some columns vary if the columns are shuffled.

    The shuffles' cumulants are known in closed form, so none is drawn. Rows trade places within
    their stratum, and a group's rows move together, to a group of like size. For plain rows the
    tests are those of `scipy.stats.pearsonr` and `f_oneway`.

    Both sides are standardised, with `n_removed` other columns regressed out of them.
    """

    def __init__(
        self,
        output: np.ndarray,
        columns: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None,
        strata: np.ndarray,
        n_removed: int = 0,
    ) -> None:
        weights, units = weights / weights.sum(), renumber(groups, len(output))
        # A weight may depend on the attributes, so it moves with them.
        weighted = columns * weights[:, None]
        self.r, self.among = output @ weighted, columns.T @ weighted
        a, b = totals(weights * output, units) / totals(weights, units), totals(weighted, units)
        # What varies within a group has no counterpart in another, and changes sign at random.
        within = totals(weighted * output[:, None], units) - a[:, None] * b

        stratum = totals(np.eye(strata.max() + 1)[strata], units).argmax(1)
        alike = renumber(64 * stratum + np.log2(np.bincount(units)).astype(int), len(a))
        counts = np.bincount(alike)
        a2, a3, a4 = ((np.bincount(alike, a**k) / counts)[alike] for k in (2, 3, 4))
        b2 = (totals(b**2, alike) / counts[:, None])[alike]
        self.covariance = (b.T * a2) @ b + within.T @ within
        self.spread = np.sqrt(self.covariance.diagonal())
        scale = np.divide(1, self.spread, out=np.zeros(len(self.r)), where=self.spread > 1e-12)
        self.z, self.skewness = self.r * scale, a3 @ b**3 * scale**3
        self.kurtosis = (a4 - 3 * a2**2) @ (b**4 - 3 * b**2 * b2) * scale**4
        self.size, self.freedom = len(a), len(a) - 1 - n_removed

    def each(self, confidence: float) -> Outcome:
        """Test each column's correlation, on both sides."""
        null = self._explained(1)
        p = null.sf(self.z**2 / self.size)
        # A rare level and a long-tailed output make the tail heavier than Student's. A gamma tail
        # that has the shuffles' skewness, or their kurtosis if that is more, then takes over.
        long_side = np.maximum(self.skewness * np.sign(self.z), 0)
        shape = np.sqrt(long_side**2 + np.maximum(self.kurtosis / 1.5 - self.skewness**2, 0))
        heavy = 2 * stats.pearson3.sf(np.abs(self.z), shape) * (shape > _NEARLY_NORMAL)
        chance = self.spread * np.sqrt(self.size * null.ppf(confidence))
        return Outcome(np.maximum(p, heavy).clip(max=1), chance.clip(max=1))

    def together(self, confidence: float) -> Outcome:
        """Test the multiple correlation with all the columns."""
        axes = whitening(self.covariance)
        if not (rank := axes.shape[1]):
            return Outcome(np.ones(1), np.zeros(1))
        # Each column counts for no more than its own test, which allows for a heavy tail.
        own = self.z**2 / self.size
        p = self.each(confidence).p_value
        allowed = np.where(p > 0, np.minimum(own, self._explained(1).isf(p)), own)
        explained = np.sum((self.r @ axes) ** 2) / self.size * allowed.sum() / (own.sum() or 1)
        null, unit = self._explained(rank), whitening(self.among)
        inflation = self.size * np.trace(unit.T @ self.covariance @ unit) / rank
        chance = np.sqrt(inflation * null.ppf([confidence]))
        return Outcome(null.sf([explained]), chance.clip(max=1))

    def _explained(self, rank: int) -> stats.rv_continuous:
        """Return the distribution of R² by chance, which gives NaN if no freedom is left."""
        return stats.beta(rank / 2, (self.freedom - rank) / 2)


def correlation_test(
    output: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    strata: np.ndarray,
    *,
    confidence: float,
    n_removed: int = 0,
    together: bool = False,
) -> Outcome:
    """Test standardised columns one by one, or together."""
    # Where an attribute varies within groups, they may tell too little of their own noise. So
    # grouping never makes the evidence stronger than that of independent rows.
    outcomes = []
    for units in [None] if groups is None else [None, groups]:
        null = Shuffled(output, columns, weights, units, strata, n_removed)
        outcomes.append(null.together(confidence) if together else null.each(confidence))
    return Outcome(*np.max(outcomes, axis=0))


def whitening(covariance: np.ndarray) -> np.ndarray:
    """Return the axes along which anything varies, as columns scaled to a unit variance."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > max(1e-10 * variances.max(), 1e-24)
    return axes[:, kept] / np.sqrt(variances[kept])


class RateTable(NamedTuple):
    """The groups' rates and sizes, and rates drawn as if the groups were alike."""

    rates: np.ndarray
    sizes: np.ndarray
    null: np.ndarray

    @property
    def pooled(self) -> float:
        return float(np.average(self.rates, weights=self.sizes))

    def pearson(self, rates: np.ndarray) -> np.ndarray:
        pooled = np.average(rates, axis=-1, weights=self.sizes)
        variance = np.maximum(pooled * (1 - pooled), 1e-12)
        return (rates - pooled[..., None]) ** 2 @ self.sizes / variance

    def likelihood_ratio(self) -> float:
        sides = [(self.rates, self.pooled), (1 - self.rates, 1 - self.pooled)]
        return 2 * sum(self.sizes @ xlogy(own, own / pooled) for own, pooled in sides)


def equal_rates_test(tables: list[RateTable]) -> float:
    """Return the p-value of Pearson's χ², summed over independent tables."""
    tables = [table for table in tables if 1e-12 < table.pooled < 1 - 1e-12]
    if not tables:
        return 1.0
    null = stats.chi2(sum(len(table.rates) - 1 for table in tables))
    observed = sum(table.pearson(table.rates) for table in tables)
    if all(t.sizes.min() * min(t.pooled, 1 - t.pooled) >= _LEAST_EXPECTED for t in tables):
        return float(null.sf(observed))
    # In a sparse table, draws give the p-value as far as they reach. Beyond them Pearson's
    # statistic overstates what a small group shows, and the likelihood ratio does not.
    drawn = np.mean(sum(table.pearson(table.null) for table in tables) >= observed - 1e-9)
    tail = null.sf(min(observed, sum(table.likelihood_ratio() for table in tables)))
    return float(max(drawn, tail))
