"""The check of a limit that compares the shares of groups."""

from __future__ import annotations

from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from fairproj._checks import Check, Reading, rows_it_takes
from fairproj._data.intervals import Levels, Shares, pairs_of
from fairproj._data.moments import quantiles, shares_above

CUTOFFS = np.linspace(0.025, 0.975, 20)  # the quantiles at which two distributions are compared

CHANCE_DRAWS = 400
_LEEWAY = 1.0  # standard errors; many groups that are all held to parity leave no good rule
_KOLMOGOROV = 0.87  # the mean of the largest gap of two like samples, in √(1/n + 1/m)


class ShareCheck(Check):
    """The statistics are the groups' shares: of those selected, or above each cut-off."""

    compares_groups, span = True, (0, 1)

    @property
    def form(self) -> Literal["decisions", "cutoffs"]:
        return "decisions" if self.on_decisions else "cutoffs"

    @property
    def is_promise(self) -> bool:
        return True

    @property
    def present(self) -> np.ndarray:
        return np.asarray(self.columns[self.rows].any(0))

    @property
    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        return self.columns, self.weights @ self.columns

    @cached_property
    def contrasts(self) -> np.ndarray:
        return self.columns * self.weights[:, None] / (self.weights @ self.columns)

    @cached_property
    def levels(self) -> Levels:
        return Levels(self.columns[self.rows].argmax(1), self.weights[self.rows], self.row_groups)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, ...]:
        return pairs_of(len(self.names))

    @property
    def n_comparisons(self) -> int:
        # Of two groups, `_errors` looks after the other direction.
        return len(self.pairs[0]) if len(self.names) > 2 else 1

    @property
    def noise(self) -> np.ndarray:
        """For each pair, the largest gap over all cut-offs that like groups would show."""
        return _KOLMOGOROV * np.sqrt((1 / self.levels.sizes[np.array(self.pairs)]).sum(0))

    def constraints(self, response: np.ndarray, cushion: float) -> tuple[csr_array, np.ndarray]:
        shares, (one, other) = self.levels.shares(response[self.rows]), self.pairs
        errors, room, z = self._errors(shares)
        # The margin stops at parity, or short of it where that is finer than the rows can steer.
        least = np.maximum(errors - room, 0) * (self.has_margin or not self.on_decisions)
        if self.has_margin and len(self.names) > 2:
            least += np.clip(z * errors - room, 0, _LEEWAY * errors)
        margin = (self.has_margin * z + cushion) * errors
        slopes, b = self.limit._tightened(margin, least, shares.values[one].clip(1e-9))
        values = np.column_stack([np.broadcast_to(slopes, b.shape)[:, 0], -np.ones(len(b))])
        places = np.column_stack([one, other]).ravel(), 2 * np.arange(len(b) + 1)
        return csr_array((values.ravel(), *places), shape=(len(b), len(self.names))), b

    def shares(self, output: np.ndarray) -> np.ndarray:
        if self.on_decisions:
            return (self.contrasts.T @ output[:, None]).clip(0, 1)
        scores = self.residual(output[:, None])[self.rows, 0]
        return shares_above(scores, self.contrasts[self.rows])

    def unseen(self, output: np.ndarray, seen: np.ndarray) -> np.ndarray:
        # The largest gap over all cut-offs holds noise. Only enough rows leave room for it.
        shares = self.shares(output)
        largest = np.array([(shares[i] - shares[j]).max() for i, j in np.transpose(self.pairs)])
        return (largest - seen.max(1)).clip(0) * (self.noise < self.limit._bound)

    def measure(self, output: np.ndarray) -> float:
        return self.limit._measure(self.shares(output))

    def read(self, output: np.ndarray) -> Reading:
        value, shares = self.measure(output), self._noisy_shares(output)
        showing, refuting = (
            self.limit._interval(shares, z)
            for z in (self._errors(shares)[2], self._z(self.refuting_risk))
        )
        is_floor = self.limit._is_floor
        lower, upper = (showing[0], refuting[1]) if is_floor else (refuting[0], showing[1])
        return Reading(value, np.fmin(lower, value), np.fmax(upper, value))

    def overall(self, output: np.ndarray) -> tuple[float, float]:
        rng, sizes = np.random.default_rng(0), self._sizes(output)
        if self.on_decisions:
            sizes, rate = sizes.round().astype(int), np.clip(self.weights @ output, 0, 1)
            draws = (rng.binomial(sizes, rate, (CHANCE_DRAWS, len(sizes))) / sizes)[..., None]
        else:  # a group's shares above the cut-offs err by a Brownian bridge
            steps = rng.standard_normal((CHANCE_DRAWS // 10, len(sizes), 200))
            bridges = (steps - steps.mean(2, keepdims=True)).cumsum(2)
            draws = bridges / np.sqrt(200 * sizes[:, None])
        chance = np.mean(np.nan_to_num([*map(self.limit._measure, draws)]))
        return self.measure(output), min(chance, 1)

    def scarcest(self, output: np.ndarray) -> tuple[str, float, float]:
        sizes = self._sizes(output)
        if self.has_margin:
            rate = np.clip(self.weights @ output, 0, 1) if self.on_decisions else 0.5
            errors, room, z = self._errors(Shares(np.full((len(sizes), 1), rate), sizes[:, None]))
            excess = (z * errors / np.maximum(room, 1e-9)).max()
        else:
            excess = self.noise.max() / max(self.limit._bound, 1e-9) * (not self.on_decisions)
        return self.names[sizes.argmin()], sizes.min(), sizes.min() * excess**2

    def _coarseness(self, output: np.ndarray, value: float) -> str:
        _, rows, needed = self.scarcest(output)
        return (
            "sampling noise alone makes the groups differ by more than the limit "
            f"allows{rows_it_takes(needed, rows)}"
        ) * bool(needed > rows)

    def _noisy_shares(self, output: np.ndarray) -> Shares:
        """Return the shares selected, or those above some cut-offs and above the worst of all."""
        if self.on_decisions:
            return self.levels.shares(output[self.rows, None])
        scores, every = self.residual(output[:, None])[self.rows, 0], self.shares(output)
        worst = self.weights @ self.columns @ every[:, np.ptp(every, axis=0).argmax()]
        cutoffs = quantiles(scores, self.weights[self.rows], np.append(CUTOFFS, 1 - worst))
        return self.levels.shares(scores[:, None] > cutoffs + 1e-14 * np.abs(scores).max())

    def _sizes(self, output: np.ndarray) -> np.ndarray:
        """Return the number of plain rows that each group's are worth."""
        return np.median(self._noisy_shares(output).sizes, axis=1)

    def _errors(self, shares: Shares) -> tuple[np.ndarray, np.ndarray, float]:
        """Return each pair's standard error, its room at parity, and the margin in such errors."""
        (one, other), slope, z = self.pairs, self.limit._slope, self._z(self.risk)
        room = self.limit._slack + (1 - slope) * (shares.values[one] + shares.values[other]) / 2
        if len(self.names) == 2:  # with little room, noise may also break it from the other side
            far_side = ndtr(z - 2 * (room / shares.pair_reach(1, slope)).min())
            z = self._z(max(self.risk - far_side, self.risk / 2))
        return shares.pair_reach(max(z, 1), slope) / max(z, 1), room, z

    def _z(self, risk: float) -> float:
        # Over all cut-offs, a gap's largest error has Smirnov's tail, exp(−z²/2).
        return -ndtri(risk) if self.on_decisions else np.sqrt(-2 * np.log(risk))
