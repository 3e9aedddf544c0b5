"""Numbers and classes: how each is encoded, predicted and traversed."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import ClassifierMixin, RegressorMixin

from fairproj._base.labels import encode_classes, encode_numbers
from fairproj._base.supervised import Supervised
from fairproj._data.frames import preview

_SUREST = 1e-15  # as near to 1 as a probability can be told from it


class Regressor(RegressorMixin, Supervised):
    def predict(self, X: Any) -> np.ndarray:
        """Predict y, in its own units."""
        return self._map(self._outputs, *self._read(X))[:, 0] * self._y_scale + self._y_mean

    def _encode_target(self, y: np.ndarray, *, some_unlabelled: bool) -> np.ndarray:
        encoded, self._y_mean, self._y_scale = encode_numbers(y)
        return encoded

    def _to_scores(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def _locate(self, targets: np.ndarray, label: Any) -> tuple[np.ndarray, int]:
        if label is not None:
            raise ValueError("label chooses a classifier's class. Leave it out for a regressor.")
        return (targets - self._y_mean) / (self._y_scale or 1), 0


class Classifier(ClassifierMixin, Supervised):
    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable of ``classes_``."""
        most_probable = self.predict_proba(X).argmax(1)
        return self.classes_[most_probable]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each of ``classes_``."""
        return self._map(self._outputs, *self._read(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of the second class or, with more than two, of each class."""
        scores = self._to_scores(self.predict_proba(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _encode_target(self, y: np.ndarray, *, some_unlabelled: bool) -> np.ndarray:
        encoded, self.classes_ = encode_classes(y, some_unlabelled=some_unlabelled)
        return encoded

    def _to_scores(self, outputs: np.ndarray) -> np.ndarray:
        if outputs.shape[1] == 2:
            return np.diff(np.log(outputs.clip(np.finfo(float).tiny)))
        return logit(outputs.clip(_SUREST, 1 - _SUREST))

    def _locate(self, targets: np.ndarray, label: Any) -> tuple[np.ndarray, int]:
        if ((targets <= 0) | (targets >= 1)).any():
            raise ValueError(
                "A classifier's targets are probabilities strictly between 0 and 1, such as 0.1 "
                f"and 0.9; got {preview(targets)}."
            )
        classes = self.classes_.tolist()
        if label is not None and label not in classes:
            raise ValueError(f"label={label!r} is not one of the classes {preview(classes)}.")
        column = len(classes) - 1 if label is None else classes.index(label)
        if len(classes) == 2:
            return logit(targets if column else 1 - targets), 0
        return logit(targets), column
