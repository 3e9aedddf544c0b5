"""The tasks whose best model is the user's own less a price, and what a price is likely to do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import norm

from fairproj._crossfit.members import Task
from fairproj._data.moments import mean
from fairproj._refit.trials import Trial


@dataclass
class Pricing(ABC):
    """Prices π are on the limits' statistics, so a row bears Ĉπ."""

    task: Task
    plain: Trial
    contrasts: np.ndarray  # Ĉ as (fits, rows, statistics)

    @abstractmethod
    def tasks(self, prices: np.ndarray) -> list[Task]:
        """Return one for each fold, and one for all the rows."""

    @property
    @abstractmethod
    def expected(self) -> np.ndarray:
        """Ĉ given x alone, less any part that could move no statistic."""

    @property
    @abstractmethod
    def pliancy(self) -> np.ndarray:
        """How far a unit of price moves each row's response, for each statistic or for all."""

    def follow(self, trial: Trial) -> None:
        """Learn what the next `tasks` need from this one."""
        return

    def drift(self, trial: Trial) -> float:
        """Return how far a regressor's total has moved, as a share of itself or of its spread."""
        return 0.0

    @cached_property
    def slopes(self) -> np.ndarray:
        """H, by which prices would lower the statistics of a model that could take any form."""
        weights = self.plain.labels.weights[:, None]
        rooted = self.expected * np.sqrt(self.pliancy * weights / weights.sum())
        return rooted.T @ rooted

    def cost(self, prices: np.ndarray) -> float:
        """Return about twice the quality that these prices give up."""
        return float(prices @ self.slopes @ prices)

    def _shared(self, values: np.ndarray) -> np.ndarray:
        """Return the part of each column that moves all the rows alike."""
        weights = self.pliancy * self.plain.labels.weights[:, None]
        return (weights * values).sum(0) / weights.sum(0)


class ClassPricing(Pricing):
    """A row gains y − ½ − its price by being given the second class.

    A classifier that is fitted to the gain's sign, weighted by its size, gives that class where the
    expected gain is positive (Zadrozny et al., 2003; Agarwal et al., 2018). Where only decisions at
    a selection rate are limited, the plain model's cut-off takes the place of ½.
    """

    def tasks(self, prices: np.ndarray) -> list[Task]:
        y, task = self.plain.labels.y, self.task
        even = self.plain.cutoff if self._is_at_rate else 0.5
        name, given = task.route.weights_name, task.route.params
        weights = np.asarray(given.get(name, np.ones(len(y))), dtype=np.float64)
        tasks, own = [], y @ self._class_weights
        for gains in y[:, 1] - even - (self.contrasts * self._counts(y) - self._idle) @ prices:
            codes = (gains > 0) * 1
            sizes = np.abs(gains) * own / self._class_weights[codes]
            route = task.route._replace(
                params=given | {name: weights * sizes / mean(sizes, weights)}
            )
            tasks.append(replace(task, truth=np.unique(task.truth)[codes], route=route))
        return tasks

    @cached_property
    def _class_weights(self) -> np.ndarray:
        """What the model makes each class count for, which a row keeps if its class is changed.

        They are the weights under which its probabilities are right on average.
        """
        chances, labels = self.plain.fits.corrected().clip(1e-6, 1 - 1e-6), self.plain.labels
        return 1 / (labels.weights * np.abs(labels.y[:, 1] - chances) @ labels.y)

    @cached_property
    def expected(self) -> np.ndarray:
        return self._given_x - self._idle

    @cached_property
    def pliancy(self) -> np.ndarray:
        chances, cutoff = self.plain.fits.corrected().clip(0, 1), self.plain.cutoff
        # A decision changes only near the cut-off. The kernel is wide, as the first steps are.
        width = max(chances.std() / 2, np.abs(chances - cutoff).min(), 1e-3)
        near, unsure = norm.pdf(chances, cutoff, width), 4 * chances * (1 - chances) + 1e-3
        return self._by_statistic([near if c.on_decisions else unsure for c in self.plain.held])

    @property
    def _is_at_rate(self) -> bool:
        return bool(self.plain.selection.rate) and all(c.on_decisions for c in self.plain.held)

    @cached_property
    def _given_x(self) -> np.ndarray:
        return self.contrasts[-1] * self._counts(self.plain.prediction().scores.clip(0, 1))

    @cached_property
    def _idle(self) -> np.ndarray | float:
        """At a selection rate, the cut-off would undo a price that all rows share."""
        return self._shared(self._given_x) if self._is_at_rate else 0.0

    def _counts(self, chances: np.ndarray) -> np.ndarray:
        """Return how far the second class, given to each row, counts in each statistic."""
        signed = [check.among * (1 if check.output else -1) for check in self.plain.held]
        return chances @ self._by_statistic(signed)

    def _by_statistic(self, by_check: list[np.ndarray]) -> np.ndarray:
        return np.repeat(by_check, [len(check.names) for check in self.plain.held], axis=0).T


class NumberPricing(Pricing):
    """The price comes off y or, if y and the model's predictions are amounts, off its logarithm.

    Either moves a mean and a quantile alike, so the model's loss keeps its meaning. So does moving
    y halfway to the model's own output, which leaves less noise for a second fit to follow.
    """

    _offset = 0.0  # the price on every row that keeps the model's total

    def tasks(self, prices: np.ndarray) -> list[Task]:
        by_row = (self.contrasts - self._shared(self.contrasts[-1])) @ prices
        by_row = by_row * self.plain.labels.target.scale + self._offset
        targets = (self.task.truth + self.plain.fits.scores) / 2
        targets = (
            targets.clip(0) * np.exp(-by_row / self._level) if self._level else targets - by_row
        )
        return [replace(self.task, truth=truth) for truth in targets]

    @cached_property
    def expected(self) -> np.ndarray:
        return self.contrasts[-1] - self._shared(self.contrasts[-1])

    @cached_property
    def pliancy(self) -> np.ndarray:
        own = self.plain.fits.corrected()[:, None]
        return own.clip(0) / self._level if self._level else np.ones_like(own)

    def follow(self, trial: Trial) -> None:
        drift = self.drift(trial)
        self._offset += self._unit * (np.log1p(max(drift, -0.5)) if self._level else drift)

    def drift(self, trial: Trial) -> float:
        return (trial.fits.level - self.plain.fits.level) / self._unit

    @property
    def _unit(self) -> float:
        return self._level or float(self.plain.fits.scores[-1].std()) or 1.0

    @cached_property
    def _level(self) -> float:
        """The mean of the model's own predictions if they are amounts, and otherwise 0."""
        is_amount = min(self.plain.fits.scores[-1].min(), self.task.truth.min()) >= 0
        return self.plain.fits.level if is_amount else 0.0
