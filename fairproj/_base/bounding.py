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
from fairproj._codes.search import Search, is_held
from fairproj._codes.verdict import report_leakage
from fairproj._data.blocks import blocks
from fairproj._data.containers import plain, unmasked
from fairproj._data.folds import set_aside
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
from fairproj._limits.binding import bind, given_limits
from fairproj._limits.ridge import apply, whiten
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
            raise ValueError("The model was fitted with no Leakage. Fit it again, or reproject.")
        code, decoder = check_array(unmasked(X), dtype=np.float64), self._code["decoder"]
        if code.shape[1] != len(decoder) - 1:
            raise ValueError(
                f"X has {code.shape[1]} columns, but this model's bounded code has "
                f"{len(decoder) - 1}. Pass what transform returns."
            )
        x = apply(decoder, code)
        data = self.inputs_._restore(
            x if self.inputs_._has_linear_view else self._network.decode(x)
        )
        has_index = hasattr(data, "set_axis") and hasattr(X := plain(X), "set_axis")
        return data.set_axis(X.index) if has_index else data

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
        return encode(self._code, Inputs(predict_all(self._sources, sample), self._content(sample)))

    @property
    def _sources(self) -> list[Learner]:
        """The groups are guessed from the content too, or cells would not see what it shows."""
        own = [] if self.inputs_._has_linear_view else [CodeOutputs(self._content)]
        return [*self._learners, *own]

    def _content(self, sample: Sample) -> np.ndarray:
        return sample.view if self.inputs_._has_linear_view else sample.map(self._network.encode)

    def _bound(self, held_out: HeldOut) -> tuple[HeldOut, HeldOut, list[dict[str, Any]]]:
        """Make the code. Return it on the rows that made it and that judged it, and `limits_`."""
        self._learners, bounds = list(held_out.outputs), self._bounds()
        held_out = held_out.as_deployed(first_alone=False)
        outputs = {k: k.predict(held_out.sample) for k in self._sources[len(self._learners) :]}
        parts = _set_apart(replace(held_out, outputs=held_out.outputs | outputs), self._share_aside)
        (rows, own), (judged_rows, aside) = map(self._inputs, parts)
        labels, judged = parts[0].labels.take(rows), parts[1].labels.take(judged_rows)
        checks: Sequence[Any] = bind(bounds, labels, None, steered=False)
        judges: Sequence[Any] = bind(bounds, judged, None, steered=False)
        judges = [replace(judge, share=len(judged.y) / held_out.n_given) for judge in judges]

        kind, width = self.inputs_, int(self.latent_dim)
        sizes = [size for size, _ in kind._view_parts] if kind._has_linear_view else []
        held = [*filter(is_held, checks)]
        recipe, features = learn_features(parts[0].estimates, own.content, sizes, held, width)
        others = find_features(recipe, *aside)
        coder, findings = Search(features, labels.weights, checks, judges, width).run(others)
        codes = run(coder, features), run(coder, others)

        read = (
            parts[0].sample.read
            if kind._has_linear_view
            else self._content(parts[0].sample).__getitem__
        )
        decoder = _regress(lambda some: read(rows[some]), codes[0], labels.weights, kind.n_values_)
        self._code = Code(recipe=recipe, coder=coder, decoder=decoder)
        report = report_leakage(findings, judged, codes[1], others.content, parts[1])
        learner = CodeOutputs(self._represent)
        fitted, judging = (
            _coded(part, learner, some, code)
            for part, some, code in zip(parts, (rows, judged_rows), codes, strict=True)
        )
        return fitted, judging, report

    def _inputs(self, held_out: HeldOut) -> tuple[np.ndarray, Inputs]:
        outputs = np.hstack([*held_out.outputs.values()])
        rows = usable_rows(outputs, held_out.labels)
        return rows, Inputs(outputs[rows], self._content(held_out.sample)[rows])


def _set_apart(held_out: HeldOut, share: float) -> tuple[HeldOut, HeldOut]:
    """Return the rows to make the code from, and those to judge it on."""
    if aside := held_out.aside:
        return held_out, replace(
            aside, outputs={k: k.predict(aside.sample) for k in held_out.outputs}
        )
    if not (rows := set_aside(held_out.labels, share, 0)).any():
        return held_out, replace(held_out, memorised=True)
    return held_out.of_rows(np.flatnonzero(~rows)), held_out.of_rows(np.flatnonzero(rows))


def _coded(held_out: HeldOut, learner: Learner, rows: np.ndarray, code: np.ndarray) -> HeldOut:
    outputs = np.full((held_out.sample.n_rows, code.shape[1]), np.nan)
    outputs[rows] = code
    return HeldOut(held_out.sample, held_out.labels, {learner: outputs}, held_out.memorised)


def _regress(
    read: Callable[[slice], np.ndarray], code: np.ndarray, weights: np.ndarray, n_values: int
) -> np.ndarray:
    """Return the affine map from the code to rows that are read a block at a time."""
    centre, white = mean(code, weights), whiten(code, weights)
    basis = np.column_stack([(code - centre) @ white, np.ones(len(code))]).T * weights / len(code)
    products: Any = sum(basis[:, rows] @ read(rows) for rows in blocks(len(code), n_values))
    slopes = white @ products[:-1]
    return np.vstack([slopes, products[-1] - centre @ slopes])
