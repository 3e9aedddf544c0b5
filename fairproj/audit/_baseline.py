"""Another model on the audited rows, made to select the same share of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from fairproj._data.frames import check_aligned, preview
from fairproj._wrappers import favourable_class, limits_on_decisions, unwrap
from fairproj.audit._cutoff import Cutoff
from fairproj.audit._log import Log
from fairproj.audit._outputs import Outputs, read_model
from fairproj.audit._sample import Sample, counted_rows, inputs_of


def is_model(baseline: Any) -> bool:
    return callable(getattr(baseline, "fit", None)) or callable(getattr(baseline, "predict", None))


def read_baseline(
    baseline: Any, X: Any, y: Any, sample_weight: Any, pos_label: Any, ours: Sample
) -> Sample:
    """Return our rows with the baseline's outputs, as it decides them itself."""
    X, y = (counted_rows(data, sample_weight) for data in (X, y))
    if ours.classes:
        pos_label = None if ours.favoured is None else ours.classes[ours.favoured]
    if not is_model(baseline):
        log = Log(counted_rows(baseline, sample_weight), "baseline", ours.decisions is not None)
        read = _read_log(log, y, pos_label, ours)
    elif X is None:
        raise ValueError(
            "A baseline that is a model needs X to make its predictions. Pass X, or pass the "
            "baseline's logged predictions as baseline."
        )
    else:
        own = inputs_of(baseline, X, list(ours.attributes.kinds))
        read = _read_model(baseline, own, y, pos_label, ours)

    if ours.classes and read["classes"] != ours.classes:
        theirs = preview(read["classes"]) or "none"
        raise ValueError(
            f"The baseline's classes ({theirs}) are not the audited ones "
            f"({preview(ours.classes)}). Compare two models of the same y."
        )
    if read["classes"] and not ours.classes:
        if read["favoured"] is None:
            raise ValueError(
                f"The baseline has the classes {preview(read['classes'])}, and the audited "
                "predictions are one number. Pass its scores for the favourable class instead."
            )
        # Ours rise with what is favourable, whichever class sorts later.
        read["outputs"] = pd.DataFrame(read["scores"][:, read["favoured"]])
    return replace(ours, **read, threshold=None)


def check_baseline_rows(baseline: Any, **rows: Any) -> None:
    if not is_model(baseline):
        check_aligned(**rows, baseline=baseline)


def at_same_rate(theirs: Sample, ours: Sample) -> Sample:
    """Move the baseline's cut-off, if it has scores and one class is selected."""
    if ours.decisions is None or ours.favoured is None or not theirs.score_name:
        return theirs
    rate, scores = ours.share_selected(ours.favoured), theirs.scores[:, theirs.favoured]
    if theirs.decided_by and np.isclose(theirs.share_selected(theirs.favoured), rate, 0, 1e-12):
        return theirs  # its predict may not rank by that one score
    if np.ptp(ours.decisions[:, ours.favoured]):
        return theirs.selecting(Cutoff(None, rate).lowest_selected(scores, ours.weights))
    return theirs.selecting(scores.min() if rate else np.inf)


def find_mismatches(baseline: Any, theirs: Sample, ours: Sample) -> Iterator[str]:
    """Say where the comparison is not of like with like."""
    if ours.decisions is None:
        return
    if ours.favoured is None:
        yield (
            "The baseline is not at the same selection rate: with more than two classes, each "
            "model decides by itself. Set pos_label to match the rate of one class."
        )
        return
    rate, other = (side.share_selected(side.favoured) for side in (ours, theirs))
    if abs(other - rate) > ours.weights.max() / ours.weights.sum():
        why = "gives many rows the same score" if theirs.score_name else "has no scores"
        yield (
            f"The baseline is not at the same selection rate, because it {why}. It selects "
            f"{other:.1%} of the rows, not {rate:.1%}, which explains some of each difference."
        )
    if theirs.threshold is not None and (limits := limits_on_decisions(unwrap(baseline)[0])):
        yield (
            "The baseline's cut-off was moved to match the model's selection rate. Its "
            f"{', '.join(map(repr, limits))} was fitted for its own cut-off, and may not hold at "
            "this one."
        )


def _read_log(log: Log, y: Any, pos_label: Any, ours: Sample) -> Outputs:
    if ours.classes:
        return log.read(y, pos_label, ours.classes)
    # Beside a number, decisions are judged by whom they select, and scores as predictions of y.
    read = log.read(None, pos_label)
    return read if read["classes"] else log.read(y, None, [])


def _read_model(model: Any, X: Any, y: Any, pos_label: Any, ours: Sample) -> Outputs:
    try:
        if is_regressor(model):
            if not ours.classes:
                return read_model(model, X, y, None)
            return Log(model.predict(X), "its prediction", True).read(y, pos_label, ours.classes)
        if ours.classes:
            return read_model(model, X, y, pos_label)
        return read_model(
            model, X, None, favourable_class(model) if pos_label is None else pos_label
        )
    except ValueError as error:
        raise ValueError(f"The baseline cannot be read on these rows. {error}") from error
