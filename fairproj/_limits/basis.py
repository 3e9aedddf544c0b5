"""The functions of the features that one solve may put a price on: its basis.

They are the predicted attributes and, where a solve needs them, η and products of all these.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from fairproj._checks import Check
from fairproj._data.moments import mean
from fairproj._limits.estimates import Estimates, Fit
from fairproj._limits.ridge import whiten
from fairproj._limits.rule import Recipe, Rule, link, merits, multiply


class Basis:
    """Each method adds some columns, and returns their positions in `values`.

    With `crossed`, those values and `eta` are the regressions' cross-fitted ones.
    """

    def __init__(self, estimates: Estimates, *, crossed: bool) -> None:
        self.estimates, self.crossed, self.eta = estimates, crossed, estimates.eta.values(crossed)
        self._fits: list[Fit] = []
        self._ranges = np.empty((2, 0))
        self._products: list[tuple[int, ...]] = []
        self._known: dict[Any, np.ndarray] = {}
        self.values = self.eta[:, :0]

    def target(self) -> np.ndarray:
        """Add η, or its logits."""
        return self._add(self.estimates.eta)

    def guess(self, check: Check) -> np.ndarray:
        """Add the expectation of each of a check's columns, given x and that y is among its."""
        key = type(check), check.attribute, tuple(check.names), check.where, check.beside is None
        if key not in self._known:
            self._known[key] = self._guess(check)
        return self._known[key]

    def unclipped(self, check: Check) -> np.ndarray:
        """Add the same with no bounds, so that sums of them are affine in the features."""
        if np.isinf(check.span).all():
            return self.guess(check)
        return self._add(self.estimates.regress(check.targets[0], check.rows))

    def ramps(self, slopes: np.ndarray, knots: np.ndarray) -> np.ndarray:
        """Add what rises from 0 to 1 between each two knots of a sum of unclipped columns."""
        guesses = [self._products[column][0] for column in np.flatnonzero(slopes)]
        steep = np.outer(slopes[slopes != 0], 1 / np.diff(knots))
        start, count = knots[:-1] / np.diff(knots), len(self._fits)
        affine = self._affines()[:, guesses] @ steep
        affine[-1] -= start

        def values(crossed: bool) -> np.ndarray:
            return self._guesses(crossed, count)[:, guesses] @ steep - start

        return self._add(Fit(affine, values), 0, 1)

    def products(self, factors: np.ndarray) -> np.ndarray:
        """Add the product of the columns in each row of `factors`."""
        return self._append([sum((self._products[i] for i in row), ()) for row in factors])

    def whitened(self) -> np.ndarray:
        """Return the affine map of the basis to uncorrelated columns of unit variance, and a 1."""
        weights = self.estimates.weights
        white = whiten(self.values, weights)
        affine = np.vstack([white, -mean(self.values, weights) @ white])
        return np.column_stack([affine, np.eye(len(affine))[-1]])

    def rule(self, name: Any, prices: np.ndarray) -> Rule:
        """Return the rule that puts these prices, affine in the basis, on η."""
        products = _padded(self._products)
        recipe = Recipe(guesses=self._affines(), ranges=self._ranges, products=products)
        return self.estimates.free | {"link": name, "prices": prices, "recipe": recipe}

    def rule_of(self, name: Any, scores: np.ndarray) -> Rule:
        """Return the rule whose scores are this affine map of the basis, which starts with η."""
        return self.rule(name, np.eye(*scores.shape) - scores)

    def outputs(self, rule: Rule, *, crossed: bool = False) -> np.ndarray:
        """Return what a rule on this basis gives on the held-out rows."""
        if self.crossed or not crossed:
            return link(rule, self.eta, self.values)
        values = multiply(self._guesses(True), _padded(self._products))
        return link(rule, self.estimates.eta.values(True), values)

    def merits(self, rule: Rule) -> np.ndarray:
        """Return the merits that a rule gives in each of the `versions`."""
        return np.stack([merits(rule, link(rule, *version)) for version in self.versions()])

    def versions(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield `eta` and `values` as they are, and then under each of the estimates' nudges."""
        yield self.eta, self.values
        if nudges := self.estimates.nudges:
            affines, plain = (self.estimates.eta.affine, self._affines()), self._raw(self.crossed)
            for change in nudges.changes:
                eta, guesses = (change @ affine[:-1][nudges.columns] for affine in affines)
                guesses = (plain + guesses).clip(*self._ranges)
                yield self.eta + eta, multiply(guesses, _padded(self._products))

    def _guess(self, check: Check) -> np.ndarray:
        if not check.is_intersection:
            return self._add(self.estimates.regress(check.targets[0], check.rows), *check.span)
        # An intersection is guessed as the product of its levels, which are seldom linear in it.
        frame, examples = self.estimates.labels.attributes.frame, check.columns.argmax(0)
        factors = []
        for name in check.factors:
            codes, levels = frame[name].factorize()
            members = (codes[:, None] == np.arange(len(levels))).astype(float)
            guesses = self._add(self.estimates.regress(members, check.rows), 0, 1)
            factors.append(guesses[codes[examples]])
        return self.products(np.column_stack(factors))

    def _affines(self) -> np.ndarray:
        return np.hstack([self.estimates.eta.affine[:, :0], *(fit.affine for fit in self._fits)])

    def _raw(self, crossed: bool, count: int | None = None) -> np.ndarray:
        return np.hstack([self.eta[:, :0], *(fit.values(crossed) for fit in self._fits[:count])])

    def _guesses(self, crossed: bool, count: int | None = None) -> np.ndarray:
        values = self._raw(crossed, count)
        return values.clip(*self._ranges[:, : values.shape[1]])

    def _add(self, fit: Fit, low: float = -np.inf, high: float = np.inf) -> np.ndarray:
        start = self._ranges.shape[1]
        self._fits.append(fit)
        ranges = np.tile([[low], [high]], fit.affine.shape[1])
        if (
            self.estimates.scale.unit
        ):  # a price in an exponent must not go beyond what was solved on
            ranges = ranges.clip(fit.values(False).min(0), fit.values(False).max(0))
        self._ranges = np.hstack([self._ranges, ranges])
        return self._append([(guess,) for guess in range(start, self._ranges.shape[1])])

    def _append(self, products: list[tuple[int, ...]]) -> np.ndarray:
        self._products += products
        added = multiply(self._guesses(self.crossed), _padded(products))
        self.values = np.hstack([self.values, added])
        return np.arange(len(self._products) - len(products), len(self._products))


def _padded(products: list[tuple[int, ...]]) -> np.ndarray:
    width = max(map(len, products), default=1)
    rows = [[*product, *[-1] * (width - len(product))] for product in products]
    return np.array(rows, dtype=int).reshape(len(rows), width)
