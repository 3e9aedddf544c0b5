"""The user's model, fitted at some prices and set against the limits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import block_diag, csr_array

from fairproj._checks import Check, Prediction
from fairproj._data.moments import inverse_spread
from fairproj._limits.outcome import Outcome
from fairproj._limits.report import examine
from fairproj._refit.fits import Fits


@dataclass(frozen=True, eq=False)
class Trial(Outcome):
    fits: Fits
    cutoff: float  # the second class is given above this probability
    prices: np.ndarray  # on each statistic of the `held` checks
    plain: Trial | None  # the one with no prices, unless this is it
    note: str = ""

    def prediction(self, *, crossed: bool = False) -> Prediction:
        return self._prediction

    def unlimited(self) -> Trial:
        return self.plain or self

    @property
    def threshold(self) -> float:
        """The favourable class is given above this probability of it."""
        return self.cutoff if self.selection.favoured else 1 - self.cutoff

    @cached_property
    def _prediction(self) -> Prediction:
        scores, target = self._scores(), self.labels.target
        if target.classes is None:
            scores = (scores[:, None] - target.mean) / (target.scale or 1)
            return Prediction(scores, np.ones_like(scores))
        is_above = np.greater if self.selection.favoured else np.greater_equal
        second = self.fits.corrected(lambda own: is_above(own, self.cutoff))
        return Prediction(*(np.column_stack([1 - own, own]) for own in (scores, second)))

    def _scores(self) -> np.ndarray:
        """Return the corrected outputs, with no more spread than the final model's.

        The correction's own noise would make a correlation look smaller. So only the part of it
        that moves a covariance is kept.
        """
        corrected, final = self.fits.corrected(), self.fits.scores[-1]
        columns = [check.contrasts for check in self.held if not check.on_decisions]
        if not columns or corrected.var() <= final.var():
            return corrected
        weights = self.labels.weights[:, None]
        contrasts = np.hstack([*columns, self.labels.y * weights / len(weights)])
        moved = contrasts.T @ (corrected - final)
        along = contrasts / weights
        return final + along @ np.linalg.lstsq(contrasts.T @ along, moved, rcond=1e-10)[0]

    @property
    def held(self) -> list[Check]:
        return [check for check in self.checks if check.is_held]

    @cached_property
    def statistics(self) -> np.ndarray:
        return np.concatenate([c.output_of(self._prediction) @ c.contrasts for c in self.held])

    def constraints(self, cushion: float) -> tuple[csr_array, np.ndarray]:
        parts = [c.constraints(c.output_of(self._prediction)[:, None], cushion) for c in self.held]
        return csr_array(block_diag([A for A, _ in parts])), np.vstack([b for _, b in parts])[:, 0]

    @cached_property
    def excess(self) -> np.ndarray:
        """For each held check, about how many standard errors its worst constraint is off by."""
        worst = []
        for check in self.held:
            response, C = check.output_of(self._prediction)[:, None], check.contrasts
            A, b = check.constraints(response, 0)
            errors = np.sqrt(A.multiply(A @ (C.T @ C)).sum(1).clip(1e-24))
            over = (A @ (C.T @ response) - b)[:, 0] * inverse_spread(response, check.weights)
            worst.append((over / errors).max())
        return np.array(worst)

    @cached_property
    def n_unmet(self) -> int:
        return sum(not finding.met for finding in examine(self.held, self._prediction))

    @property
    def is_met(self) -> bool:
        return not self.n_unmet

    @cached_property
    def is_sound(self) -> bool:
        """Whether it is still a model, and not one that the prices have wiped out.

        A correlation ignores scale. So a model whose output is mostly the noise of its own fit
        could have any, while the folds' average shows none.
        """
        responses = np.column_stack([check.output_of(self._prediction) for check in self.held])
        if not (inverse_spread(responses).all() and np.ptp(self.fits.scores, axis=1).all()):
            return False
        if (rate := self.selection.rate) is not None:
            own, plain = (abs(trial.selected - rate) for trial in (self, self.unlimited()))
            if self.selection.is_missed_by(rate + max(own - plain, 0)):
                return False
        is_steady = self.fits.corrected().var() < 2 * self.fits.scores[-1].var()
        return bool(is_steady or all(check.on_decisions for check in self.held))
