"""Correlations with each attribute, by column and as a whole: over all rows, and given y."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fairproj._data.intervals import by_group, correlation_influence
from fairproj._data.moments import standardise
from fairproj.audit._inference import Figures, Inference, Row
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


def correlation_rows(sample: Sample, inference: Inference) -> Iterator[Row]:
    kinds = [("", "independence", None), (" given y", "separation", sample.y)]
    for suffix, tests, y in kinds[: 1 if sample.y is None or sample.lacks_decisions else 2]:
        found: list[tuple[int, Row]] = []
        for attribute in sample.attributes.kinds:
            sides = _sides(sample, attribute, y)
            shared = {"section": "correlations", "attribute": attribute, "tests": tests}
            for row in _rows(sides, inference):
                row |= shared | {"metric": row["metric"] + suffix, "rows": len(sides.weights)}
                found.append((sides.names.index(row["output"]), row))
        yield from (row for _, row in sorted(found, key=lambda pair: pair[0]))


def partial_rows(sample: Sample, inference: Inference) -> Iterator[Row]:
    """Yield each attribute's correlations at fixed values of all the others."""
    attributes = sample.attributes
    if len(attributes.kinds) < 2 or attributes.frame.notna().all(axis=1).sum() < 2:
        return
    for attribute in attributes.kinds:
        sides = _sides(sample, attribute, None, beside_others=True)
        shared = {"section": "partial", "metric": "partial correlation", "attribute": attribute}
        for name, output in zip(sides.names, sides.outputs.T, strict=True):
            figures = correlation_influence(output, sides.columns, sides.weights)
            intervals = inference.intervals(figures, sides.groups, (-1, 1))
            for level, column, own in zip(sides.levels, sides.columns.T, intervals, strict=True):
                interval = own if column.any() else {}  # the others may leave nothing of it
                yield {**shared, "output": name, "group": level, "rows": len(output), **interval}


def _sides(
    sample: Sample, attribute: str, y: np.ndarray | None, *, beside_others: bool = False
) -> _Sides:
    values, own = sample.attributes.values, np.equal(sample.attributes.owners, attribute)
    given = values[:, ~own & beside_others] if y is None else y
    rows = sample.known(attribute) & ~np.isnan(given).any(1)
    weights, titles = sample.weights[rows], np.compress(own, sample.attributes.columns)
    outputs, names = sample.outputs.to_numpy(np.float64), [str(name) for name in sample.outputs]
    if y is not None:
        # Separation is about a classifier's decisions, not its probabilities.
        outputs = sample.predicted if len(sample.classes) > 2 else sample.predicted[:, -1:]
        names = [str(label) for label in sample.classes]
    removed = standardise(given[rows], weights)
    return _Sides(
        outputs=_beside(removed, outputs[rows], weights),
        names=names if outputs.shape[1] > 1 else [""],
        columns=_beside(removed, values[np.ix_(rows, own)], weights),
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


def _rows(sides: _Sides, inference: Inference) -> Iterator[Row]:
    for k, name in enumerate(sides.names):
        figures = correlation_influence(sides.outputs[:, k], sides.columns, sides.weights)
        intervals = inference.intervals(figures, sides.groups, (-1, 1))
        test = partial(
            correlation_test,
            *(sides.outputs[:, k], sides.columns, sides.weights, sides.groups, sides.strata),
            confidence=inference.confidence,
            n_removed=sides.n_removed,
        )
        for level, interval, p_value, chance in zip(sides.levels, intervals, *test(), strict=True):
            labels = {"metric": "correlation", "output": name, "group": level}
            yield {**labels, **interval, "chance": chance, "p_value": p_value}
        if len(intervals) > 1:
            [p_value], [chance] = test(together=True)
            labels = {"metric": "multiple correlation", "output": name}
            whole = _multiple(sides, figures, inference)
            yield {**labels, **whole, "chance": chance, "p_value": p_value}


def _multiple(sides: _Sides, figures: Figures, inference: Inference) -> Row:
    """Return the length of the correlations along the columns' independent axes."""
    axes = whitening((sides.columns.T * sides.weights) @ sides.columns / sides.weights.sum())
    r, influence = (values @ axes for values in figures)
    length = min(float(np.linalg.norm(r)), 1)
    along = np.array([length]), influence @ r[:, None] / (length or 1)
    [interval] = inference.intervals(along, sides.groups, (0, 1))
    if "low" in interval:
        # Noise along any axis lengthens it, so the lower end allows for all of them.
        variances = np.linalg.svd(by_group(influence, sides.groups), compute_uv=False) ** 2
        added = inference.rng.chisquare(1, (inference.n_draws, len(variances))) @ variances
        interval["low"] = max(length - np.sqrt(inference.chance(added)), 0)
    return interval
