"""Network estimators of a target: what they give the fit, and their traversals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from fairproj._base.estimator import Estimator, design_task
from fairproj._base.fingerprints import find_checkpoint
from fairproj._base.predictor import FIELDS, Predictor
from fairproj._base.reading import target_of
from fairproj._data.balancing import unconfound
from fairproj._data.containers import with_index_of
from fairproj._data.default_class import default_class
from fairproj._data.labels import Gaps, Labels, read_labels
from fairproj._effects.frames import Direction, Per, find_effects, find_frames, read_label
from fairproj._effects.saliency import Saliency
from fairproj._learners import HeldOut, Learner, OfRows, Sample, TrainingData
from fairproj._limits.binding import criterion_of, limited_columns
from fairproj._limits.rule import Rule, as_it_is, read_out, to_scores
from fairproj._limits.start import floored
from fairproj._training.network import Network, NetworkOutputs


@dataclass(kw_only=True, repr=False, eq=False)
class Supervised(Estimator, Predictor):
    """What regressors and classifiers share."""

    sensitive_columns: Sequence[str] | None = None
    semi_supervised: bool = False

    _fields = (*Estimator._fields, *FIELDS, "_effects", "_highest_class")
    _highest_class = None

    def traverse(
        self,
        targets: ArrayLike,
        *,
        per: Per = "prediction",
        direction: Direction = "pattern",
        label: Any = None,
    ) -> Any:
        """Return the average input at each given value of y, or of the prediction.

        Parameters
        ----------
        targets : array-like of shape (n_frames,)
            Values in y's units. For a classifier they are probabilities or, per target, from 0
            (not of the class) to 1 (of it).
        per : {"prediction", "target"}, default="prediction"
            "target" follows y itself, with the limited attributes fixed: it is the adjusted
            least-squares map, and the one to report. "prediction" decodes the inputs that the
            model would predict each value for. The weaker the model, the more that magnifies the
            effect, so it warns beyond the range of the predictions.
        direction : {"pattern", "projection"}, default="pattern"
            "pattern" follows the covariance with the prediction, or with y. "projection" follows
            the weights that read the prediction from the code, as Eq. 6 of the projection-wise
            disentangling paper does. Those weights also cancel noise, so the frames then show
            things that are not the effect.
        label : class label, default=None
            The class that the targets are about. None is the last of ``classes_`` or, if y was an
            ordered categorical, its last category. A warning names the class if those differ.

        Returns
        -------
        frames : ndarray or DataFrame
            One input for each target, in X's own shape and units.
        """
        x = self._frames(targets, per=per, direction=direction, label=self._class_meant(label))
        return self.inputs_._restore(x)

    def effect(
        self,
        low: float,
        high: float,
        *,
        per: Per = "prediction",
        direction: Direction = "pattern",
        label: Any = None,
    ) -> Any:
        """Return the result of `traverse` at `high` minus that at `low`, shaped as one row of X.

        With ``per="target"`` that is the change in X for a change in y, at fixed attributes. A
        table's two-level column gives the change in its later level's share. One with more levels
        gives the share of rows that change level.
        """
        x = self._frames([low, high], per=per, direction=direction, label=self._class_meant(label))
        return self.inputs_._difference(x)

    def saliency(self, X: Any, *, label: Any = None) -> Any:
        """Return how strongly each value of each row moves that row's prediction.

        For a vertex or a pixel it is the size of the prediction's slope, per unit of X. For a
        table's column it is how far the prediction moves when that column is set to its average.
        The prediction is in y's units or, for a classifier, is the log-odds. The map shows where
        the model looks, which need not be what causes y.

        Parameters
        ----------
        X : array-like or DataFrame
            The rows, as for ``predict``.
        label : class label, default=None
            The class whose log-odds are meant. None is the same class as in `traverse`.

        Returns
        -------
        saliency : ndarray or DataFrame
            Numbers of at least zero in X's shape, without any ``sensitive_columns``. A mesh's
            slopes are taken once its gaps are filled and, under ``align``, once it is aligned.
            They are NaN at the gaps.
        """
        check_is_fitted(self)
        if not self.inputs_._keeps_values:
            raise ValueError(
                "A pretrained encoder's features are not traced back to the pixels, so it has no "
                "saliency. Fit with Image(encoder=None)."
            )
        target, (learners, outputs, first_fold) = target_of(self), self._prediction_path()
        # Either of two classes gives the same sizes.
        label = label if len(getattr(self, "classes_", ())) == 2 else self._class_meant(label)
        column, unit = read_label(target, label), target.scale if target.classes is None else 1

        def score(features: np.ndarray) -> np.ndarray:
            scores = to_scores(outputs(features))  # one column serves both of two classes
            return unit * scores[:, min(column, scores.shape[1] - 1)]

        sample = self._read(X)
        slopes = sample.by_parts(Saliency(learners, score, self.inputs_._columns, first_fold))
        return with_index_of(X, self.inputs_._as_saliency(slopes, sample.X))

    def _class_meant(self, label: Any) -> Any:
        if label is not None or not is_classifier(self):
            return label
        return default_class(self.classes_.tolist(), self._highest_class)

    def _prediction_path(self) -> tuple[list[Learner], OfRows, bool]:
        """Return the learners, the outputs given theirs, and whether the first fold gives them."""
        return self._learners, partial(read_out, self._rule), self._uses_one_fold

    def _design(self, labels: Labels) -> dict[str, Any]:
        task = design_task(labels, within_target=criterion_of(self) == "separation")
        weights = {k: float(v) for k, v in self.get_params(False).items() if k.endswith("_weight")}
        return {**super()._design(labels), **weights, "task": task}

    def _prepare(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[TrainingData, list[Learner]]:
        X, solves = self._accept(X), self._limits() is not None
        options = {"classes": is_classifier(self), "semi_supervised": self.semi_supervised}

        def read(gaps: Gaps) -> TrainingData:
            return self._training_data(*read_labels(X, y, **given, gaps=gaps, **options))

        network = NetworkOutputs(solves, train=self._train_beside)
        if not solves:
            return read("unlabel" if self.semi_supervised else "refuse"), [network]
        data = read("keep")
        if self.checkpoint_dir and self.semi_supervised and data.labels.has_gaps:
            # A checkpoint may hold such rows as unlabelled, and must end as it began.
            data = read("unlabel")
            checkpoint = find_checkpoint(self, data.seed, self._rows(data.sample), data.labels)
            data = data if checkpoint and checkpoint.path.exists() else read("keep")
        return data, [*self._candidates(data), network]

    def _learn(self, data: TrainingData, candidates: list[Learner]) -> None:
        self._highest_class = data.labels.target.highest
        super()._learn(data, candidates)

    def _train_beside(self, data: TrainingData, known: HeldOut) -> Network:
        # From raw pixels a network learns the easiest cue first, and under a skew that is the
        # attribute. Where there is a linear view, the solve has all of X to undo that with.
        limits, weights = self._limits(), data.labels.weights
        limited = limited_columns(limits or [], data.labels)
        by_class = criterion_of(self) == "separation" and is_classifier(self)
        if by_class and limited.any() and not self.inputs_._has_linear_view:
            weights = unconfound(data.labels, limited)
        return self._train(data, weights, None if limits is None else known)

    def _unsolved_rule(self, held_out: HeldOut) -> Rule:
        if not self._network.model.scores_are_predictions:
            return super()._unsolved_rule(held_out)
        [scores] = held_out.outputs.values()
        rule = as_it_is(scores.shape[1], classes=is_classifier(self))
        return floored(rule, held_out.labels.target, held_out.labels.numbers)

    def _finish(self, held_out: HeldOut) -> str:
        held = limited_columns(self._limits(), held_out.labels)
        within = criterion_of(self) == "separation"
        self._effects = find_effects(
            self._network, held_out, self._rule, held, within_target=within
        )
        if self._is_bounded or any(k.name == NetworkOutputs.name for k in self._learners):
            return ""
        return (
            "the network's outputs were dropped, as the held-out rows did not show that they help, "
            f"so the prediction is {self._learners[-1].wording}"
        )

    def _marks(self, sample: Sample) -> np.ndarray:
        return self._network.encode(sample)

    def _represent(self, sample: Sample) -> np.ndarray:
        network = self._network
        return network.seen(sample).map(partial(network.pool, network.model.represent))

    @property
    def _frames(self) -> Any:
        check_is_fitted(self)
        return partial(find_frames, self._network, self._effects, target_of(self))
