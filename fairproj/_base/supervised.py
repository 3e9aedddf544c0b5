"""Estimators of a target: attributes in, predictions and traversals out."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from fairproj._base.estimator import Estimator
from fairproj._base.labels import Labels, find_labelled, join_labels, keep_weighted
from fairproj._base.traversal import Direction, Paths, find_paths, walk
from fairproj._data.frames import check_aligned, preview, take_columns
from fairproj._projection import Readout, from_logits, read_out
from fairproj._training.batches import Split
from fairproj.exceptions import FairnessWarning, NoSensitiveFeaturesWarning
from fairproj.inputs._kind import Reader
from fairproj.nn.model import Predictor


class Outputs(NamedTuple):
    """What the trained networks make of each row."""

    code: np.ndarray
    learned: np.ndarray
    linear: np.ndarray


@dataclass(kw_only=True, repr=False, eq=False)
class Supervised(Estimator, ABC):
    """What regressors and classifiers share."""

    sensitive_columns: Sequence[str] | None = None
    semi_supervised: bool = False

    if TYPE_CHECKING:
        _model: Predictor = field(init=False)

    _uses_attributes: ClassVar[bool] = True
    __metadata_request__fit: ClassVar = {"sensitive_features": True}

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sensitive_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or DataFrame
            The inputs, as the ``inputs`` kind describes them.
        y : array-like of shape (n_samples,)
            The target.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
            Continuous, binary and categorical attributes in any mix. Leave it out if
            ``sensitive_columns`` is set.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in the training and in the limit. Only the ratios matter,
            and a row of weight zero is left out.
        """
        return self._fit(X, y, sensitive_features, sample_weight)

    def traverse(
        self, targets: ArrayLike, *, direction: Direction = "pattern", label: Any = None
    ) -> Any:
        """Decode the average input where the prediction takes each given value (Eq. 6).

        Parameters
        ----------
        targets : array-like of shape (n_frames,)
            Predictions in y's units or, for a classifier, probabilities.
        direction : {"pattern", "projection"}, default="pattern"
            "pattern" follows the code's covariance with the prediction. "projection" follows the
            weights that read the prediction from the code, as Eq. 6 does; those also cancel
            noise, so the frames show things that are not the effect.
        label : class label, default=None
            Whose probability the targets are. None is the last of ``classes_``.

        Returns
        -------
        frames : ndarray or DataFrame
            One input for each target, in X's own shape and units.
        """
        x = self._frames(targets, direction, label)
        return self.inputs_._restore(x)

    def effect(
        self, low: float, high: float, *, direction: Direction = "pattern", label: Any = None
    ) -> Any:
        """Return the frame of `traverse` at `high` less that at `low`, shaped as one row of X.

        A table's two-level column gives the change in its later level's share. One with more
        levels gives the share of rows that change level.
        """
        x = self._frames([low, high], direction, label)
        return self.inputs_._difference(x)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of ``transform``. `input_features` may include the attributes."""
        check_is_fitted(self)
        if input_features is not None:
            input_features = [name for name in input_features if name not in self._not_features]
        return super().get_feature_names_out(input_features)

    @abstractmethod
    def _encode_target(self, y: np.ndarray, *, some_unlabelled: bool) -> np.ndarray: ...

    @abstractmethod
    def _to_scores(self, outputs: np.ndarray) -> np.ndarray:
        """Return the outputs on a scale with no bounds, along which to traverse."""

    @abstractmethod
    def _locate(self, targets: np.ndarray, label: Any) -> tuple[np.ndarray, int]:
        """Return the targets as scores, and the column of the scores that they are."""

    def _design(self, labels: Labels) -> dict[str, Any]:
        n_classes = labels.y.shape[1] if is_classifier(self) else 0
        task = {"n_classes": n_classes, "indicators": labels.indicators, "within_target": False}
        weights = {k: float(v) for k, v in self.get_params(False).items() if k.endswith("_weight")}
        return {**super()._design(labels), **weights, "task": task}

    def _learned(self, code: Tensor) -> Tensor:
        """Return the network's outputs that the readout reads."""
        return self._model.score(code)

    def _linear(self, x: np.ndarray) -> np.ndarray:
        """Return what the readout reads beside them."""
        return x[:, :0]

    def _fit_readout(self, outputs: Outputs, labels: Labels, split: Split, read: Reader) -> Readout:
        if not is_classifier(self):
            return Readout(link="identity", target=np.eye(2, 1))
        return from_logits(outputs.learned.shape[1])

    def _held_fixed(self, labels: Labels) -> np.ndarray:
        """Return the attribute columns that a traversal must be kept from changing."""
        return labels.s[:, :0]

    def _take_labels(
        self, X: Any, y: Any, sensitive_features: Any, sample_weight: Any
    ) -> tuple[Any, Labels]:
        sensitive_features = self._take_attributes(X, sensitive_features)
        X, labels = self._label(self._features_of(X), y, sensitive_features, sample_weight)
        if sensitive_features is None and self._uses_attributes:
            warnings.warn(
                f"{type(self).__name__} was given no attributes, so nothing constrains it. Pass "
                "sensitive_features to fit, or set sensitive_columns.",
                NoSensitiveFeaturesWarning,
                stacklevel=4,
            )
        elif both := [name for name in getattr(X, "columns", []) if name in self.sensitive_kinds_]:
            warnings.warn(
                f"X has {preview(both)} among its features, so predictions will need and use the "
                "attribute itself. Drop it from X, or name it in sensitive_columns instead.",
                FairnessWarning,
                stacklevel=4,
            )
        return X, labels

    def _label(
        self, X: Any, y: Any, sensitive_features: Any, sample_weight: Any
    ) -> tuple[Any, Labels]:
        """Return the rows of X that have a weight, and what is known of them."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        check_aligned(X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight)
        weights, X, y, sensitive_features = keep_weighted(sample_weight, X, y, sensitive_features)
        y, labelled, attributes = find_labelled(
            y, sensitive_features, classes=is_classifier(self), semi_supervised=self.semi_supervised
        )
        y = self._encode_target(y, some_unlabelled=not labelled.all())
        self.sensitive_kinds_ = attributes.kinds
        return X, join_labels(y, labelled, attributes, weights)

    def _take_attributes(self, X: Any, sensitive_features: Any) -> Any:
        self._not_features: list[Any] = []
        if self.sensitive_columns is None:
            return sensitive_features
        if sensitive_features is not None:
            raise ValueError(
                "The attributes were given twice, as sensitive_columns and as sensitive_features. "
                "Use one of the two."
            )
        columns = take_columns(X, self.sensitive_columns)
        self._not_features = columns.columns.tolist()
        return columns

    def _features_of(self, X: Any) -> Any:
        if isinstance(X, pd.DataFrame) and self._not_features:
            X = X.drop(columns=self._not_features, errors="ignore")
        return super()._features_of(X)

    def _conclude(self, labels: Labels, split: Split, read: Reader) -> None:
        outputs = self._outputs_on(read, len(labels.y))
        self._adopt(self._fit_readout(outputs, labels, split, read), outputs, labels)

    def _outputs_on(self, read: Reader, n_rows: int) -> Outputs:
        both = partial(self._pool, lambda code: torch.cat([code, self._learned(code)], 1))
        code, learned = np.hsplit(self._map(both, read, n_rows), [self._code_width])
        return Outputs(code, learned, self._map(self._linear, read, n_rows))

    def _adopt(self, readout: Readout, outputs: Outputs, labels: Labels) -> None:
        """Predict with this readout from now on, and traverse along it."""
        self._readout, rows = readout, labels.labelled
        scores = self._to_scores(read_out(readout, np.hstack([outputs.learned, outputs.linear])))
        self._paths: Paths = find_paths(
            outputs.code[rows],
            scores[rows],
            self._held_fixed(labels)[rows],
            labels.weights_of(rows),
        )

    def _represent(self, x: np.ndarray) -> np.ndarray:
        return self._pool(self._model.represent, x)

    def _features(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([self._pool(self._learned, x), self._linear(x)])

    def _outputs(self, x: np.ndarray) -> np.ndarray:
        return read_out(self._readout, self._features(x))

    def _frames(self, targets: ArrayLike, direction: Direction, label: Any) -> np.ndarray:
        check_is_fitted(self)
        values = np.atleast_1d(np.asarray(targets, dtype=np.float64))
        if values.ndim != 1 or not values.size or not np.isfinite(values).all():
            raise ValueError(f"targets must be a list of finite numbers; got {targets!r}.")
        code = walk(self._paths, *self._locate(values, label), direction)
        return self._map(self._decode, code.__getitem__, len(code))
