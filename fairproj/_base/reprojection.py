"""Solving a fitted model's last step again, with no retraining."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from fairproj._base.fingerprints import digest, sketch
from fairproj._base.labels import Labels
from fairproj._base.limited import Limited, solver_on
from fairproj._base.supervised import Outputs
from fairproj._data.frames import preview, take_columns
from fairproj._projection import Readout, Solver, check_size
from fairproj._training.batches import Split, draw_split
from fairproj.exceptions import FairnessWarning
from fairproj.inputs._kind import Reader
from fairproj.nn.model import Model


@dataclass(frozen=True)
class Site:
    """Labelled rows that the trained networks have been run on."""

    labels: Labels
    outputs: Outputs
    learned: np.ndarray  # as new rows would have them
    rows: np.ndarray  # those to solve on

    @cached_property
    def solver(self) -> Solver:
        return solver_on(self.learned, self.outputs.linear, self.labels, self.rows)


# For each trained network, the rows that were last solved on. They live here and are never saved.
_latest: WeakKeyDictionary[Model, tuple[str, Site]] = WeakKeyDictionary()


class Reprojectable(Limited):
    def reproject(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sensitive_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        max_correlation: float | Mapping[str, float],
    ) -> Self:
        """Return a new fitted estimator, with the last step solved again on these rows.

        The networks are shared and not retrained, and this estimator is left as it is.

        Parameters
        ----------
        X, y : as in `fit`
            Either exactly the rows of `fit`, in their order, or rows that it never saw, such as a
            new site's. The former are recognised, and solved on out of fold. Only a part of them
            would pass for new, and what the networks memorised would then loosen the limit.
        sensitive_features : array-like, default=None
            All of the attributes, some of them, or others. None takes ``sensitive_columns``.
        sample_weight : array-like of shape (n_samples,), default=None
            As in `fit`.
        max_correlation : float or dict
            The new limit. In a dict by attribute, those left out are free.
        """
        check_is_fitted(self)
        if max_correlation is None:
            raise ValueError(
                "reproject needs a number or a dict as max_correlation. For the paper's method, "
                "fit with max_correlation=None; for no limit, pass 1."
            )
        new = self._sharing_networks()
        new.max_correlation, new._is_solved = copy.copy(max_correlation), True
        new._check_parameters()
        new._solve_again(self._revisit(new, X, y, sensitive_features, sample_weight)[0])
        return new

    def _revisit(
        self, new: Reprojectable, X: Any, y: Any, sensitive_features: Any, sample_weight: Any
    ) -> tuple[Site, Reader]:
        """Read some rows for `new`, a copy of this estimator, to solve on."""
        X, labels = new._label(
            self._features_of(X), y, self._attributes_in(X, sensitive_features), sample_weight
        )
        new._check_same_task(self, labels)
        read, n_rows = new._read(X)
        setting = np.array(
            [repr((new._is_solved, labels.attributes.columns, labels.attributes.kinds))]
        )
        given = setting, labels.y, labels.s, labels.weights
        key = digest(chain(given, map(read, self._blocks(n_rows))))
        known, site = _latest.get(self._model, (None, None))
        if site is None or known != key:
            outputs = new._outputs_on(read, n_rows)
            learned, rows = outputs.learned, labels.labelled
            if new._is_solved and (split := self._split_if_trained_on(outputs.code, labels)):
                learned, rows = new._unmemorised(outputs, labels, split, read)
            site = Site(labels, outputs, learned, rows)
            _latest[self._model] = key, site
        return site, read

    def _solve_again(self, site: Site) -> None:
        readout = self._readout
        if self._is_solved:
            readout = self._solve(site.solver, site.labels, site.rows)
        self._adopt(readout, site.outputs, site.labels)

    def _fit_readout(self, outputs: Outputs, labels: Labels, split: Split, read: Reader) -> Readout:
        self._sketch, self._split_digest = sketch(outputs.code), _digest_of(split)
        return super()._fit_readout(outputs, labels, split, read)

    def _sharing_networks(self) -> Self:
        shared = {name: vars(self)[name] for name in ("_model", "inputs_", "callbacks")}
        others = {name: value for name, value in vars(self).items() if name not in shared}
        new = object.__new__(type(self))
        new.__dict__ = copy.deepcopy(others) | shared
        return new

    def _attributes_in(self, X: Any, sensitive_features: Any) -> Any:
        if sensitive_features is not None:
            return sensitive_features
        if self.sensitive_columns is None:
            raise ValueError(
                "There are no attributes to limit. Pass sensitive_features, as in fit."
            )
        return take_columns(X, self.sensitive_columns)

    def _check_same_task(self, fitted: Reprojectable, labels: Labels) -> None:
        if not is_classifier(self):
            return
        given, known = vars(self)["classes_"], vars(fitted)["classes_"]
        if given.tolist() != known.tolist():
            raise ValueError(
                f"y has the classes {preview(given)}, but the model was fitted on "
                f"{preview(known)}. Give rows of each of those, and of no other."
            )
        self.classes_ = known
        n_limited = int((self._limits(labels) < 1).sum())
        check_size(len(known), n_limited, within_target=self.criterion == "separation")

    def _split_if_trained_on(self, code: np.ndarray, labels: Labels) -> Split | None:
        same_rows, same_order = np.isclose(sketch(code), self._sketch, rtol=0, atol=1e-6).all(1)
        if not same_rows:
            return None
        split = draw_split(self._folds, labels.y, labels.labelled)[0]
        if same_order and _digest_of(split) == self._split_digest:
            return split
        warnings.warn(
            "These are the rows that the model was trained on, but in another order or with other "
            "labels, so it cannot tell which were held out. What it memorised may loosen the "
            "limit. Pass them as in fit, or pass new rows.",
            FairnessWarning,
            stacklevel=4,
        )
        return None


def _digest_of(split: Split) -> str:
    return digest([split.valid.astype("<i8")])
