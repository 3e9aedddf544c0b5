"""What a way to predict gives on held-out rows, be it a solved rule or a refitted model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fairproj._checks import Check, Prediction
from fairproj._data.labels import Labels
from fairproj._data.moments import effective_size, mean
from fairproj._limits.rule import Selection


@dataclass(frozen=True, eq=False)
class Outcome(ABC):
    """All that a report needs."""

    labels: Labels
    features: np.ndarray  # in which the rows that lack an attribute are compared with the others
    checks: list[Check]
    selection: Selection
    excuses: dict[Check, str]  # why a check was not held in full

    @abstractmethod
    def prediction(self, *, crossed: bool = False) -> Prediction:
        """`crossed` leaves out what a solve's own regressions have memorised."""

    @abstractmethod
    def unlimited(self) -> Outcome: ...

    @property
    def selected(self) -> float:
        """The share of the rows that are given the favourable class."""
        shares = mean(self.prediction().decisions, self.labels.weights)
        return float(shares[self.selection.favoured])

    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's error, squared or of its decision, and a blind rule's."""
        y, weights = self.labels.y, self.labels.weights
        prior, (scores, decisions) = mean(y, weights), self.prediction()
        if not any(check.on_decisions for check in self.checks):
            return ((y - scores) ** 2).sum(1), ((y - prior) ** 2).sum(1)
        commonest = np.eye(len(prior))[prior.argmax()]
        blind = commonest if self.selection.rate is None else mean(decisions, weights)
        return 1 - (y * decisions).sum(1), 1 - y @ blind

    def skill(self) -> float:
        """Return the share of a blind rule's errors that is avoided."""
        own, blind = (mean(errors, self.labels.weights) for errors in self.errors())
        return float(1 - own / blind) if blind else 0.0

    def is_worse_than(self, other: Outcome) -> bool:
        """Whether it has less skill, by over the standard error of a blind rule's errors.

        That is the one-standard-error rule (Breiman et al., 1984).
        """
        labels, (own, blind) = self.labels, self.errors()
        variance = mean((blind - mean(blind, labels.weights)) ** 2, labels.weights)
        error = np.sqrt(variance / effective_size(labels.weights, labels.groups))
        return bool(mean(own - other.errors()[0], labels.weights) > error)
