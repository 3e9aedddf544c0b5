"""What a reader must know beside the figures: who is selected, and what is not covered."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypedDict

import numpy as np

from fairproj._limits.rule import Selection
from fairproj._wrappers import favourable_class, limits_on_decisions, unwrap
from fairproj.audit._comparison import moved
from fairproj.audit._cutoff import Cutoff
from fairproj.audit._histograms import Histograms
from fairproj.audit._inference import LEAST_FOR_AN_INTERVAL, Inference, Row
from fairproj.audit._outputs import favoured_column
from fairproj.audit._quality import quality_figures
from fairproj.audit._sample import Sample


class Context(TypedDict, total=False):
    """A report that was made from a table alone, or pickled without a context, has none of it."""

    rows: int
    subject: dict[str, str]  # what was audited, and when
    verdicts: list[Row]
    beyond: dict[int, str]  # the limit whose bound a figure is beyond, by its place in the table
    selection: str  # who counts as selected, in words
    comparison: str  # how the baseline selects, and how many rows are swapped, in words
    cautions: list[str]
    histograms: list[Histograms]


def describe_selection(sample: Sample, cutoff: Cutoff) -> str:
    if sample.decisions is None:
        return ""
    if sample.favoured is None:
        return (
            "No class is marked as favourable, so each class in turn counts as the selected one. "
            f"The decisions come from {sample.decided_by}."
        )
    label = repr(sample.classes[sample.favoured]) if sample.classes else ""
    rule = f"to which {sample.decided_by} gives class {label}"
    if cutoff.is_given:
        score = sample.score_name + f" for class {label}" * bool(label)
        rule = f"with a {score} of at least {sample.threshold:.6g}"
    return f"{sample.share_selected(sample.favoured):.1%} of the rows are selected: those {rule}."


def describe_comparison(ours: Sample, theirs: Sample) -> str:
    if ours.decisions is None or ours.favoured is None:
        return ""
    [moves] = moved(ours, theirs).values()
    return (
        f"The baseline selects {theirs.share_selected(theirs.favoured):.1%} of the rows. Of those "
        f"rows, {np.sum(moves < 0):,} are swapped out: the model does not select them. Another "
        f"{np.sum(moves > 0):,} that it passes over are swapped in: only the model selects them."
    )


def find_cautions(estimator: Any, own: Sample, audited: Sample, cutoff: Cutoff) -> Iterator[str]:
    """`own` is the sample as the estimator's `predict` decides it."""
    model, is_redecided = unwrap(estimator)
    is_own_rate = (
        cutoff.rate is not None
        and cutoff.rate == getattr(model, "selection_rate", None)
        and len(own.classes) == 2  # among more, predict does not rank by one probability
        and own.favoured == favoured_column(own.classes, favourable_class(model))
    )
    is_own = is_own_rate or np.array_equal(own.predicted, audited.predicted)
    if (limits := limits_on_decisions(model)) and (is_redecided or not is_own):
        yield (
            f"The fitted limit does not cover this cut-off: {', '.join(map(repr, limits))} holds "
            f"only for the decisions of {type(model).__name__}'s own predict. To hold it at "
            "another cut-off, fit or reproject with that selection_rate."
        )
    if cutoff.rate is not None:
        share = audited.share_selected(audited.favoured)
        grain = audited.weights.max() / audited.weights.sum()
        if Selection(rate=cutoff.rate).is_missed_by(share) and abs(share - cutoff.rate) > grain:
            yield (
                f"Rows with the same score are selected together, so {share:.1%} are selected "
                f"where selection_rate asks for {cutoff.rate:.1%}."
            )
    if audited.lacks_decisions:
        yield (
            "The log holds scores and no cut-off, so nothing is said of who was selected. Pass a "
            "threshold or a selection_rate for accuracy, rates and impact ratios."
        )
    for name in audited.attributes.kinds:
        if count := int((~audited.known(name)).sum()):
            yield (
                f"{name} is unknown for {count:,} of the {len(audited.weights):,} rows. They are "
                f"listed separately, and left out of every ratio, test and verdict on {name}."
            )
    if audited.groups is not None and (count := audited.groups.max() + 1) < LEAST_FOR_AN_INTERVAL:
        yield (
            f"The groups argument has only {count} distinct values, which is too few independent "
            "units for most confidence intervals."
        )
    if audited.is_amount and (count := int((audited.predicted <= 0).sum())):
        yield (
            f"y is never negative, but {count:,} predictions are 0 or less. The Poisson deviance "
            "is undefined for those, so it is not reported."
        )


def find_reversal(sample: Sample, whose: str, inference: Inference) -> Iterator[str]:
    """Notice logged scores of the wrong class, such as a risk of default."""
    for name, figures, span in quality_figures(sample):
        [interval] = inference.intervals(figures, sample.groups, span)
        if name == "AUC" and interval.get("high", 1) < 0.5:
            yield (
                f"{whose} favours the rows that are not of the favourable class: its AUC is "
                f"{interval['estimate']:.3f}. If it holds a risk score, where higher is worse, "
                "reverse the score. Otherwise check pos_label."
            )
