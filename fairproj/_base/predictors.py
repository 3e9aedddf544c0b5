"""Predictions, of any estimator that ends in a rule. No torch."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from fairproj._data.containers import plain
from fairproj._limits.rule import Rule, merits, to_scores


class Regressing(RegressorMixin):
    _outputs: Any
    _y_mean: float
    _y_scale: float

    def predict(self, X: Any) -> np.ndarray:
        """Predict y, in its own units."""
        return self._outputs(X)[:, 0] * self._y_scale + self._y_mean

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions."""
        return super().score(X, plain(y), plain(sample_weight))  # it would read under a mask


class Classifying(ClassifierMixin):
    _outputs: Any
    _rule: Rule
    classes_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        """Predict one of ``classes_``: the most probable, unless a selection rate is set."""
        outputs = self._outputs(X)
        return self.classes_[merits(self._rule, outputs).argmax(1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of the predictions."""
        return super().score(X, plain(y), plain(sample_weight))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each of ``classes_``.

        Under a limit on decisions these numbers only rank the rows, and are not probabilities of
        y. The limit holds for `predict`, and **any other threshold voids it**: set
        ``selection_rate`` instead.
        """
        return self._outputs(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the scores that `predict` decides by.

        With two classes it takes the second where the score is above 0; with more, the largest.
        """
        outputs = self._outputs(X)
        if outputs.shape[1] == 2:
            return np.diff(merits(self._rule, outputs))[:, 0]
        return merits(self._rule, outputs) if "offsets" in self._rule else to_scores(outputs)
