"""Each of the inputs' values, regressed on y at fixed attributes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from scipy.linalg import orth

from fairproj._data.blocks import blocks
from fairproj._data.labels import Labels
from fairproj._data.moments import mean
from fairproj._data.table import Reader
from fairproj._data.weights import renumber, totals

_SUMS_AT_ONCE = 2**25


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

    def band(
        self, column: int, *, confidence: float, n_resamples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the slopes for one column of y, and how far chance reaches, over all at once.

        Each group adds the products of its rows' two residuals to a value's score. Flipping whole
        groups' signs gives the largest score that chance would, whatever the values' correlations
        and variances.
        """
        if not len(self.rows):
            raise ValueError("No row has y and every limited attribute. Pass some that do.")
        y = self.y[:, [column]]
        explained = sum(self.basis[rows].T @ (x * self.root[rows]) for rows, x in self._blocks())

        def terms() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            unfinished = np.zeros(self.n_values)  # of a group that goes on in the next block
            for rows, x in self._blocks():
                codes = self.codes[rows]
                products = (x * self.root[rows] - self.basis[rows] @ explained) * y[rows]
                sums = totals(products, codes - codes[0])
                sums[0] += unfinished
                goes_on = (self.codes[rows.stop : rows.stop + 1] == codes[-1]).any()
                unfinished = sums[-1] * goes_on
                yield np.arange(codes[0], codes[-1] + 1 - goes_on), sums[: len(sums) - goes_on]

        total, squares = np.asarray(sum(np.stack([a.sum(0), (a**2).sum(0)]) for _, a in terms()))
        # A value that s explains whole leaves only rounding, which must not pass for a score.
        varies = squares > 1e-10 * (y**2).sum()
        scale, largest = np.where(varies, squares, np.inf) ** -0.5, []
        at_once = max(_SUMS_AT_ONCE // len(total), 1)
        for start in range(0, n_resamples, at_once):
            flips = rng.choice([-1.0, 1.0], (min(at_once, n_resamples - start), self.codes[-1] + 1))
            largest.extend(np.abs(sum(flips[:, own] @ a for own, a in terms()) * scale).max(1))
        critical = np.sort(largest)[-int((1 - confidence) * (1 + n_resamples) + 1e-9)]
        reach = critical * (1 + 1e-9) * np.sqrt(squares)
        return total * varies / self.squares[column], reach / self.squares[column]

    def _left(self, values: np.ndarray) -> np.ndarray:
        rooted = values * self.root
        return rooted - self.basis @ (self.basis.T @ rooted)

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        return ((b, self.read(self.rows[b])) for b in blocks(len(self.rows), self.n_values))
