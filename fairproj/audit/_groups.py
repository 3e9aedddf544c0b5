"""Rates or means in each group and each intersection, and the gaps between them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairproj._data.partitions import holds_groups
from fairproj.audit._rates import Rates, gap
from fairproj.audit._resampling import Resampler, Row
from fairproj.audit._sample import Sample

_LEAST_FOR_A_MEAN = 10  # rows; fewer say little of their own spread
_MAX_INTERSECTIONS = 200


def group_rows(sample: Sample, resampler: Resampler) -> Iterator[Row]:
    describe = _rates_and_gaps if sample.classes else _means
    for attribute, groups, names in _groupings(sample.attributes):
        for row in describe(sample, resampler, groups, names):
            yield {**row, "attribute": attribute}


def _groupings(attributes: pd.DataFrame) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """Yield each attribute's groups, then the intersections of all, if few enough to read."""
    levels = pd.DataFrame({name: _as_levels(column) for name, column in attributes.items()})
    for names in dict.fromkeys([*((name,) for name in levels), tuple(levels)]):
        grouped = levels.groupby(list(names), observed=True)
        if grouped.ngroups <= _MAX_INTERSECTIONS:
            keys = grouped.size().index.to_frame().astype(str).to_numpy()
            yield " × ".join(names), grouped.ngroup().to_numpy(), [" × ".join(k) for k in keys]


def _as_levels(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if holds_groups(column):
        return column.astype("category").cat.rename_categories(lambda value: f"{value:.15g}")
    quartile = np.unique(column.quantile([0.25, 0.5, 0.75])).searchsorted(column)
    ends = column.groupby(quartile).agg(["min", "max"])
    digits = next(n for n in range(4, 18) if len({f"{x:.{n}g}" for x in ends["min"]}) == len(ends))
    names = [f"{low:.{digits}g} to {high:.{digits}g}" for low, high in ends.to_numpy()]
    return pd.Series(pd.Categorical(quartile).rename_categories(names))


def _rates_and_gaps(
    sample: Sample, resampler: Resampler, groups: np.ndarray, names: list[str]
) -> Iterator[Row]:
    for output, column in sample.examined.items():
        chosen, positive = sample.predicted[:, column], sample.y[:, column]
        among = {
            "selection rate": np.ones(len(groups)),
            "true positive rate": positive,
            "false positive rate": 1 - positive,
        }
        rates = [Rates(chosen, groups, rows * sample.weights, resampler) for rows in among.values()]
        for metric, own in zip(among, rates, strict=True):
            for name, row in zip(names, own.rows(), strict=True):
                yield {
                    "section": "groups",
                    "metric": metric,
                    "output": output,
                    "group": name,
                    **row,
                }
        for metric, tests, parts in [
            ("demographic parity gap", "independence", rates[:1]),
            ("equal opportunity gap", "separation", rates[1:2]),
            ("equalized odds gap", "separation", rates[1:]),
        ]:
            row = gap(parts, resampler)
            yield {"section": "gaps", "metric": metric, "output": output, "tests": tests, **row}


def _means(
    sample: Sample, resampler: Resampler, groups: np.ndarray, names: list[str]
) -> Iterator[Row]:
    predicted, counts = sample.predicted[:, 0], np.bincount(groups)
    for metric, values in [
        ("mean prediction", predicted),
        ("mean error", predicted - sample.y[:, 0]),
    ]:

        def means(w: np.ndarray, values: np.ndarray = values) -> np.ndarray:
            return np.bincount(groups, w * values) / np.bincount(groups, w)

        intervals = resampler.bootstrap(means, sample.weights)
        for name, count, interval in zip(names, counts, intervals, strict=True):
            known = interval if count >= _LEAST_FOR_A_MEAN else {"estimate": interval["estimate"]}
            yield {"section": "groups", "metric": metric, "group": name, "rows": count, **known}
