"""Every estimator of a target: its one `fit`, and its predictions. No torch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin

from fairproj._base import reading
from fairproj._data.containers import plain
from fairproj._data.duplicates import warn_of_duplicates
from fairproj._data.labels import Labels
from fairproj._data.targets import read_target
from fairproj._learners import HasLearners, HeldOut, Learner, Sample, TrainingData, predict_all
from fairproj._learners.memorised import MEMORISED, leave_footprint, recognise
from fairproj._learners.selection import keep_useful
from fairproj._limits.advice import report
from fairproj._limits.rule import Rule, merits, read_out, scale_of, to_scores
from fairproj._limits.solve import solve
from fairproj.limits import Limit

_SOME_VALUES = 128  # of a row are enough to tell it from others
_ONE_FOLD = (
    "the folds' models recall their own rows, so the training data cannot show whether their "
    "average would keep the limits on new rows; one of them predicts alone instead, and a model "
    "that overfits less would be more accurate"
)

FIELDS: tuple[str, ...] = (*reading.FIELDS, "classes_", "_y_mean", "_y_scale", "sensitive_kinds_")
FIELDS += ("_footprint", "_learners", "_rule", "_report", "_uses_one_fold")


class Predictor(HasLearners, ABC):
    """Fits some learners, and solves a rule on what they make of rows that they have not seen.

    A subclass says how X is read and which learners to try, in the methods that end this class.
    """

    sensitive_columns: Any
    _uses_attributes: ClassVar[bool] = True
    _uses_one_fold = False
    # Groups are asked for, since a fit that silently ignored them would leak.
    __metadata_request__fit: ClassVar = {"sensitive_features": True, "groups": True}

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sensitive_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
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
            ``sensitive_columns`` is set. In a fit that enforces limits, a row that lacks an
            attribute is still used to learn y.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in the training and in the limit. Only the ratios matter,
            and a row of weight zero is left out.
        groups : array-like of shape (n_samples,), default=None
            Each row's person or family. The rows of one group are never split between training
            and held-out rows, and confidence intervals allow for their being correlated.
        """
        return self._fit(X, y, sensitive_features, sample_weight=sample_weight, groups=groups)

    def _fit(self, X: Any, y: Any, attributes: Any, /, **given: Any) -> Self:
        with reading.unchanged_on_failure(self):
            attributes, self._not_features = reading.take_attributes(
                X, attributes, self.sensitive_columns
            )
            data, candidates = self._prepare(X, y, {"sensitive_features": attributes, **given})
            reading.remember_labels(self, data.labels)
            if self._uses_attributes:
                reading.warn_of_attributes(self, data.sample.X, data.labels)
            self._learn(data, candidates)
        return self

    def _learn(self, data: TrainingData, candidates: list[Learner]) -> None:
        self._conclude(fit_learners(self, data, candidates, self._limits()))
        self._footprint = leave_footprint(self._marks((data.given or data).sample), data)

    def _conclude(self, held_out: HeldOut) -> None:
        """Find the rule that predicts from these learners."""
        self._learners = list(held_out.outputs)
        self._solve(held_out, self._limits())

    def _solve(self, held_out: HeldOut, limits: list[Limit] | None) -> None:
        if limits is None:
            self._rule = self._unsolved_rule(held_out)
            self.__dict__.pop("_report", None)
            self._finish(held_out)
            return
        selection = reading.selection_of(self, held_out.labels.target)
        deployed = held_out.as_deployed(first_alone=False)
        solution = solve(deployed.estimates, limits, selection)
        self._uses_one_fold = solution.hides_its_mean()
        if self._uses_one_fold:
            deployed = held_out.as_deployed(first_alone=True)
            solution = solve(deployed.estimates, limits, selection)
        self._rule = solution.rule
        notes = [self._finish(deployed), _ONE_FOLD * self._uses_one_fold]
        self._report = report(solution, notes, self._doubt(held_out))

    def _held_out(self, sample: Sample, labels: Labels) -> HeldOut:
        """Return the outputs to solve on again: out of fold, if these are the rows of the fit."""
        learners = self._learners_to_solve_on(sample, labels)
        with_folds = partial(self._with_folds, sample, labels)
        suspicions = (learner.seems_trained_on(sample, labels) for learner in learners)
        marks = self._marks(sample)
        data, memorised = recognise(self._footprint, marks, labels, with_folds, suspicions)
        if data is None:
            outputs = {learner: learner.predict(sample) for learner in learners}
            return HeldOut(sample, labels, outputs, memorised, is_new=not memorised)
        held_out = HeldOut.of(data)
        for learner in learners:
            held_out = held_out.adding(learner, data)
        return keep_useful(held_out)

    def _outputs(self, X: Any) -> np.ndarray:
        return self._read(X).by_parts(self._rule_on)

    def _rule_on(self, sample: Sample) -> np.ndarray:
        return read_out(self._rule, self._features(sample))

    def _features(self, sample: Sample) -> np.ndarray:
        return predict_all(self._learners, sample, first_fold=self._uses_one_fold)

    def _limits(self) -> list[Limit] | None:
        """Return the limits to solve for, or None if the fit ends with no solve."""
        return None

    def _unsolved_rule(self, held_out: HeldOut) -> Rule:
        return held_out.estimates.free

    def _finish(self, held_out: HeldOut) -> str:
        """Do what follows from the rule, and return any note for `limits_`."""
        return ""

    def _doubt(self, held_out: HeldOut) -> str:
        """Say why these rows cannot show that any limit is met, if they cannot."""
        return MEMORISED * held_out.memorised

    def _learners_to_solve_on(self, sample: Sample, labels: Labels) -> list[Learner]:
        return self._learners

    @abstractmethod
    def _prepare(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[TrainingData, list[Learner]]:
        """Read the arguments of `fit`, and return them beside the learners to try."""

    @abstractmethod
    def _read(self, X: Any) -> Sample:
        """Check X against what the fit has learned of it."""

    @abstractmethod
    def _with_folds(self, sample: Sample, labels: Labels) -> TrainingData:
        """Return the rows in the folds that the fit would have given them."""

    @abstractmethod
    def _marks(self, sample: Sample) -> np.ndarray:
        """Return numbers by which the rows can be known again."""


def fit_learners(
    estimator: Any, data: TrainingData, candidates: list[Learner], limits: list[Limit] | None
) -> HeldOut:
    """Check the rows, fit each candidate, and return the outputs of those that help."""
    check_rows(estimator, data, limits)
    held_out = HeldOut.of(data)
    for candidate in candidates:
        if learner := candidate.fit(data, held_out):
            held_out = held_out.adding(learner, data)
    return keep_useful(held_out)


def check_rows(estimator: Any, data: TrainingData, limits: list[Limit] | None) -> None:
    if limits is not None:
        reading.check_solvable(estimator, limits, data)
    if data.labels.groups is None and data.labels.attributes.kinds:
        warn_of_duplicates(telling_values(data.sample, use_view=limits is not None))


def telling_values(sample: Sample, *, use_view: bool) -> np.ndarray:
    """Return values in which to look for copies of rows. A solve needs the view in any case."""
    if use_view and sample.view.size:
        return sample.view
    return sample.map(lambda x: np.nan_to_num(x[:, :: sample.width // _SOME_VALUES + 1]))


class Regressing(RegressorMixin):
    _outputs: Any
    _rule: Rule
    _y_mean: float
    _y_scale: float

    def predict(self, X: Any) -> np.ndarray:
        """Predict y, in its own units."""
        outputs, zero = self._outputs(X)[:, 0], scale_of(self._rule).zero
        if np.isfinite(zero) and self._y_scale:  # measured from there, no rounding goes below it
            return (outputs - zero) * self._y_scale
        return outputs * self._y_scale + self._y_mean

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions."""
        read_target(y)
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
        read_target(y)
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


@dataclass(kw_only=True, repr=False, eq=False)
class Selecting:
    """The parameters of a classifier whose decisions can be limited."""

    selection_rate: float | None = None
    pos_label: Any = None
