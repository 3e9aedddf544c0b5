"""A limit, bound to some rows: what it measures there, and the constraints that it makes.

Whatever a limit bounds is linear in a *response* h, which is a decision, a score, or a score's
being above a cut-off. A check has `contrasts` C, so that Cᵀh are its statistics, and gives A and b
such that the limit holds, with its margin, where A Cᵀh ≤ b.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from fairproj._data.moments import (
    effective_size,
    inverse_spread,
    mean,
    principal_axes,
    shares_above,
    standardise,
)
from fairproj._limits.rule import Prediction
from fairproj.limits import Correlation, Limit, ShareLimit

_CHANCE_DRAWS = 400
_MOST_CUTOFFS = 2**20  # times pairs of groups; only an interval's ends are thinned to this
_PLAIN = 0.1  # a multiple correlation
_MOST_GRAIN = 0.02  # of a correlation, that is put down to decisions moving a row at a time
_LEEWAY = 1.0  # standard errors; many groups that are all held to parity leave no good rule
_KOLMOGOROV = 0.87  # the mean of the largest gap of two like samples, in √(1/n + 1/m)


class Reading(NamedTuple):
    """A limit's measure on some rows, and its range in their population."""

    value: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Check(ABC):
    """One limit on one attribute, among one set of rows, for one column of the output."""

    limit: Limit
    attribute: str
    factors: tuple[str, ...]  # the attributes that it is made of: several for intersections
    names: list[str]  # of the `columns`
    columns: np.ndarray  # groups' indicators, or an attribute's encoded values
    absent: list[str]  # the groups that have none of these rows
    rows: np.ndarray  # true where y is `among` these classes and the attribute is known
    among: np.ndarray  # 0/1 for each column of y
    where: str  # those rows in words; empty for all of them
    output: int
    on_decisions: bool
    beside: np.ndarray | None  # a numeric y that is regressed out first
    all_weights: np.ndarray
    groups: np.ndarray | None
    risk: float  # the chance allowed for each comparison, that the margin is too small
    refuting_risk: float  # and that noise alone puts it beyond the bound

    @cached_property
    def weights(self) -> np.ndarray:
        """They sum to 1 over the `rows`, and are 0 elsewhere."""
        return self.all_weights * self.rows / (self.all_weights @ self.rows)

    @cached_property
    def size(self) -> float:
        return effective_size(self.weights, self.groups)

    @property
    def has_margin(self) -> bool:
        return self.limit.confidence is not None

    def rows_in_words(self, size: float, name: str = "") -> str:
        """Count the rows, or those of one of `names`, with their effective `size` if it is less."""
        count = (self.rows & (self.columns[:, self.names.index(name)] > 0 if name else True)).sum()
        worth = f" (worth {size:,.0f} independent ones)" * bool(round(size) < count)
        return f"the {count:,} rows{self.where}" + f" with {name}" * bool(name) + worth

    def output_of(self, prediction: Prediction) -> np.ndarray:
        return (prediction.decisions if self.on_decisions else prediction.scores)[:, self.output]

    def grain(self, output: np.ndarray) -> float:
        """Return by how much the measure may pass its bound, for moving a row at a time."""
        return 0.0

    def residual(self, values: np.ndarray) -> np.ndarray:
        """Return columns with y regressed out of them, if this limit is at a fixed numeric y."""
        if self.beside is None:
            return values
        y = standardise(self.beside, self.weights)
        left = values - y * mean(y * values, self.weights)
        return left * (inverse_spread(left, self.weights) < 1e6 * inverse_spread(values))

    def transposed_residual(self, columns: np.ndarray) -> np.ndarray:
        """Return what gives, with any values, the products of `columns` with their `residual`."""
        if self.beside is None:
            return columns
        y = standardise(self.beside, self.weights)
        return columns - y * self.weights[:, None] * (y.T @ columns)

    @property
    def n_comparisons(self) -> int:
        """How many ways there are for noise to break the limit."""
        return len(self.names)

    @property
    @abstractmethod
    def contrasts(self) -> np.ndarray: ...

    @abstractmethod
    def constraints(self, response: np.ndarray, cushion: float) -> tuple[csr_array, np.ndarray]:
        """Return A, and b with a column for each of the response's, as they are near it.

        They keep `cushion` standard errors more than they need to, where there is room.
        """

    @abstractmethod
    def read(self, output: np.ndarray) -> Reading: ...

    @abstractmethod
    def overall(self, output: np.ndarray) -> tuple[float, float]:
        """Return the measure of the attribute as a whole, and what a fair model would show."""

    @abstractmethod
    def scarcest(self, output: np.ndarray) -> tuple[str, float, float]:
        """Return the group that has the fewest rows, their number, and how many it would take."""


class CorrelationCheck(Check):
    """The statistics are covariances with the standardised columns."""

    limit: Correlation

    @cached_property
    def standardised(self) -> np.ndarray:
        return standardise(self.residual(self.columns), self.weights)

    @cached_property
    def contrasts(self) -> np.ndarray:
        return self.standardised * self.weights[:, None]

    @cached_property
    def rank(self) -> int:
        return len(principal_axes(self.standardised * np.sqrt(self.weights)[:, None])[1])

    @property
    def margin(self) -> float:
        return -ndtri(self.risk / 2) / np.sqrt(self.size)

    @property
    def aim(self) -> float:
        return max(self.limit.at_most - self.has_margin * self.margin, 0)

    @property
    def has_too_many_levels(self) -> bool:
        """Whether so many levels share so few rows that their noise adds up to a plain effect."""
        is_plain = np.sqrt(self.rank / self.size) > self.limit.at_most + _PLAIN
        return is_plain and self.rank >= max(4, np.sqrt(self.size) / 2)

    def correlations(self, output: np.ndarray) -> np.ndarray:
        return standardise(self.residual(output[:, None]), self.weights)[:, 0] @ self.contrasts

    def constraints(self, response: np.ndarray, cushion: float) -> tuple[csr_array, np.ndarray]:
        left, signs = self.residual(response), np.eye(len(self.names))
        aim = max(self.aim - cushion / np.sqrt(self.size), self.aim / 2)
        spread = np.sqrt(mean((left - mean(left, self.weights)) ** 2, self.weights))
        b = np.tile(aim * spread, (len(signs), 1))
        if self.on_decisions:
            # In a rare class, only deciding all its rows alike would steer finer than one row.
            b = np.maximum(b, self._steps[:, None] - _MOST_GRAIN * spread)
        return csr_array(np.vstack([signs, -signs])), np.vstack([b, b])

    def grain(self, output: np.ndarray) -> float:
        if self.has_margin or not self.on_decisions:
            return 0.0
        return min(self.step(output), _MOST_GRAIN)

    def step(self, decisions: np.ndarray) -> float:
        """Return how far one row's decision can move a correlation."""
        rate = self.weights @ decisions
        return self._steps.max() / np.sqrt(max(rate * (1 - rate), 1e-12))

    @cached_property
    def _steps(self) -> np.ndarray:
        """How far one row's decision can move each covariance."""
        return np.abs(self.contrasts).max(0)

    def read(self, output: np.ndarray) -> Reading:
        r = np.abs(self.correlations(output)).max()
        refuting = -ndtri(self.refuting_risk) / np.sqrt(self.size)
        return Reading(r, max(r - refuting, 0), min(r + self.margin, 1))

    def overall(self, output: np.ndarray) -> tuple[float, float]:
        r = self.correlations(output)
        explained = r @ np.linalg.lstsq(self.standardised.T @ self.contrasts, r, rcond=1e-8)[0]
        return min(np.sqrt(max(explained, 0)), 1), min(np.sqrt(self.rank / self.size), 1)

    def scarcest(self, output: np.ndarray) -> tuple[str, float, float]:
        return "", self.size, self.size * (self.margin / max(self.limit.at_most, 1e-9)) ** 2


class ShareCheck(Check):
    """The statistics are the groups' shares: of those selected, or above each cut-off."""

    limit: ShareLimit

    @cached_property
    def contrasts(self) -> np.ndarray:
        return self.columns * self.weights[:, None] / (self.weights @ self.columns)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([effective_size(column, self.groups) for column in self.contrasts.T])

    @cached_property
    def pairs(self) -> tuple[np.ndarray, ...]:
        return np.nonzero(~np.eye(len(self.names), dtype=bool))

    @property
    def n_comparisons(self) -> int:
        # Of two groups, `_errors` looks after the other direction.
        return len(self.pairs[0]) if len(self.names) > 2 else 1

    @property
    def noise(self) -> np.ndarray:
        """For each pair, the largest gap over all cut-offs that like groups would show."""
        return _KOLMOGOROV * np.sqrt((1 / self.sizes[np.array(self.pairs)]).sum(0))

    def constraints(self, response: np.ndarray, cushion: float) -> tuple[csr_array, np.ndarray]:
        shares, (one, other) = self.contrasts.T @ response, self.pairs
        errors, room, z = self._errors(shares)
        # The margin stops at parity, or short of it where that is finer than the rows can steer.
        least = np.maximum(errors - room, 0) * (self.has_margin or not self.on_decisions)
        if self.has_margin and len(self.names) > 2:
            least += np.clip(z * errors - room, 0, _LEEWAY * errors)
        margin = (self.has_margin * z + cushion) * errors
        slopes, b = self.limit._tightened(margin, least, shares[one].clip(1e-9))
        values = np.column_stack([np.broadcast_to(slopes, b.shape)[:, 0], -np.ones(len(b))])
        places = np.column_stack([one, other]).ravel(), 2 * np.arange(len(b) + 1)
        return csr_array((values.ravel(), *places), shape=(len(b), len(shares))), b

    def shares(self, output: np.ndarray) -> np.ndarray:
        if self.on_decisions:
            return self.contrasts.T @ output[:, None]
        scores = self.residual(output[:, None])[self.rows, 0]
        return shares_above(scores, self.contrasts[self.rows])

    def read(self, output: np.ndarray) -> Reading:
        shares = self.shares(output)
        value = self.limit._measure(shares)
        shares = shares[:, :: shares.shape[1] * len(self.pairs[0]) // _MOST_CUTOFFS + 1]
        variances = self._variances(shares)
        showing, refuting = (
            self.limit._interval(shares, variances, z)
            for z in (self._errors(shares)[2], self._z(self.refuting_risk))
        )
        is_floor = self.limit._shortfall(0) > self.limit._shortfall(1)
        lower, upper = (showing[0], refuting[1]) if is_floor else (refuting[0], showing[1])
        return Reading(value, np.fmin(lower, value), np.fmax(upper, value))

    def overall(self, output: np.ndarray) -> tuple[float, float]:
        rng, value = np.random.default_rng(0), self.read(output).value
        if self.on_decisions:
            sizes, rate = self.sizes.round().astype(int), np.clip(self.weights @ output, 0, 1)
            draws = (rng.binomial(sizes, rate, (_CHANCE_DRAWS, len(sizes))) / sizes)[..., None]
        else:  # a group's shares above the cut-offs err by a Brownian bridge
            steps = rng.standard_normal((_CHANCE_DRAWS // 10, len(self.sizes), 200))
            bridges = (steps - steps.mean(2, keepdims=True)).cumsum(2)
            draws = bridges / np.sqrt(200 * self.sizes[:, None])
        return value, min(np.mean(np.nan_to_num([*map(self.limit._measure, draws)])), 1)

    def scarcest(self, output: np.ndarray) -> tuple[str, float, float]:
        group = self.sizes.argmin()
        if self.has_margin:
            rate = self.weights @ output if self.on_decisions else 0.5
            errors, room, z = self._errors(np.full((len(self.sizes), 1), rate))
            excess = (z * errors / np.maximum(room, 1e-9)).max()
        else:
            excess = self.noise.max() / max(self.limit._bound, 1e-9) * (not self.on_decisions)
        return self.names[group], self.sizes[group], self.sizes[group] * excess**2

    def _variances(self, shares: np.ndarray) -> np.ndarray:
        # One more row on each side keeps a share of 0 or 1 from looking certain (Agresti-Caffo).
        sizes = self.sizes[:, None] + 2
        shrunk = (shares.clip(0, 1) * (sizes - 2) + 1) / sizes
        return shrunk * (1 - shrunk) / sizes

    def _errors(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Return each pair's standard error, its room at parity, and the margin in such errors."""
        (one, other), slope, variances = self.pairs, self.limit._slope, self._variances(shares)
        errors = np.sqrt(slope**2 * variances[one] + variances[other])
        room = self.limit._slack + (1 - slope) * (shares[one] + shares[other]) / 2
        # Between two groups with little room, noise may also break the limit from the other side.
        far_side = ndtr(self._z(self.risk) - 2 * (room / errors).min()) * (len(shares) == 2)
        return errors, room, self._z(max(self.risk - far_side, self.risk / 2))

    def _z(self, risk: float) -> float:
        # Over all cut-offs, a gap's largest error has Smirnov's tail, exp(−z²/2).
        return -ndtri(risk) if self.on_decisions else np.sqrt(-2 * np.log(risk))
