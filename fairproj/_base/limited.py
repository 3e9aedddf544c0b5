"""Network estimators whose last step is solved under limits."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.validation import check_is_fitted

from fairproj._arguments import check_choice, check_number
from fairproj._base import reprojection
from fairproj._base.bounding import Bounding, CodeOutputs
from fairproj._base.predictor import telling_values
from fairproj._base.reading import check_classes, selection_of
from fairproj._base.supervised import Supervised
from fairproj._codes import Inputs, encode
from fairproj._data.duplicates import warn_of_duplicates
from fairproj._data.labels import Labels
from fairproj._effects.bands import bootstrap_reach, flatten, make_band
from fairproj._effects.frames import Direction, Per, find_effects, find_frames, read_targets
from fairproj._effects.regression import Regression
from fairproj._learners import HeldOut, Learner, OfRows, Sample, usable_rows
from fairproj._learners.linear import LinearView
from fairproj._limits.binding import correlation_limits, criterion_of, limited_columns, read_limits
from fairproj._limits.rule import read_out
from fairproj._limits.solve import solve
from fairproj._training.network import NetworkOutputs
from fairproj.exceptions import FairnessWarning
from fairproj.limits import Limit

Criterion = Literal["independence", "separation"]


@dataclass(kw_only=True, repr=False, eq=False)
class Limited(Bounding, Supervised):
    """The model has a `score`, and `heads` if it was designed with them."""

    limits: Limit | Sequence[Limit] | None = None
    max_correlation: float | Mapping[str, float] | None = 0.01
    criterion: Criterion = "independence"

    _fields = (*Supervised._fields, "_code")

    limits_ = property(reprojection.limits_)
    reproject = reprojection.reproject

    def effect_band(
        self,
        X: Any,
        y: ArrayLike,
        low: float,
        high: float,
        *,
        sensitive_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        per: Per = "prediction",
        direction: Direction = "pattern",
        label: Any = None,
        confidence: float = 0.95,
        n_resamples: int = 200,
        random_state: int | np.random.RandomState | None = 0,
    ) -> Bunch:
        """Return the effect on these rows, a band around it, and where it is significant.

        The band excludes zero exactly where the mask is true. Neither allows for attributes that
        were not given, or for non-linear confounding. With ``per="target"``, the band is
        simultaneous over all values of X. With ``per="prediction"``, it is a pointwise bootstrap
        of the adjustment to the limits and of the traversal. The networks are not retrained, so
        it leaves out the noise of training them.

        Parameters
        ----------
        X, y, sensitive_features, sample_weight, groups
            As in `reproject`: exactly the rows of `fit`, or new ones. The rows of one group are
            resampled together.
        low, high, per, direction, label
            As in `effect`.
        confidence : float, default=0.95
            The level of the band, and of the mask over all values together.
        n_resamples : int, default=200
            The number of resamples, for the band and for the mask.
        random_state : int, RandomState or None, default=0
            Draws the resamples.

        Returns
        -------
        band : Bunch
            ``effect``, ``lower``, ``upper``, ``mask``, ``t`` and ``p``, each shaped as `effect`'s
            result. ``t`` tests whether X itself goes with y there, at fixed attributes, and ``p``
            is corrected for all the values together. The mask is true where ``p`` is at most
            ``1 - confidence`` and the effect is in the direction of ``t``.
        """
        check_is_fitted(self)
        check_number("confidence", confidence, 0.5, 0.9999)
        check_number("n_resamples", n_resamples, round(1 / (1 - confidence)), whole=True)
        if not self.inputs_._keeps_values:
            raise ValueError(
                "A pretrained encoder's effect is an illustration, so it has no band: the pixels "
                "are only estimated from the encoder's features. Fit with Image(encoder=None) to "
                "test the pixels themselves."
            )
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
        draws: dict[str, Any] = {"confidence": confidence, "n_resamples": n_resamples, "rng": rng}
        rows = X, y, sensitive_features, sample_weight, groups
        sample, labels = reprojection.read_again(self, *rows)
        limits = self._limits() if self._is_solved else None
        held, difference = limited_columns(limits, labels), self.inputs_._difference
        if groups is None:
            warn_of_duplicates(telling_values(sample, use_view=limits is not None))

        label = self._class_meant(label)
        ends, column = read_targets([low, high], labels.target, label, per)
        regression = Regression(sample.read, sample.width, labels, held)
        test = regression.test(column, n_resamples=n_resamples, rng=rng)
        effect, errors = (
            difference(np.stack([0 * x, x * (ends[1] - ends[0])]))
            for x in (test.slopes, test.errors)
        )
        errors = np.abs(flatten(errors))
        t = flatten(effect) / errors.clip(np.finfo(np.float32).tiny)
        if per == "target" and direction == "pattern":
            return make_band(effect, errors * test.critical(confidence), t, test, confidence)

        if limits is None:
            outputs = HeldOut(sample, labels, {k: k.predict(sample) for k in self._learners})
        elif self._code:  # it stays as it is, as the networks do
            outputs = HeldOut(
                sample, labels, {CodeOutputs(self._represent): self._represent(sample)}
            )
            limits = [limit for limit in limits if not limit._bounds_code]
        else:
            outputs = self._held_out(sample, labels).as_deployed(first_alone=self._uses_one_fold)

        def effect_on(outputs: HeldOut, *, may_be_constant: bool) -> Any:
            selection = selection_of(self, labels.target)
            rule = (
                self._rule if limits is None else solve(outputs.estimates, limits, selection).rule
            )
            kept = {
                "within_target": criterion_of(self) == "separation",
                "with_map": per == "target",
            }
            effects = find_effects(self._network, outputs, rule, held, **kept)
            if may_be_constant and not effects["paths"].get(direction, np.ones(1)).any():
                return np.zeros(1)
            how = {"per": per, "direction": direction, "label": label}
            return difference(
                find_frames(self._network, effects, labels.target, [low, high], **how)
            )

        def effect_under(weights: np.ndarray) -> Any:
            reweighted = replace(outputs, labels=replace(outputs.labels, weights=weights))
            with warnings.catch_warnings(action="ignore", category=FairnessWarning):
                return effect_on(reweighted, may_be_constant=True)

        effect = effect_on(outputs, may_be_constant=False)
        reach = bootstrap_reach(effect_under, effect, outputs.labels, **draws)
        return make_band(effect, reach, t, test, confidence)

    def _limits(self) -> list[Limit] | None:
        within_target = check_choice("criterion", self.criterion, Criterion) == "separation"
        if self.limits is not None:
            return read_limits(self.limits)
        if self.max_correlation is not None:
            return correlation_limits(self.max_correlation, within_target=within_target)
        if getattr(self, "selection_rate", None) is not None:
            raise ValueError(
                "selection_rate is set by the solve, the last step of fit that adjusts the "
                "predictions to the limits, and max_correlation=None skips that step. For a "
                "selection rate with no limit, pass limits=[]."
            )
        return None

    def _conclude(self, held_out: HeldOut) -> None:
        self._code = None
        if not self._bounds():
            super()._conclude(held_out)
            return
        fitted, judged, report = self._bound(held_out)
        # The code is balanced on the rows that made it, so only the others can show a limit.
        if others := [limit for limit in self._limits() or [] if not limit._bounds_code]:
            check_classes(judged.labels.take(usable_rows(judged.features, judged.labels)))
        self._solve(judged if others else fitted, others)
        self._report = report + self._report

    def _features(self, sample: Sample) -> np.ndarray:
        return self._represent(sample) if self._code else super()._features(sample)

    def _prediction_path(self) -> tuple[list[Learner], OfRows, bool]:
        if (code := self._code) is None:
            return super()._prediction_path()
        if "cells" in code["coder"]:
            raise ValueError(
                "This model predicts from a discrete code, so no small change moves its prediction "
                "and it has no saliency. Fit it with a Leakage that has no confidence."
            )
        width = len(code["recipe"]["content"]) - 1

        def outputs(features: np.ndarray) -> np.ndarray:
            return read_out(self._rule, encode(code, Inputs(*np.hsplit(features, [-width]))))

        return [*self._sources, self._content], outputs, False

    def _design(self, labels: Labels) -> dict[str, Any]:
        return {**super()._design(labels), "with_heads": self._limits() is not None}

    @property
    def _is_solved(self) -> bool:
        return hasattr(self, "_report")

    def _learners_to_solve_on(self, sample: Sample, labels: Labels) -> list[Learner]:
        # A network that the fit dropped may yet serve new rows, all of which it has held out.
        others = [learner for learner in self._learners if learner.name != NetworkOutputs.name]
        if not self._is_solved:
            others = [LinearView(self.inputs_._view_parts).fit(self._with_folds(sample, labels))]
        return [*others, NetworkOutputs(True, self._network)]
