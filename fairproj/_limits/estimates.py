"""What the features tell of y and of the attributes. Every solve is built from these."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from fairproj._data.folds import line_up
from fairproj._data.labels import Labels
from fairproj._data.moments import HARMLESS, is_lower, mean, standardise
from fairproj._data.ties import tied_blocks
from fairproj._limits.ridge import Ridge, apply, constant
from fairproj._limits.rule import Rule, link, scale_of, with_logs
from fairproj._limits.start import Start, floored, own_rule

_FOLDS = 20


class Fit(NamedTuple):
    """An affine map of the features, and its values on the held-out rows.

    `values(True)` are cross-fitted where the rows are few for the features, so that they hold
    nothing that the regression memorised.
    """

    affine: np.ndarray
    values: Callable[[bool], np.ndarray]


class Nudges(NamedTuple):
    """Changes to some of the features, by which a solve sees what `predict` does differently.

    Each but the last gives a row the outputs of one of the folds that trained on it. The last gives
    it theirs as `predict` joins them. What they have memorised cancels in the difference, which
    corrects the held-out decisions much as in Burman (1989).
    """

    columns: np.ndarray
    changes: np.ndarray  # (folds, rows, columns)

    def with_logs(self, rule: Rule, features: np.ndarray) -> Nudges:
        """Add the changes that these make to the logarithms that a rule takes."""
        plain, moved, changes = with_logs(rule, features), features.copy(), []
        columns = np.append(self.columns, np.ones(rule["logs"].shape[1], dtype=bool))
        for change in self.changes:
            moved[:, self.columns] = features[:, self.columns] + change
            changes.append((with_logs(rule, moved) - plain)[:, columns])
        return Nudges(columns, np.stack(changes))


class Estimates:
    """Regressions on held-out features, which get a unit ridge penalty at the given `scale`.

    What all limits share is done once, here. `free` is the rule with no limit, and η its target:
    a model's own output if there is a `start`, and otherwise a regression of y.
    """

    def __init__(
        self,
        features: np.ndarray,
        scale: np.ndarray,
        labels: Labels,
        nudges: Nudges | None = None,
        start: Start | None = None,
    ) -> None:
        self.nudges, self.start, self.is_number = nudges, start, labels.y.shape[1] == 1
        self.labels, self.y, self.weights = labels, labels.y, labels.weights
        self._scale, self.features = scale, features * scale
        self._folds = line_up(labels, np.random.default_rng(0)) % _FOLDS
        self._ridges: dict[bytes, Ridge] = {}
        self._fits: dict[bytes, Fit] = {}
        self.eta, self.free = self._start_from(start, features) if start else self._regress_y()
        self.scale = scale_of(self.free)

    @property
    def level(self) -> float:
        """The mean that a regressor's predictions keep: a model's own, or else y's."""
        own = link(self.free, self.eta.values(False), self.y) if self.start else self.y
        return mean(own, self.weights).item()

    def regress(self, values: np.ndarray, rows: np.ndarray) -> Fit:
        """Predict the values of some rows. The fit has values for the other rows too."""
        key = hashlib.sha256(rows.tobytes() + values.tobytes()).digest()
        if key not in self._fits:
            self._fits[key] = self._regress(values[rows], rows)
        return self._fits[key]

    def shows(self, columns: np.ndarray, rows: np.ndarray) -> bool:
        """Whether the features predict these columns, out of fold, better than their mean does."""
        ridge, labels = self._ridge(rows), self.labels.take(np.flatnonzero(rows))
        truth = standardise(columns[rows], ridge.weights)
        left = truth - apply(ridge.regress(truth), self.features[rows])
        left += self._optimism(rows, left, np.ones(len(left)), always=True)
        return is_lower((left**2).sum(1), (truth**2).sum(1), labels.weights, labels.groups)

    def _regress_y(self) -> tuple[Fit, Rule]:
        everyone, labels = np.ones(len(self.y), dtype=bool), self.labels
        eta = self.regress(self.y, everyone) if self.is_number else self._classify(everyone)
        rule = Rule(link="identity" if self.is_number else "softmax", target=eta.affine)
        return eta, floored(rule, labels.target, labels.numbers)

    def _start_from(self, start: Start, features: np.ndarray) -> tuple[Fit, Rule]:
        rule = own_rule(start, features, self.labels)
        extended = with_logs(rule, features)
        values = apply(rule["target"], extended)
        if n_logs := extended.shape[1] - features.shape[1]:  # which no regression reads
            self._scale = np.pad(self._scale, (0, n_logs))
            self.features = extended * self._scale
            self.nudges = self.nudges and self.nudges.with_logs(rule, features)
        return Fit(rule["target"], lambda crossed: values), rule

    def _regress(self, known: np.ndarray, rows: np.ndarray) -> Fit:
        ridge = self._ridge(rows)
        centre = mean(known, ridge.weights)
        affine = ridge.regress(known - centre)
        affine[-1] += centre

        @cache
        def values(crossed: bool) -> np.ndarray:
            fitted = apply(affine, self.features)
            if crossed:
                fitted[rows] -= self._optimism(rows, known - fitted[rows], np.ones(len(known)))
            return fitted

        return Fit(self._unscaled(affine), values)

    def _ridge(self, rows: np.ndarray) -> Ridge:
        if (key := np.packbits(rows).tobytes()) not in self._ridges:
            features = self.features if rows.all() else self.features[rows]
            self._ridges[key] = Ridge(features, self.weights[rows] / self.weights[rows].mean())
        return self._ridges[key]

    def _classify(self, rows: np.ndarray) -> Fit:
        ridge, n_classes = self._ridge(rows), self.y.shape[1]
        affine = constant(np.log(mean(self.y, self.weights)), len(self._scale))
        if ridge.axes.size:
            model = LogisticRegression(solver="newton-cholesky")
            turned = (self.features - ridge.centre) @ ridge.axes
            model.fit(turned, self.y.argmax(1), sample_weight=self.weights)
            slopes = ridge.axes @ model.coef_.T
            affine = np.vstack([slopes, model.intercept_ - ridge.centre @ slopes])
            affine = np.pad(affine, [(0, 0), (n_classes - affine.shape[1], 0)])

        @cache
        def values(crossed: bool) -> np.ndarray:
            logits = apply(affine, self.features)
            p, share = softmax(logits, axis=1), 1 if n_classes == 2 else 1 - 1 / n_classes
            for k in ([1] if n_classes == 2 else range(n_classes)) if crossed else ():
                errors, curvature = (self.y - p)[:, [k]], p[:, k] * (1 - p[:, k])
                logits[:, [k]] -= share * self._optimism(rows, errors, curvature)
            return logits

        return Fit(self._unscaled(affine), values)

    def _optimism(
        self, rows: np.ndarray, errors: np.ndarray, curvature: np.ndarray, *, always: bool = False
    ) -> np.ndarray:
        """Return how far each row's fitted value owes to its own fold.

        It is one Newton step of the fit without that fold, and so exact for least squares. The
        intercept stays: refitted, it would make a guess of pure noise oppose the truth.
        """
        ridge, optimism = self._ridge(rows), np.zeros_like(errors)
        if not always and ridge.variances.sum() < HARMLESS * np.sqrt(len(errors)):
            return optimism
        curvature, folds = curvature * ridge.weights, self._folds[rows]
        x = self.features[rows]
        x = (x - mean(x, curvature)) @ ridge.axes
        hessian = (x.T * curvature) @ x + np.eye(x.shape[1])
        for fold in np.unique(folds):
            own, pull = x[folds == fold], (errors * ridge.weights[:, None])[folds == fold]
            without = hessian - (own.T * curvature[folds == fold]) @ own
            optimism[folds == fold] = own @ np.linalg.solve(without, own.T @ pull)
        # Folds would split the ties that a rule must keep.
        return optimism if always else optimism * self._is_untied[rows, None]

    @cached_property
    def _is_untied(self) -> np.ndarray:
        return tied_blocks(self.features, self.labels.groups) < 0

    def _unscaled(self, affine: np.ndarray) -> np.ndarray:
        return affine * np.append(self._scale, 1)[:, None]
