"""The least prices at which the user's model is within the limits."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairproj._checks import Check
from fairproj._crossfit.habits import start_of
from fairproj._crossfit.members import Models
from fairproj._learners import TrainingData
from fairproj._learners.linear import LinearView
from fairproj._limits.rule import Selection
from fairproj._refit.contrasts import expected_contrasts
from fairproj._refit.fits import Fits
from fairproj._refit.pricing import ClassPricing, NumberPricing, Pricing
from fairproj._refit.steps import least_prices, updated
from fairproj._refit.trials import Trial
from fairproj.exceptions import FairnessWarning

_ROUNDS, _POLISHING = 14, 3  # at most; and after the first trial that meets the limits
_CUSHION = 0.3  # standard errors inside each bound, since each fit lands a little to one side
_NEAR_ENOUGH = 0.85  # the share of a trial's cost that the best one would still have
_DRIFT, _PLAIN_DRIFT = 0.005, 0.02  # of a regressor's total: what is aimed at, and warned of
_TELLING = 1e-3  # a step that costs a smaller share of the whole shows only noise

_BEYOND_ITS_FORM = (
    "no fit of this model was found that keeps it; the model may be too rigid, for example under "
    "monotone constraints or with few features, so try a more flexible one or refit=False"
)


@dataclass
class Search:
    """Each round fits the model at the prices that should just meet the limits, and learns more."""

    data: TrainingData
    models: Models  # not fitted: the task of y, and then those of the attributes
    linear: LinearView
    checks: list[Check]
    selection: Selection

    def run(self) -> Trial:
        """Return the cheapest trial that meets the limits, or else the nearest."""
        if self.plain.is_met:
            return self.plain
        pricing, trials, last = self.pricing, [self.plain], self.plain
        # No step may outweigh all that the model has learned.
        slopes, reach = pricing.slopes, self.plain.prediction().scores[:, -1].std()
        for index in range(_ROUNDS):
            A, b = last.constraints(_CUSHION * max(1, index / 4))
            unpriced = last.statistics + slopes @ last.prices
            step = least_prices(A, A @ unpriced - b, slopes) - last.prices
            if (size := (pricing.expected @ step).std()) > reach:
                step, size = step * reach / size, reach
            if self._is_done(trials, last, prices := last.prices + step):
                break
            fits = Fits.of(pricing.tasks(prices), self.data, self.models.n_jobs)
            trial = self._judge(fits, self.plain.cutoff, prices, self.plain)
            if trial.is_sound:
                trials.append(trial)
                pricing.follow(trial)
                if pricing.cost(step) > _TELLING * pricing.cost(prices):
                    slopes = updated(slopes, step, last.statistics - trial.statistics)
            # A step that leaves the limits further off, beyond noise, was too long.
            if trial.is_sound and trial.excess.max() < max(last.excess.max(), 0) + 1:
                last = trial
            else:
                reach = size / 2
        return self._best(trials)

    @cached_property
    def plain(self) -> Trial:
        """The model as the user would have fitted it."""
        data, count = self.data, len(self.data.folds.each) + 1
        fits = Fits.of([self.models.tasks[0]] * count, data, self.models.n_jobs)
        final, rows = self.models.tasks[0].members([fits.model]), np.arange(data.sample.n_rows)
        cutoff = start_of(final, data.sample.X, [rows]).cutoff
        width = sum(len(check.names) for check in self.checks if check.is_held)
        return self._judge(fits, cutoff, np.zeros(width), None)

    @cached_property
    def pricing(self) -> Pricing:
        (task, *others), data = self.models.tasks, self.data
        guesser = replace(self.models, tasks=others).fit(data)
        contrasts = expected_contrasts(self.plain.held, guesser, self.linear.fit(data), data)
        kind = NumberPricing if data.labels.target.classes is None else ClassPricing
        return kind(task, self.plain, contrasts)

    def _judge(self, fits: Fits, cutoff: float, prices: np.ndarray, plain: Trial | None) -> Trial:
        labels, (favoured, rate) = self.data.labels, self.selection
        if rate is not None:
            cutoff = fits.cutoff_for(rate if favoured else 1 - rate, labels.weights)
        shared = labels, self.data.sample.view, self.checks, self.selection
        return Trial(*shared, {}, fits, cutoff, prices, plain)

    def _is_done(self, trials: list[Trial], last: Trial, prices: np.ndarray) -> bool:
        pricing = self.pricing
        is_within = last.is_met or last.excess.max() <= 0
        is_cheap = pricing.cost(prices) >= _NEAR_ENOUGH * pricing.cost(last.prices)
        is_polished = any(t.is_met and not self._drift(t) for t in trials[:-_POLISHING])
        return is_polished or (is_within and is_cheap and not self._drift(last))

    def _drift(self, trial: Trial) -> float:
        return max(abs(self.pricing.drift(trial)) - _DRIFT, 0)

    def _best(self, trials: list[Trial]) -> Trial:
        nearest = min(trial.excess.max() for trial in trials)
        # Among those that fall short, a standard error is not worth paying for.
        enough = 0 if nearest <= 0 else nearest + 1
        good = [trial for trial in trials if trial.is_met or trial.excess.max() <= enough]
        best = min(good, key=lambda t: (t.n_unmet, self._drift(t), self.pricing.cost(t.prices)))
        beyond = [
            check
            for check, over in zip(best.held, best.excess, strict=True)
            if over > 1 and not check.lacks_rows(check.output_of(best.prediction()))
        ]
        note = ""
        if abs(self.pricing.drift(best)) > _PLAIN_DRIFT:
            note = (
                f"its mean prediction is {best.fits.level:.4g}, and the plain model's "
                f"{self.plain.fits.level:.4g}, since the total changes from one fit to the next"
            )
            remedy = (
                "Use a smoother model, or rescale its predictions, which changes no correlation"
            )
            warnings.warn(
                f"The refitted model does not keep its total: {note}. {remedy}.",
                FairnessWarning,
                stacklevel=6,
            )
        return replace(best, excuses=dict.fromkeys(beyond, _BEYOND_ITS_FORM), note=note)
