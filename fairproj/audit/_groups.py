"""Rates or means in each group and each intersection, and the gaps between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fairproj._data.intervals import ratio_influence
from fairproj._data.mixtures import Mixture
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
    known = grouping.codes >= 0
    among = {"selection rate": known}
    if sample.classes and sample.y is not None:
        among["true positive rate"] = sample.y[:, column] == 1
        among["false positive rate"] = sample.y[:, column] == 0
    rates = {
        metric: Rates.among(rows, chosen, grouping, sample, inference)
        for metric, rows in among.items()
    }
    for metric, own in rates.items():
        for name, row in zip(grouping.names, own.rows(), strict=True):
            yield {"section": "groups", "metric": metric, "group": name, **row}
    for metric, (tests, compared) in _GAPS.items():
        if rates.keys() >= set(compared):
            row = gap([rates[name] for name in compared], inference)
            yield {"section": "gaps", "metric": metric, "tests": tests, **row}

    selected = grouping.headcounts(chosen == 1)
    ratios = rates["selection rate"].ratios()
    for name, count, ratio in zip(grouping.names, selected, ratios, strict=True):
        labels = {"section": "impact", "group": name, "rows": ratio["rows"]}
        yield {**labels, "metric": "selected", "estimate": count}
        yield {**labels, "metric": "impact ratio", **ratio}
    if not known.all():
        everyone = Grouping((), np.zeros_like(grouping.codes), [UNKNOWN])
        [rate] = Rates.among(~known, chosen, everyone, sample, inference).rows()
        labels = {"section": "unknown", "group": UNKNOWN, "rows": rate["rows"]}
        yield {**labels, "metric": "selected", "estimate": chosen[~known].sum()}
        yield {**labels, "metric": "selection rate", **rate}


def _means(sample: Sample, grouping: Grouping, inference: Inference) -> Iterator[Row]:
    y, predicted = sample.y, sample.predicted[:, sample.favoured, None]
    ratios = {"mean prediction": (predicted, ones := np.ones_like(predicted))}
    if y is not None and not sample.classes:
        ratios["mean error"] = predicted - y, ones
        ratios |= {"actual over expected": (y, predicted)} if sample.is_amount else {}
    for metric, (above, below) in ratios.items():
        each = _known_means if grouping.probabilities is None else _estimated_means
        for name, row in zip(
            grouping.names, each(above, below, grouping, sample, inference), strict=True
        ):
            yield {"section": "groups", "metric": metric, "group": name, **row}
        if (unknown := grouping.codes < 0).any():
            row = _mean(above, below, unknown, sample, inference)
            yield {"section": "unknown", "metric": metric, "group": UNKNOWN, **row}


def _known_means(
    above: np.ndarray, below: np.ndarray, grouping: Grouping, sample: Sample, inference: Inference
) -> Iterator[Row]:
    for code in range(len(grouping.names)):
        yield _mean(above, below, grouping.codes == code, sample, inference)


def _mean(
    above: np.ndarray, below: np.ndarray, rows: np.ndarray, sample: Sample, inference: Inference
) -> Row:
    row: Row = {"rows": rows.sum()}
    if sample.weights[rows] @ below[rows] > 0:
        figures = ratio_influence(above[rows], below[rows], sample.weights[rows])
        row |= inference.intervals(figures, sample.groups_of(rows))[0]
    return row


def _estimated_means(
    above: np.ndarray, below: np.ndarray, grouping: Grouping, sample: Sample, inference: Inference
) -> Iterator[Row]:
    assert grouping.probabilities is not None
    mixture = Mixture(grouping.probabilities, sample.weights, sample.groups)
    known = grouping.codes >= 0
    (tops, on_tops), (totals, on_totals) = (mixture.estimate(v[known, 0]) for v in (above, below))
    totals = np.where(totals > 0, totals, np.nan)
    figures = tops / totals, (on_tops - tops / totals * on_totals) / totals
    intervals = inference.intervals(figures, mixture.groups)
    for count, interval in zip(grouping.headcounts(known), intervals, strict=True):
        yield {"rows": count, **interval}
