"""Correlations with each attribute, by column and as a whole: over all rows, and given y."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fairproj._data.moments import standardise
from fairproj.audit._resampling import Resampler, Row
from fairproj.audit._sample import Sample
from fairproj.audit._significance import correlation_test, whitening


@dataclass(frozen=True)
class _Sides:
    """What is correlated, standardised over the rows on which the attribute is known."""

    outputs: np.ndarray
    names: list[str]  # of the outputs
    columns: np.ndarray
    levels: list[str]  # of the columns
    weights: np.ndarray
    groups: np.ndarray | None
    strata: np.ndarray
    n_removed: int

    @cached_property
    def _both(self) -> tuple[np.ndarray, np.ndarray]:
        both = np.hstack([self.outputs, self.columns])
        return both, both**2

    def correlations(self, w: np.ndarray) -> np.ndarray:
        # From raw moments, which is quick for a thousand draws and safe for standardised values.
        w, k = w / w.sum(), len(self.names)
        means, squares = (w @ powers for powers in self._both)
        variances = squares - means**2
        scale = np.where(variances > 1e-12, variances, np.inf) ** -0.5
        covariances = (self.outputs.T * w) @ self.columns - np.outer(means[:k], means[k:])
        return covariances * np.outer(scale[:k], scale[k:])


def correlation_rows(sample: Sample, resampler: Resampler) -> Iterator[Row]:
    kinds = [("", "independence", None), (" given y", "separation", sample.y)]
    for suffix, tests, y in kinds[: 1 if sample.y is None else 2]:
        found: list[tuple[int, Row]] = []
        for attribute in sample.attributes.kinds:
            sides = _sides(sample, attribute, y)
            shared = {"section": "correlations", "attribute": attribute, "tests": tests}
            for row in _rows(sides, resampler):
                row |= shared | {"metric": row["metric"] + suffix, "rows": len(sides.weights)}
                found.append((sides.names.index(row["output"]), row))
        yield from (row for _, row in sorted(found, key=lambda pair: pair[0]))


def _sides(sample: Sample, attribute: str, y: np.ndarray | None) -> _Sides:
    rows, own = sample.known(attribute), np.equal(sample.attributes.owners, attribute)
    weights, titles = sample.weights[rows], np.compress(own, sample.attributes.columns)
    outputs, names = sample.outputs.to_numpy(np.float64), [str(name) for name in sample.outputs]
    if y is not None:
        # Separation is about a classifier's decisions, not its probabilities.
        outputs = sample.predicted if len(sample.classes) > 2 else sample.predicted[:, -1:]
        names = [str(label) for label in sample.classes]
    removed = np.empty((len(weights), 0)) if y is None else standardise(y[rows], weights)
    return _Sides(
        outputs=_beside(removed, outputs[rows], weights),
        names=names if outputs.shape[1] > 1 else [""],
        columns=_beside(removed, sample.attributes.values[np.ix_(rows, own)], weights),
        levels=[str(title).removeprefix(attribute).removeprefix("=") for title in titles],
        weights=weights,
        groups=sample.groups_of(rows),
        strata=np.zeros(len(weights), dtype=int) if y is None else y[rows].argmax(1),
        n_removed=0 if y is None else int(np.linalg.matrix_rank(removed, tol=1e-8)),
    )


def _beside(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return standardised columns, with those of y regressed out."""
    values, root = standardise(values, weights), np.sqrt(weights)[:, None]
    if not y.size:
        return values
    left = values - y @ np.linalg.lstsq(y * root, values * root, rcond=1e-8)[0]
    return standardise(left * (left.std(0) > 1e-8), weights)


def _rows(sides: _Sides, resampler: Resampler) -> Iterator[Row]:
    estimates = sides.correlations(sides.weights)
    draws = resampler.draw(sides.correlations, sides.weights, sides.groups)
    for k, (name, r) in enumerate(zip(sides.names, estimates, strict=True)):
        own = None if draws is None else draws.reshape(-1, *estimates.shape)[:, k]
        test = partial(
            correlation_test,
            *(sides.outputs[:, k], sides.columns, sides.weights, sides.groups, sides.strata),
            confidence=resampler.confidence,
            n_removed=sides.n_removed,
        )
        figures = zip(sides.levels, resampler.intervals(r, own), *test(), strict=True)
        for level, interval, p_value, chance in figures:
            labels = {"metric": "correlation", "output": name, "group": level}
            yield {**labels, **interval, "chance": chance, "p_value": p_value}
        if len(r) > 1:
            [p_value], [chance] = test(together=True)
            labels = {"metric": "multiple correlation", "output": name}
            whole = _multiple(sides, r, own, resampler)
            yield {**labels, **whole, "chance": chance, "p_value": p_value}


def _multiple(sides: _Sides, r: np.ndarray, draws: np.ndarray | None, resampler: Resampler) -> Row:
    """Return the length of the correlations along the columns' independent axes."""
    axes = whitening((sides.columns.T * sides.weights) @ sides.columns / sides.weights.sum())
    estimate = min(float(np.linalg.norm(r @ axes)), 1)
    if draws is None:
        return {"estimate": estimate}
    errors = (draws - r) @ axes
    added, hidden = np.linalg.norm(errors, axis=1), errors @ (r @ axes) / (estimate or 1)
    return {"estimate": estimate, **resampler.distance_interval(estimate, added, hidden)}
