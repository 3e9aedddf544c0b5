"""Network estimators of a target: their one `fit`, and their traversals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from fairproj._base.estimator import Estimator, Study
from fairproj._base.fingerprints import find_checkpoint
from fairproj._base.footprint import MEMORISED, leave_footprint
from fairproj._base.outputs import Features, Outputs
from fairproj._base.reading import (
    check_solvable,
    remember_labels,
    take_attributes,
    target_of,
    unchanged_on_failure,
    warn_of_attributes,
)
from fairproj._data.balancing import unconfound
from fairproj._data.blocks import by_blocks
from fairproj._data.folds import crossed
from fairproj._data.labels import Gaps, Labels, read_labels
from fairproj._effects.frames import Per, find_frames
from fairproj._effects.paths import Direction
from fairproj._limits.advice import report
from fairproj._limits.binding import criterion_of, limited_columns
from fairproj._limits.rule import as_it_is, read_out
from fairproj._training.magnitudes import find_magnitudes, with_sizes
from fairproj._training.texture_heads import TextureHeads, fit_heads
from fairproj._training.trial import Baseline
from fairproj.limits import Limit


@dataclass(kw_only=True, repr=False, eq=False)
class Supervised(Estimator):
    """What regressors and classifiers share."""

    sensitive_columns: Sequence[str] | None = None
    semi_supervised: bool = False

    _uses_attributes: ClassVar[bool] = True
    _magnitudes = None  # or a Network; a model of format 1 has none
    _texture_heads = None  # or TextureHeads; likewise
    # Groups are asked for, or a search that routes them to its splitter would refuse to run.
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
            ``sensitive_columns`` is set. In a fit that ends with a solve, a row that lacks an
            attribute still trains the target.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in the training and in the limit. Only the ratios matter,
            and a row of weight zero is left out.
        groups : array-like of shape (n_samples,), default=None
            Each row's person or family. The rows of one group are never split between training,
            validation and the solve, and count as one in a margin.
        """
        with unchanged_on_failure(self):
            attributes, named = take_attributes(X, sensitive_features, self.sensitive_columns)
            X, limits = self._accept(X, named), self._limits()
            study = self._read_study(X, y, attributes, sample_weight, groups)
            labels, split = study.labels, study.split
            remember_labels(self, labels)
            if self._uses_attributes:
                warn_of_attributes(self, X, labels)
            only_held_out = split.valid.size and not self.inputs_._has_linear_view
            if limits is not None:
                check_solvable(self, limits, labels, split.valid[0] if only_held_out else None)

            self._magnitudes, self._texture_heads, baseline = None, None, None
            if limits is not None and only_held_out:
                self._texture_heads = self._fit_texture_heads(X, study)
            if limits is not None and self.inputs_._starts_linear and split.valid.size:
                baseline = self._fit_baseline(study)
            self._train(study, self._training_weights(labels), baseline)

            outputs = self._features(limits is not None).outputs_on(study.inputs.read, labels)
            self._footprint = leave_footprint(outputs.code, split.valid)
            if groups is None and labels.attributes.kinds:
                outputs.warn_of_duplicates()
            self._conclude(outputs if limits is None else outputs.unmemorised(self._folds))
        return self

    def traverse(
        self,
        targets: ArrayLike,
        *,
        per: Per = "prediction",
        direction: Direction = "pattern",
        label: Any = None,
    ) -> Any:
        """Return the average input at each given value of y, or of the prediction (Eq. 6).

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
            the weights that read the prediction from the code, as Eq. 6 does; those also cancel
            noise, so the frames show things that are not the effect.
        label : class label, default=None
            The class that the targets are about. None is the last of ``classes_``.

        Returns
        -------
        frames : ndarray or DataFrame
            One input for each target, in X's own shape and units.
        """
        x = self._frames(targets, per=per, direction=direction, label=label)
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
        """Return the frame of `traverse` at `high` less that at `low`, shaped as one row of X.

        With ``per="target"`` that is the change in X for a change in y, at fixed attributes. A
        table's two-level column gives the change in its later level's share. One with more levels
        gives the share of rows that change level.
        """
        x = self._frames([low, high], per=per, direction=direction, label=label)
        return self.inputs_._difference(x)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of ``transform``. `input_features` may include the attributes."""
        check_is_fitted(self)
        if input_features is not None:
            input_features = [name for name in input_features if name not in self._not_features]
        return super().get_feature_names_out(input_features)

    def _limits(self) -> list[Limit] | None:
        """Return the limits to solve for, or None if the fit ends with no solve."""
        return None

    def _design(self, labels: Labels) -> dict[str, Any]:
        task = {
            "n_classes": labels.y.shape[1] if is_classifier(self) else 0,
            "indicators": labels.attributes.indicators,
            "within_target": criterion_of(self) == "separation",
        }
        weights = {k: float(v) for k, v in self.get_params(False).items() if k.endswith("_weight")}
        return {**super()._design(labels), **weights, "task": task}

    def _read_study(self, *arguments: Any) -> Study:
        solves = self._limits() is not None

        def study(gaps: Gaps) -> Study:
            options = {"classes": is_classifier(self), "semi_supervised": self.semi_supervised}
            return self._study(*read_labels(*arguments, gaps=gaps, **options), cross_fit=solves)

        if not solves:
            return study("unlabel" if self.semi_supervised else "refuse")
        kept = study("keep")
        if not (self.checkpoint_dir and self.semi_supervised and kept.labels.has_gaps):
            return kept
        # A checkpoint of the first release took such rows as unlabelled, and must end as it began.
        old = study("unlabel")
        checkpoint = find_checkpoint(self, old.seed, old.inputs.rows, old.labels)
        return old if checkpoint and checkpoint.path.exists() else study("keep")

    def _fit_baseline(self, study: Study) -> Baseline:
        """Fit what is quick, from the linear view, for the costly network to beat."""
        labels, kind, folds = study.labels, self.inputs_, crossed(self._folds, study.labels)
        read, n_rows = study.inputs.read, len(labels.y)
        view = by_blocks(lambda rows: kind._linear_view(read(rows)), n_rows, kind.n_values_)
        if sizes := find_magnitudes(view, labels, folds, study.seed):
            self._magnitudes, view = sizes, with_sizes(view, sizes, folds)
        return Baseline.of(view, labels, study.split)

    def _fit_texture_heads(self, X: Any, study: Study) -> TextureHeads:
        kind, read = self.inputs_, study.inputs.read
        kind._learn_textures(X, np.random.default_rng(study.seed))

        def textures(rows: np.ndarray) -> np.ndarray:
            return by_blocks(
                lambda some: kind._textures(read(rows[some])), len(rows), kind.n_values_
            )

        return fit_heads(textures, study.labels, crossed(self._folds, study.labels))

    def _features(self, for_solve: bool) -> Features:
        return Features(
            self._network, self.inputs_, for_solve, self._magnitudes, self._texture_heads
        )

    def _training_weights(self, labels: Labels) -> np.ndarray:
        # From raw pixels a network learns the easiest cue first, and under a skew that is the
        # attribute. Where there is a linear view, the solve has all of X to undo that with.
        limited = limited_columns(self._limits() or [], labels)
        by_class = criterion_of(self) == "separation" and is_classifier(self)
        if by_class and limited.any() and not self.inputs_._has_linear_view:
            return unconfound(labels, limited)
        return labels.weights

    def _conclude(self, outputs: Outputs) -> None:
        """Find the rule that predicts from these outputs, and the effects along it."""
        limits, self._is_solved = self._limits(), outputs.features.for_solve
        self.__dict__.pop("_report", None)
        if limits is not None:
            solution = outputs.solve(self, limits)
            self._report = report(solution, outputs.note, memorised=outputs.note == MEMORISED)
            self._rule = solution.rule
        elif self._network.model.scores_are_predictions:
            self._rule = as_it_is(outputs.learned.shape[1], classes=is_classifier(self))
        else:
            self._rule = outputs.estimates.free
        within_target = criterion_of(self) == "separation"
        held = limited_columns(limits, outputs.labels)
        self._effects = outputs.effects(self._rule, held, within_target=within_target)

    def _represent(self, x: np.ndarray) -> np.ndarray:
        return self._network.pool(self._network.model.represent, x)

    def _rule_on(self, x: np.ndarray) -> np.ndarray:
        return read_out(self._rule, self._features(self._is_solved)(x))

    def _outputs(self, X: Any) -> np.ndarray:
        read, n_rows = self._read(X)
        return self._network.map(self._rule_on, read, n_rows)

    @property
    def _frames(self) -> Any:
        check_is_fitted(self)
        return partial(find_frames, self._network, self._effects, target_of(self))
