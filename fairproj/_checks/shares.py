"""The check of a limit that compares the shares of groups."""

from __future__ import annotations

from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from fairproj._checks import Check, Reading, rows_it_takes
from fairproj._data.moments import effective_size, shares_above

_CHANCE_DRAWS = 400
_MOST_CUTOFFS = 2**20  # times pairs of groups; only an interval's ends are thinned to this
_LEEWAY = 1.0  # standard errors; many groups that are all held to parity leave no good rule
_KOLMOGOROV = 0.87  # the mean of the largest gap of two like samples, in √(1/n + 1/m)


class ShareCheck(Check):
    """The statistics are the groups' shares: of those selected, or above each cut-off."""

    span = (0, 1)

    @property
    def form(self) -> Literal["decisions", "cutoffs"]:
        return "decisions" if self.on_decisions else "cutoffs"

    @property
    def is_promise(self) -> bool:
        return True

    @property
    def is_comparable(self) -> bool:
        return len(self.names) > 1

    @staticmethod
    def present(columns: np.ndarray) -> np.ndarray:
        return np.asarray(columns.any(0))

    @property
    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        return self.columns, self.weights @ self.columns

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

    def unseen(self, output: np.ndarray, seen: np.ndarray) -> np.ndarray:
        # The largest gap over all cut-offs holds noise. Only enough rows leave room for it.
        shares = self.shares(output)
        largest = np.array([(shares[i] - shares[j]).max() for i, j in np.transpose(self.pairs)])
        return (largest - seen.max(1)).clip(0) * (self.noise < self.limit._bound)

    def read(self, output: np.ndarray) -> Reading:
        shares = self.shares(output)
        value = self.limit._measure(shares)
        shares = shares[:, :: shares.shape[1] * len(self.pairs[0]) // _MOST_CUTOFFS + 1]
        variances = self._variances(shares)
        showing, refuting = (
            self.limit._interval(shares, variances, z)
            for z in (self._errors(shares)[2], self._z(self.refuting_risk))
        )
        is_floor = self.limit._is_floor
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

    def _coarseness(self, output: np.ndarray, value: float) -> str:
        _, rows, needed = self.scarcest(output)
        return f"chance alone gives a wider gap{rows_it_takes(needed, rows)}" * bool(needed > rows)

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
