"""Each of the inputs' values, regressed on y at fixed attributes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.linalg import orth

from fairproj._data.blocks import blocks
from fairproj._data.labels import Labels
from fairproj._data.moments import mean
from fairproj._data.table import Reader
from fairproj._data.weights import renumber, totals

Sums = tuple[np.ndarray, np.ndarray, np.ndarray]

_SUMS_AT_ONCE = 2**25


class SlopeTest(NamedTuple):
    slopes: np.ndarray
    errors: np.ndarray
    largest: np.ndarray  # the largest |t| of each shuffle, in order

    def critical(self, confidence: float) -> float:
        """Return the |t| that chance passes at any value only with 1 − `confidence`."""
        return self.largest[-int((1 - confidence) * (1 + len(self.largest)) + 1e-9)] * (1 + 1e-9)

    def p_values(self, t: np.ndarray) -> np.ndarray:
        beyond = len(self.largest) - (self.largest * (1 + 1e-9)).searchsorted(np.abs(t))
        return (1 + beyond) / (1 + len(self.largest))


class TargetMap(TypedDict):
    """The mean row and y, and the row's change per unit of each column of y."""

    x: np.ndarray
    y: np.ndarray
    slopes: np.ndarray


@dataclass
class Regression:
    """Weighted least squares, on the labelled rows that have every attribute that is `held`."""

    read: Reader
    n_values: int
    labels: Labels
    held: np.ndarray

    def __post_init__(self) -> None:
        labels = self.labels
        rows = np.flatnonzero(labels.labelled & ~np.isnan(labels.s[:, self.held]).any(1))
        codes = renumber(None if labels.groups is None else labels.groups[rows], len(rows))
        order = codes.argsort(kind="stable")
        self.rows, self.codes = rows[order], codes[order]
        self.weights = labels.weights[self.rows]
        self.root = np.sqrt(self.weights)[:, None]
        fixed = np.column_stack([np.ones(len(rows)), labels.s[self.rows][:, self.held]])
        self.basis = orth(fixed * self.root) if len(rows) else fixed
        self.y = self._left(labels.y[self.rows])
        squares = (self.y**2).sum(0)
        # A y that the attributes determine has no effect of its own.
        self.squares = np.where(squares > 1e-12 * self.weights.sum(), squares, np.inf)

    def slopes_of(self, values: np.ndarray) -> np.ndarray:
        """Return each column's slope, for each column of y. `values` has all the rows."""
        return self.y.T @ (values[self.rows] * self.root) / self.squares[:, None]

    def map(self) -> TargetMap | None:
        """None if no row has all the attributes."""
        if not len(self.rows):
            return None
        by_row = np.hstack([self.weights[:, None] / self.weights.sum(), self.y * self.root])
        sums = np.asarray(sum(by_row[rows].T @ x for rows, x in self._blocks()))
        y = mean(self.labels.y[self.rows], self.weights)
        return TargetMap(x=sums[0], y=y, slopes=sums[1:] / self.squares[:, None])

    def test(self, column: int, *, n_resamples: int, rng: np.random.Generator) -> SlopeTest:
        """Test every value's slope for one column of y, by shuffling what is left of that y.

        The groups' means of it trade places, and what varies within a group changes sign. The
        largest t of each shuffle allows for all the values at once (Westfall and Young, 1993).
        """
        if not len(self.rows):
            raise ValueError(
                "No row has y and every limited attribute, so the effect cannot be tested. Pass "
                "rows in which y and all the attributes that the limits cover are known."
            )
        y, root, n_groups = self.y[:, [column]], self.root, self.codes[-1] + 1
        y_sums = totals(y * root, self.codes)
        between = y_sums / totals(root**2, self.codes)
        within = y - root * between[self.codes]
        sums = partial(self._group_sums, within)

        def variance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return (between.var() * a**2 + b**2).sum(0)

        shuffled = scores = np.zeros(self.n_values)
        for own, a, b in sums():
            shuffled, scores = shuffled + variance(a, b), scores + (between[own] * a + b).sum(0)
        # A value that s explains whole leaves only rounding, which must not pass for a score.
        varies = shuffled > 1e-10 * (y**2).sum()
        slopes = scores * varies / self.squares[column]

        # Pooled errors find an effect in a few cases, and robust ones allow for unequal spreads.
        pooled = robust = np.zeros_like(slopes)
        within_sums = totals(within * y, self.codes)
        unseen = (1 - totals(y**2, self.codes) / self.squares[column]).clip(1e-3)  # by leverage
        for own, a, b in sums():
            a, b = a - y_sums[own] * slopes, b - within_sums[own] * slopes
            pooled = pooled + variance(a, b)
            robust = robust + ((between[own] * a + b) ** 2 / unseen[own]).sum(0)
        # A few cases hardly show their spread at one value, but they do over all the values.
        if (counted := varies & (pooled > 0)).any():
            pooled = pooled * max(np.mean(robust[counted] / pooled[counted]), 1)
        freedom = max(n_groups - self.basis.shape[1] - 1, 1)
        errors = np.sqrt(np.maximum(pooled, robust) * n_groups / freedom) / self.squares[column]

        scale, largest = np.where(varies, shuffled, np.inf) ** -0.5, []
        at_once = max(_SUMS_AT_ONCE // max(len(slopes), n_groups), 1)
        for start in range(0, n_resamples, at_once):
            means = np.tile(between.T - between.mean(), (min(at_once, n_resamples - start), 1))
            means, flips = rng.permuted(means, axis=1), rng.choice([-1.0, 1.0], means.shape)
            drawn = sum(means[:, own] @ a + flips[:, own] @ b for own, a, b in sums())
            largest.extend(np.abs(drawn * scale).max(1))
        z = np.sort(largest)
        t = z * np.sqrt(max(n_groups - 2, 1) / (n_groups - z**2).clip(1e-12))
        return SlopeTest(slopes, errors, t)

    def _group_sums(self, within: np.ndarray) -> Iterator[Sums]:
        """Yield some groups, the sums of their values' residuals, and those times `within`."""
        unfinished = np.zeros((2, self.n_values))  # of a group that goes on in the next block
        for rows, x in self._blocks():
            codes, left = self.codes[rows], x * self.root[rows] - self.basis[rows] @ self._explained
            sums = np.stack(
                [totals(left * by[rows], codes - codes[0]) for by in (self.root, within)]
            )
            sums[:, 0] += unfinished
            goes_on = (self.codes[rows.stop : rows.stop + 1] == codes[-1]).any()
            unfinished, finished = sums[:, -1] * goes_on, sums[:, : sums.shape[1] - goes_on]
            yield np.arange(codes[0], codes[-1] + 1 - goes_on), finished[0], finished[1]

    @cached_property
    def _explained(self) -> np.ndarray:
        return np.asarray(sum(self.basis[b].T @ (x * self.root[b]) for b, x in self._blocks()))

    def _left(self, values: np.ndarray) -> np.ndarray:
        rooted = values * self.root
        return rooted - self.basis @ (self.basis.T @ rooted)

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        return ((b, self.read(self.rows[b])) for b in blocks(len(self.rows), self.n_values))
