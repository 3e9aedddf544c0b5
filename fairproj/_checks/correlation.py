"""The check of a limit on correlations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from fairproj._checks import Check, Reading, rows_it_takes
from fairproj._data.intervals import Noise, correlation_influence
from fairproj._data.moments import inverse_spread, mean, principal_axes, standardise

_SMALL_EFFECT = 0.1  # the least correlation worth naming (Cohen, 1988)
_MANY = 4  # free levels; with fewer, the interval of the largest correlation tells as much


class CorrelationCheck(Check):
    """The statistics are covariances with the standardised columns."""

    @cached_property
    def standardised(self) -> np.ndarray:
        return standardise(self.residual(self.columns), self.weights)

    @cached_property
    def contrasts(self) -> np.ndarray:
        return self.standardised * self.weights[:, None]

    @property
    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        return self.standardised, np.ones(len(self.names))

    @cached_property
    def rank(self) -> int:
        return len(principal_axes(self.standardised * np.sqrt(self.weights)[:, None])[1])

    @property
    def has_too_many_levels(self) -> bool:
        """Whether so many levels share so few rows that their noise adds up to a plain effect."""
        is_plain = np.sqrt(self.rank / self.size) > self.limit.at_most + _SMALL_EFFECT
        # Cancelling that noise is optimistic by rank / size, set here against a standard error.
        return is_plain and self.rank >= max(_MANY, np.sqrt(self.size) / 2)

    @property
    def is_loosened(self) -> bool:
        # At a fixed y a level's effect is an error, so keeping it would gain little.
        return self.has_too_many_levels and not (self.has_margin or self.limit._is_separation)

    def given(self, others: Sequence[Check]) -> Self | None:
        others = [c for c in others if self.attribute not in c.factors and c.where == self.where]
        rows = np.logical_and.reduce([self.rows, *(other.rows for other in others)])
        if not (others and rows.any()):
            return None
        columns = {other.attribute: other.columns for other in others}.values()
        beside = np.hstack([*columns] if self.beside is None else [self.beside, *columns])
        partial = replace(self, beside=beside, rows=rows)
        return partial if partial.standardised.any() else None

    def correlations(self, output: np.ndarray) -> np.ndarray:
        return self._scaled(output) @ self.contrasts

    def noise(self, output: np.ndarray) -> Noise:
        """Return that of each column's correlation."""
        _, influence = correlation_influence(self._scaled(output), self.standardised, self.weights)
        return Noise.of(influence[self.rows], self.row_groups)

    def aims(self, output: np.ndarray) -> np.ndarray:
        """Return the bound on each column's correlation, less the margin for such an output."""
        margins = self._margins(output) if self.has_margin else np.zeros(len(self.names))
        return (self.limit.at_most - margins).clip(0)

    def allowance(self, free: np.ndarray) -> np.ndarray | float:
        """Return what is added to the aims, given the output that there is with no limit.

        Many levels keep the share of their correlations that is noise (James and Stein, 1961).
        """
        if not self.is_loosened:
            return 0.0
        overall, chance = self.overall(free)
        return np.abs(self.correlations(free)) * chance**2 / max(overall, chance) ** 2

    def constraints(self, response: np.ndarray, cushion: float) -> tuple[csr_array, np.ndarray]:
        left, signs = self.residual(response)[:, 0], np.eye(len(self.names))
        aims = self.aims(response[:, 0])
        aims = np.maximum(aims - cushion / np.sqrt(self.size), aims / 2)
        b = aims[:, None] * np.sqrt(mean((left - mean(left, self.weights)) ** 2, self.weights))
        return csr_array(np.vstack([signs, -signs])), np.vstack([b, b])

    def measure(self, output: np.ndarray) -> float:
        return np.abs(self.correlations(output)).max()

    def read(self, output: np.ndarray) -> Reading:
        r = np.abs(self.correlations(output))
        lower = (r - self.noise(output).reach(self.refuting_risk)).max()
        return Reading(r.max(), max(lower, 0), min((r + self._margins(output)).max(), 1))

    def overall(self, output: np.ndarray) -> tuple[float, float]:
        r = self.correlations(output)
        explained = r @ np.linalg.lstsq(self.standardised.T @ self.contrasts, r, rcond=1e-8)[0]
        return min(np.sqrt(max(explained, 0)), 1), min(np.sqrt(self.rank / self.size), 1)

    def scarcest(self, output: np.ndarray) -> tuple[str, float, float]:
        excess = self._margins(output).max() / max(self.limit.at_most, 1e-9)
        return "", self.size, self.size * excess**2

    def judge(self, output: np.ndarray, crossed: np.ndarray) -> tuple[Reading, float, float]:
        reading, overall, chance = super().judge(output, crossed)
        if crossed is output:
            return reading, overall, chance
        if self.has_too_many_levels:
            # The solve cancelled these rows' noise, so new rows show as much the other way.
            overall = min(np.hypot(self.overall(crossed)[0], chance), 1)
        return reading._replace(upper=max(reading.upper, self.read(crossed).upper)), overall, chance

    def obstacle(self, overall: float, chance: float) -> str:
        if not self.has_too_many_levels:
            return ""
        needed = self.rank / max(self.limit.at_most, _SMALL_EFFECT) ** 2
        return (
            f"{self.rows_in_words(self.size)} are too few for {len(self.names)} levels. On new "
            f"rows, expect a multiple correlation with the attribute of about {overall:.2f}, where "
            f"a fair model would show {chance:.2f} by chance{rows_it_takes(needed, self.size)}"
        )

    def _scaled(self, output: np.ndarray) -> np.ndarray:
        return standardise(self.residual(output[:, None]), self.weights)[:, 0]

    def _margins(self, output: np.ndarray) -> np.ndarray:
        return self.noise(output).reach(self.risk / 2)

    def _coarseness(self, output: np.ndarray, value: float) -> str:
        step = np.abs(self.contrasts).max() * inverse_spread(output[:, None], self.weights)[0]
        is_cause = self.on_decisions and value <= self.limit.at_most + step
        return f"one decision moves the correlation by up to {step:.2g}" if is_cause else ""
