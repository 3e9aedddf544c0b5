"""Network estimators whose `transform` can be held to `Leakage`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fairproj._base.estimator import Estimator
from fairproj._codes import Code, Inputs, encode, run
from fairproj._codes.features import find_features, learn_features
from fairproj._codes.search import Search
from fairproj._codes.verdict import report_leakage
from fairproj._data.blocks import blocks
from fairproj._data.containers import unmasked, with_index_of
from fairproj._data.folds import deal, set_aside
from fairproj._data.moments import mean
from fairproj._learners import (
    HasLearners,
    HeldOut,
    Learner,
    Sample,
    TrainingData,
    predict_all,
    usable_rows,
)
from fairproj._learners.linear import LinearView
from fairproj._limits.binding import bind, given_limits
from fairproj._limits.ridge import apply, whiten
from fairproj._training.network import NetworkCode
from fairproj.limits import Limit

# A proof is rehearsed on the rows that make the code, so it takes as many as they are.
_FOR_A_PROOF, _FOR_PROBES = 0.5, 0.25


@dataclass(frozen=True, eq=False)
class CodeOutputs(Learner):
    """A code that the estimator itself keeps, as features for a regression or a rule."""

    function: Callable[[Sample], np.ndarray]

    name = "code"

    def fit(self, data: TrainingData, known: HeldOut) -> Self:
        return self

    def predict(self, sample: Sample) -> np.ndarray:
        return self.function(sample)


class Bounding(Estimator, HasLearners):
    """Makes the code from `_learners`, once they are fitted."""

    _code: Code | None = None

    def _bounds(self) -> list[Limit]:
        """Return the limits on the code."""
        return [limit for limit in given_limits(self) if limit._bounds_code]

    @available_if(lambda self: bool(self._code or self._bounds()))
    def inverse_transform(self, X: Any) -> Any:
        """Return the data that a bounded code stands for, in X's own shape and units.

        It is made from the code alone, so it shows no more of the attributes than the code does.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_out)
            What ``transform`` returned.
        """
        check_is_fitted(self)
        if self._code is None:
            raise ValueError(
                "The model was fitted with no Leakage limit, so it has no bounded code for "
                "inverse_transform to decode. Fit it again with its present limits, or call "
                "reproject with them."
            )
        code, decoder = check_array(unmasked(X), dtype=np.float64), self._code["decoder"]
        if code.shape[1] != len(decoder) - 1:
            raise ValueError(
                f"X has {code.shape[1]} columns, but this model's bounded code has "
                f"{len(decoder) - 1}. Pass what transform returns."
            )
        x = apply(decoder, code)
        x = x if self.inputs_._has_linear_view else self._network.decode(x)
        return with_index_of(X, self.inputs_._restore(x))

    @property
    def _share_aside(self) -> float:
        bounds = self._bounds()
        return _FOR_A_PROOF if any(b.confidence for b in bounds) else _FOR_PROBES * bool(bounds)

    @property
    def _is_bounded(self) -> bool:
        return self._code is not None

    def _represent(self, sample: Sample) -> np.ndarray:
        if self._code is None:
            return super()._represent(sample)
        return encode(
            self._code, Inputs(predict_all(self._sources, sample), self._content.predict(sample))
        )

    @property
    def _sources(self) -> list[Learner]:
        """The groups are guessed from the content too, or cells would not see what it shows."""
        own = [] if self.inputs_._has_linear_view else [self._content]
        return [*self._learners, *own]

    @property
    def _content(self) -> Learner:
        """What gives the numbers in which the code keeps X."""
        if self.inputs_._has_linear_view:
            return LinearView([])
        return NetworkCode(for_solve=False, network=self._network)

    def _bound(self, held_out: HeldOut) -> tuple[HeldOut, HeldOut, list[dict[str, Any]]]:
        """Make the code. Return it on the rows that made it and that judged it, and `limits_`."""
        parts, bounds = self._set_apart(held_out), self._bounds()
        rows = usable_rows(parts[0].features, parts[0].labels)
        # A row with no y is still one that the code must be fair to.
        judged_rows = np.flatnonzero(~np.isnan(parts[1].features).any(1))
        own, aside = map(self._inputs, parts, (rows, judged_rows))
        labels, judged = parts[0].labels.take(rows), parts[1].labels.take(judged_rows)
        checks: Sequence[Any] = bind(bounds, labels, None, steered=False)
        judges: Sequence[Any] = bind(bounds, judged, None, steered=False)
        judges = [replace(judge, share=len(judged.y) / held_out.n_given) for judge in judges]

        kind, width = self.inputs_, int(self.latent_dim)
        sizes = [size for size, _ in kind._view_parts] if kind._has_linear_view else []
        held = [check for check in checks if check.is_held]
        recipe, features = learn_features(parts[0].estimates, own.content, sizes, held, width)
        others = find_features(recipe, *aside)
        coder, findings = Search(features, labels.weights, checks, judges, width).run(others)
        codes = run(coder, features), run(coder, others)

        decoder = self._fit_decoder(parts[0].sample, rows, codes[0], labels.weights)
        self._code = Code(recipe=recipe, coder=coder, decoder=decoder)
        report = report_leakage(findings, judged, codes[1], aside.content, parts[1])
        learner = CodeOutputs(self._represent)
        fitted, judging = (
            _coded(part, learner, some, code)
            for part, some, code in zip(parts, (rows, judged_rows), codes, strict=True)
        )
        return fitted, judging, report

    def _set_apart(self, held_out: HeldOut) -> tuple[HeldOut, HeldOut]:
        """Choose the `_learners`. Return the rows to make the code from, and to judge it on."""
        self._learners, own = list(held_out.outputs), held_out.as_deployed(first_alone=False)
        if (aside := own.aside) is None:
            rows = set_aside(own.labels, self._share_aside, 0)
            judged = rows if rows.any() else ~rows
            own, aside = own.of_rows(np.flatnonzero(~rows)), own.of_rows(np.flatnonzero(judged))
            aside = replace(aside, memorised=aside.memorised or not rows.any())
        if own.is_new:  # the view may have chosen its penalty on all of them
            folds = deal(own.labels, np.random.default_rng(0), 0)
            data, before = TrainingData(own.sample, own.labels, folds), self._learners
            self._learners = [k.fit(data) if isinstance(k, LinearView) else k for k in before]
        return self._with_sources(own), self._with_sources(aside)

    def _with_sources(self, rows: HeldOut) -> HeldOut:
        known = rows.outputs
        outputs = {k: known[k] if k in known else k.predict(rows.sample) for k in self._sources}
        return replace(rows, outputs=outputs)

    def _inputs(self, held_out: HeldOut, rows: np.ndarray) -> Inputs:
        return Inputs(held_out.features[rows], self._content.predict(held_out.sample)[rows])

    def _fit_decoder(
        self, sample: Sample, rows: np.ndarray, code: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Regress some rows on their code, a block at a time."""
        read = (
            sample.read
            if self.inputs_._has_linear_view
            else self._content.predict(sample).__getitem__
        )
        centre, white = mean(code, weights), whiten(code, weights)
        basis = np.column_stack([(code - centre) @ white, np.ones(len(code))]).T * weights
        each = (basis[:, some] @ read(rows[some]) for some in blocks(len(code), sample.width))
        products: Any = sum(each) / len(code)
        slopes = white @ products[:-1]
        return np.vstack([slopes, products[-1] - centre @ slopes])


def _coded(held_out: HeldOut, learner: Learner, rows: np.ndarray, code: np.ndarray) -> HeldOut:
    outputs = np.full((held_out.sample.n_rows, code.shape[1]), np.nan)
    outputs[rows] = code
    return HeldOut(held_out.sample, held_out.labels, {learner: outputs}, held_out.memorised)
