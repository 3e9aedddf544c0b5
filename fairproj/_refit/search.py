"""The least prices at which the user's model is within the limits.

To first order, prices π move the limits' statistics by −Hπ. Each round takes the prices that would
just meet the limits if that were exact, fits the model at them, and corrects H by what it shows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array

from fairproj._checks import Check
from fairproj._crossfit.members import Models, Task, how_it_decides
from fairproj._data.moments import mean
from fairproj._learners import TrainingData
from fairproj._learners.linear import LinearView
from fairproj._limits.rule import Selection
from fairproj._refit.contrasts import expected_contrasts
from fairproj._refit.fits import Fits
from fairproj._refit.pricing import priced_classes, priced_numbers
from fairproj._refit.trials import Trial

_ROUNDS, _POLISHING = 14, 3  # at most; and after the first trial that meets the limits
_CUSHION = 0.3  # standard errors inside each bound, since each fit lands a little to one side
_NEAR_ENOUGH = 0.85  # the share of a trial's cost that the best one would still have
_DRIFT = 0.005  # the share of its own total that a regressor may gain or lose
_MAX_MULTIPLIER = 20.0  # only keeps the dual finite
_TRUST = 3.0  # the most by which one round may change a slope of H


@dataclass
class Search:
    data: TrainingData
    models: Models  # not fitted: the task of y, and then those of the attributes
    linear: LinearView
    checks: list[Check]
    selection: Selection

    def run(self) -> Trial:
        """Return the cheapest trial that meets the limits, or else the nearest."""
        if self.plain.is_met or not self.plain.held:
            return self.plain
        trials, slopes, offset = [self.plain], self._slopes, 0.0
        for index in range(_ROUNDS):
            last = next(trial for trial in reversed(trials) if trial.is_sound or not trial.plain)
            prices = self._next_prices(last, slopes, _CUSHION * max(1, index / 4))
            if last is not trials[-1]:  # that step wiped the model out
                prices = (last.prices + trials[-1].prices) / 2
            is_within = last.is_met or last.excess.max() <= 0
            is_cheap = self._cost(prices) >= _NEAR_ENOUGH * self._cost(last.prices)
            is_polished = any(t.is_sound and t.is_met for t in trials[:-_POLISHING])
            if is_polished or (is_within and is_cheap and self._keeps_total(last)):
                break
            trials.append(trial := self._try(prices, offset))
            if trial.is_sound:
                offset += self._drift(trial)
                slopes = self._updated(slopes, last, trial)
        return self._best([trial for trial in trials if trial.is_sound or not trial.plain])

    @property
    def task(self) -> Task:
        return self.models.tasks[0]

    @cached_property
    def plain(self) -> Trial:
        fits = Fits.of([self.task] * (len(self.data.folds.each) + 1), self.data, self.models.n_jobs)
        cutoff = how_it_decides(fits.members, self.data.sample.X, self.data.folds)[0]
        width = sum(len(check.names) for check in self.checks if check.is_held)
        return self._judge(fits, cutoff, np.zeros(width), None)

    def _judge(self, fits: Fits, cutoff: float, prices: np.ndarray, plain: Trial | None) -> Trial:
        labels, (favoured, rate) = self.data.labels, self.selection
        if rate is not None:
            cutoff = fits.cutoff_for(rate if favoured else 1 - rate, labels.weights)
        shared = labels, self.data.sample.view, self.checks, self.selection
        return Trial(*shared, {}, fits, cutoff, prices, plain)

    def _try(self, prices: np.ndarray, offset: float) -> Trial:
        labels, plain = self.data.labels, self.plain
        by_row = self._contrasts * self._among(labels.y) @ prices
        if self._is_number or self.selection.rate is not None:  # a price that all share is idle
            by_row -= mean(self._expected @ prices, labels.weights * self._pliancy[:, 0])
        if self._is_number:
            by_row = by_row * labels.target.scale + offset
            each = zip(plain.fits.scores, by_row, strict=True)
            tasks = [priced_numbers(self.task, own, price, self._level) for own, price in each]
        else:
            even = 0.5 if self.selection.rate is None else plain.cutoff
            tasks = [priced_classes(self.task, labels.y[:, 1], even, price) for price in by_row]
        fits = Fits.of(tasks, self.data, self.models.n_jobs)
        return self._judge(fits, plain.cutoff, prices, plain)

    @property
    def _is_number(self) -> bool:
        return self.data.labels.target.classes is None

    @cached_property
    def _level(self) -> float:
        """The mean of the model's own predictions, if they and y are amounts; otherwise 0."""
        own = self.plain.fits.scores
        is_amount = self._is_number and min(own.min(), self.task.truth.min()) >= 0
        return float(mean(own[-1], self.data.labels.weights)) * is_amount

    def _drift(self, trial: Trial) -> float:
        """Return the price on all rows that would bring a regressor's total back to its own."""
        found, own = (
            mean(t.fits.scores[-1], self.data.labels.weights) for t in (trial, self.plain)
        )
        return float(own * np.log(max(found / own, 0.5)) if self._level else found - own)

    def _keeps_total(self, trial: Trial) -> bool:
        unit = self._level or self.plain.fits.scores[-1].std()
        return not self._is_number or abs(self._drift(trial)) <= _DRIFT * unit

    @cached_property
    def _contrasts(self) -> np.ndarray:
        """Ĉ for each fit, signed so that a price counts against the second class."""
        held, guesser = self.plain.held, replace(self.models, tasks=self.models.tasks[1:])
        learners = guesser.fit(self.data), self.linear.fit(self.data)
        signs = [1 if self._is_number or check.output else -1 for check in held]
        return expected_contrasts(held, *learners, self.data) * self._by_statistic(signs)

    def _by_statistic(self, by_check: list) -> np.ndarray:
        return np.repeat(by_check, [len(check.names) for check in self.plain.held], axis=0).T

    def _among(self, chances: np.ndarray) -> np.ndarray | float:
        """Return the chance that each row counts in each statistic, from those of its classes."""
        if self._is_number:
            return 1.0
        return chances @ self._by_statistic([check.among for check in self.plain.held])

    @cached_property
    def _expected(self) -> np.ndarray:
        """Ĉ given x alone."""
        return self._contrasts[-1] * self._among(self.plain.prediction().scores.clip(0, 1))

    @cached_property
    def _pliancy(self) -> np.ndarray:
        """How far a unit of price moves each row's response, for each statistic."""
        own = self.plain.fits.corrected()
        if self._is_number:
            by_row = own.clip(0) / self._level if self._level else np.ones(len(own))
            return self._by_statistic([by_row] * len(self.plain.held))
        # A decision changes only near the cut-off. The kernel is wide, as the first steps are.
        width, chances = (
            max(own.std() / 2, abs(own - self.plain.cutoff).min(), 1e-3),
            own.clip(0, 1),
        )
        near = np.exp(-(((own - self.plain.cutoff) / width) ** 2) / 2) / width / np.sqrt(2 * np.pi)
        soft = 4 * chances * (1 - chances) + 1e-3
        return self._by_statistic([near if c.on_decisions else soft for c in self.plain.held])

    @cached_property
    def _slopes(self) -> np.ndarray:
        """H, for a model that could take any form."""
        weights, expected = self.data.labels.weights[:, None] * self._pliancy, self._expected
        if self._is_number or self.selection.rate is not None:
            expected = expected - (weights * expected).sum(0) / weights.sum(0)
        rooted = expected * np.sqrt(weights / self.data.labels.weights.sum())
        return rooted.T @ rooted

    def _cost(self, prices: np.ndarray) -> float:
        """Return about twice the quality that these prices give up."""
        return float(prices @ self._slopes @ prices)

    def _next_prices(self, last: Trial, slopes: np.ndarray, cushion: float) -> np.ndarray:
        A, b = last.constraints(cushion)
        step = _dual(A, A @ (last.statistics + slopes @ last.prices) - b, slopes) - last.prices
        # No step outweighs all that the model has learned.
        size = (self._expected @ step).std()
        reach = self.plain.prediction().scores[:, -1].std()
        return last.prices + step * (reach / size if size > reach else 1)

    def _updated(self, slopes: np.ndarray, before: Trial, after: Trial) -> np.ndarray:
        """Return H after the BFGS update, damped as by Powell (1978), since fits are noisy."""
        step, moved = after.prices - before.prices, before.statistics - after.statistics
        expected = slopes @ step
        if (curvature := step @ expected) <= 1e-3 * self._cost(after.prices):
            return slopes
        ratio = step @ moved / curvature
        allowed = np.clip(ratio, 1 / _TRUST, _TRUST)
        if allowed != ratio:
            moved = expected + (moved - expected) * (allowed - 1) / (ratio - 1)
        return (
            slopes + (np.outer(moved, moved) / allowed - np.outer(expected, expected)) / curvature
        )

    def _best(self, trials: list[Trial]) -> Trial:
        nearest = min(trial.excess.max() for trial in trials)
        # Among those that fall short, a standard error is not worth paying for.
        enough = 0 if nearest <= 0 else nearest + 1
        good = [t for t in trials if t.is_met] or [t for t in trials if t.excess.max() <= enough]
        best = min(good, key=lambda t: (not self._keeps_total(t), self._cost(t.prices)))
        excuse = (
            "no fit of this model was found that keeps it; its form may not allow that, as under "
            "monotone constraints or with few features, where refit=False may"
        )
        beyond = [check for check, over in zip(best.held, best.excess, strict=True) if over > 0]
        return replace(best, excuses=dict.fromkeys(beyond, excuse))


def _dual(A: csr_array, excess: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Return the least prices π = Aᵀλ at which AHπ removes the `excess`."""
    scales = np.sqrt(A.multiply(A @ slopes).sum(1).clip(1e-12))
    size = max((excess / scales).max(), 1e-12)

    def evaluate(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        removed = A @ (slopes @ (A.T @ (scaled / scales))) / scales
        wanted = excess / scales / size
        return scaled @ (removed / 2 - wanted), removed - wanted

    found = minimize(
        evaluate,
        np.zeros(len(excess)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, _MAX_MULTIPLIER * scales / size),
        options={"ftol": 1e-14, "gtol": 1e-8},
    )
    return A.T @ (found.x * size / scales)
