"""Rates or means in each group and each intersection, and the gaps between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fairproj._data.intervals import ratio_influence
from fairproj.audit._groupings import UNKNOWN, Grouping
from fairproj.audit._inference import Inference, Row
from fairproj.audit._rates import Rates, gap
from fairproj.audit._sample import Sample

# Each gap's criterion, and the rates that it compares.
_GAPS = {
    "demographic parity gap": ("independence", ["selection rate"]),
    "equal opportunity gap": ("separation", ["true positive rate"]),
    "equalized odds gap": ("separation", ["true positive rate", "false positive rate"]),
}


def group_rows(
    sample: Sample, groupings: Sequence[Grouping], inference: Inference
) -> Iterator[Row]:
    for grouping in groupings:
        rows = [] if sample.decided_by else list(_means(sample, grouping, inference))
        if (decisions := sample.decisions) is not None:
            for output, column in sample.examined.items():
                own = _rates(sample, grouping, decisions[:, column], column, inference)
                rows += [{**row, "output": output} for row in own]
        yield from ({**row, "attribute": grouping.attribute} for row in rows)


def _rates(
    sample: Sample, grouping: Grouping, chosen: np.ndarray, column: int, inference: Inference
) -> Iterator[Row]:
    def among(rows: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Rates:
        return Rates(chosen[rows], codes[rows], weights[rows], sample.groups_of(rows), inference)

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
            row = gap([rates[name] for name in compared], inference)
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


def _means(sample: Sample, grouping: Grouping, inference: Inference) -> Iterator[Row]:
    y, predicted = sample.y, sample.predicted[:, sample.favoured, None]
    ratios = {"mean prediction": (predicted, ones := np.ones_like(predicted))}
    if y is not None and not sample.classes:
        ratios["mean error"] = predicted - y, ones
        ratios |= {"actual over expected": (y, predicted)} if sample.is_amount else {}
    named = [*enumerate(grouping.names), *[(-1, UNKNOWN)] * int(grouping.codes.min() < 0)]
    members = {code: np.flatnonzero(grouping.codes == code) for code, _ in named}
    for metric, (above, below) in ratios.items():
        for code, name in named:
            rows, section = members[code], "groups" if code >= 0 else "unknown"
            row = {"section": section, "metric": metric, "group": name, "rows": len(rows)}
            if sample.weights[rows] @ below[rows] > 0:
                figures = ratio_influence(above[rows], below[rows], sample.weights[rows])
                row |= inference.intervals(figures, sample.groups_of(rows))[0]
            yield row
