"""The groups' score distributions, in bins, so that a report keeps nothing by row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from fairproj._data.moments import quantiles
from fairproj.audit._groupings import UNKNOWN, Grouping
from fairproj.audit._outputs import FROM_0_TO_1
from fairproj.audit._sample import Sample

_BINS = 40
_CLIPPED = 0.005  # of the rows at each end, so that an outlier does not squeeze the others


class Histograms(TypedDict):
    """The scores of each of one attribute's groups, as shares in equal bins."""

    attribute: str
    output: str
    score: str
    span: tuple[float, float]
    cutoff: float | None
    groups: list[str]
    shares: list[list[float]]
    medians: list[float]


def count_scores(sample: Sample, groupings: Sequence[Grouping]) -> Iterator[Histograms]:
    for output, column in sample.examined.items():
        scores, weights = sample.scores[:, column], sample.weights
        cutoff, span = _cutoff_of(sample, column), (0.0, 1.0)
        if sample.score_name not in ("", *FROM_0_TO_1):
            ends = np.quantile(scores, [_CLIPPED, 1 - _CLIPPED]).tolist()
            ends += [] if cutoff is None else [cutoff]
            span = float(min(ends)), float(max(ends))
            if span[1] - span[0] <= 1e-9 * max(np.abs(span)):
                span = span[0] - (abs(span[0]) or 1), span[0] + (abs(span[0]) or 1)
        bins = ((scores - span[0]) / (span[1] - span[0]) * _BINS).clip(0, _BINS - 1).astype(int)
        for grouping in (g for g in groupings if len(g.factors) == 1 and g.probabilities is None):
            named = list(enumerate(grouping.names))
            named += [(-1, UNKNOWN)] if grouping.codes.min() < 0 else []
            members = [grouping.codes == code for code, _ in named]
            yield Histograms(
                attribute=grouping.attribute,
                output=output,
                score=sample.score_name or "decision",
                span=span,
                cutoff=cutoff,
                groups=[name for _, name in named],
                shares=[
                    (np.bincount(bins[m], weights[m], _BINS) / weights[m].sum()).tolist()
                    for m in members
                ],
                medians=[quantiles(scores[m], weights[m], np.array([0.5])).item() for m in members],
            )


def _cutoff_of(sample: Sample, column: int) -> float | None:
    """Return the score that parts the selected from the others, if one does."""
    if sample.threshold is not None or (decisions := sample.decisions) is None:
        return sample.threshold
    above, below = (sample.scores[decisions[:, column] == side, column] for side in (1, 0))
    if not (above.size and below.size and above.min() > below.max()):
        return None
    return float(above.min() + below.max()) / 2
