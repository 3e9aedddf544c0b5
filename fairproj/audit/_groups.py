"""Rates or means in each group and each intersection, and the gaps between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fairproj._data.weights import renumber
from fairproj.audit._groupings import UNKNOWN, Grouping
from fairproj.audit._rates import Rates, gap
from fairproj.audit._resampling import LEAST_FOR_AN_INTERVAL, Resampler, Row
from fairproj.audit._sample import Sample

# Each gap's criterion, and the rates that it compares.
_GAPS = {
    "demographic parity gap": ("independence", ["selection rate"]),
    "equal opportunity gap": ("separation", ["true positive rate"]),
    "equalized odds gap": ("separation", ["true positive rate", "false positive rate"]),
}


def group_rows(
    sample: Sample, groupings: Sequence[Grouping], resampler: Resampler
) -> Iterator[Row]:
    for grouping in groupings:
        rows = [] if sample.classes else list(_means(sample, grouping, resampler))
        if (decisions := sample.decisions) is not None:
            for output, column in sample.examined.items():
                own = _rates(sample, grouping, decisions[:, column], column, resampler)
                rows += [{**row, "output": output} for row in own]
        yield from ({**row, "attribute": grouping.attribute} for row in rows)


def _rates(
    sample: Sample, grouping: Grouping, chosen: np.ndarray, column: int, resampler: Resampler
) -> Iterator[Row]:
    def among(rows: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Rates:
        return Rates(chosen[rows], codes[rows], weights[rows], sample.groups_of(rows), resampler)

    known, weights = grouping.codes >= 0, {"selection rate": sample.weights}
    if sample.classes and sample.y is not None:
        weights["true positive rate"] = sample.weights * sample.y[:, column]
        weights["false positive rate"] = sample.weights * (1 - sample.y[:, column])
    rates = {metric: among(known, grouping.codes, own) for metric, own in weights.items()}
    for metric, own in rates.items():
        for name, row in zip(grouping.names, own.rows(), strict=True):
            yield {"section": "groups", "metric": metric, "group": name, **row}
    for metric, (tests, compared) in _GAPS.items():
        if rates.keys() >= set(compared):
            row = gap([rates[name] for name in compared], resampler)
            yield {"section": "gaps", "metric": metric, "tests": tests, **row}

    selected = np.bincount(grouping.codes[known], chosen[known])
    ratios = rates["selection rate"].ratios()
    for name, count, ratio in zip(grouping.names, selected, ratios, strict=True):
        labels = {"section": "impact", "group": name, "rows": ratio["rows"]}
        yield {**labels, "metric": "selected", "estimate": count}
        yield {**labels, "metric": "impact ratio", **ratio}
    if not known.all():
        [rate] = among(~known, np.zeros_like(grouping.codes), sample.weights).rows()
        labels = {"section": "unknown", "group": UNKNOWN, "rows": rate["rows"]}
        yield {**labels, "metric": "selected", "estimate": chosen[~known].sum()}
        yield {**labels, "metric": "selection rate", **rate}


def _means(sample: Sample, grouping: Grouping, resampler: Resampler) -> Iterator[Row]:
    n_known, predicted = len(grouping.names), sample.predicted[:, 0]
    codes = np.where(grouping.codes < 0, n_known, grouping.codes)
    units = pd.Series(renumber(sample.groups, len(codes))).groupby(codes).nunique().to_numpy()
    figures = {"mean prediction": predicted}
    if sample.y is not None:
        figures["mean error"] = predicted - sample.y[:, 0]
    for metric, values in figures.items():

        def means(w: np.ndarray, values: np.ndarray = values) -> np.ndarray:
            return np.bincount(codes, w * values) / np.bincount(codes, w)

        intervals = resampler.bootstrap(means, sample.weights, sample.groups)
        for code, (count, interval) in enumerate(zip(np.bincount(codes), intervals, strict=True)):
            is_enough = units[code] >= LEAST_FOR_AN_INTERVAL
            yield {
                "section": "groups" if code < n_known else "unknown",
                "metric": metric,
                "group": grouping.names[code] if code < n_known else UNKNOWN,
                "rows": count,
                **(interval if is_enough else {"estimate": interval["estimate"]}),
            }
