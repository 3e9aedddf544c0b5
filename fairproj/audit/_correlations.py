"""Signed correlations with each attribute column: over all rows, and given y."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from fairproj._data.moments import inverse_spread, standardise
from fairproj.audit._resampling import Resampler, Row, p_value
from fairproj.audit._sample import Sample


def correlation_rows(sample: Sample, resampler: Resampler) -> Iterator[Row]:
    outputs, s = sample.outputs, sample.encoded.values
    names = [str(name) for name in outputs] if outputs.shape[1] > 1 else [""]
    one_stratum = np.zeros(len(s))
    for row in _rows(sample, resampler, outputs.to_numpy(np.float64), s, names, one_stratum):
        yield {**row, "metric": "correlation", "tests": "independence"}

    # Separation is about a classifier's decisions, not its probabilities.
    left = _beside_y(sample, sample.predicted[:, list(sample.examined.values())])
    names, classes = list(sample.examined), sample.y.argmax(1)
    for row in _rows(sample, resampler, left, _beside_y(sample, s), names, classes):
        yield {**row, "metric": "correlation given y", "tests": "separation"}


def _beside_y(sample: Sample, values: np.ndarray) -> np.ndarray:
    root = np.sqrt(sample.weights)[:, None]
    y, values = standardise(sample.y, sample.weights), standardise(values, sample.weights)
    left = values - y @ np.linalg.lstsq(y * root, values * root, rcond=1e-8)[0]
    return left * (left.std(0) > 1e-8)


def _rows(
    sample: Sample,
    resampler: Resampler,
    outputs: np.ndarray,
    s: np.ndarray,
    names: list[str],
    strata: np.ndarray,
) -> Iterator[Row]:
    weights = sample.weights
    outputs, s = standardise(outputs, weights), standardise(s, weights)

    def r(w: np.ndarray) -> np.ndarray:
        a, b = (values - w @ values / w.sum() for values in (outputs, s))
        return (a.T * w) @ b / w.sum() * np.outer(inverse_spread(a, w), inverse_spread(b, w))

    # A weight may depend on the attributes, so it moves with them.
    weighted = s * weights[:, None] / len(s)
    null = np.array([(outputs.T @ weighted[order]).ravel() for order in resampler.shuffles(strata)])
    columns = zip(sample.encoded.owners, sample.encoded.columns, strict=True)
    cells = zip(product(names, columns), resampler.bootstrap(r, weights), null.T, strict=True)
    for (name, (owner, column)), interval, shuffled in cells:
        yield {
            "section": "correlations",
            "output": name,
            "attribute": owner,
            "group": column.removeprefix(owner).removeprefix("="),
            "rows": len(s),
            **interval,
            "chance": resampler.chance(np.abs(shuffled)),
            "p_value": p_value(interval["estimate"], shuffled, two_sided=True),
        }
