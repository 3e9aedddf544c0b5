"""A verdict on each limit and attribute, read from the limit's own definition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fairproj._checks import Check, Prediction
from fairproj._checks.probes import is_discrete
from fairproj._data.labels import Labels
from fairproj._data.moments import standardise
from fairproj._data.targets import Target
from fairproj._limits.binding import bind
from fairproj._limits.flaws import find_flaws
from fairproj._limits.report import Finding, examine
from fairproj.audit._inference import Row
from fairproj.audit._sample import Sample
from fairproj.limits import Correlation, Leakage, Limit

MET, NOT_MET, UNDECIDED = "met", "not met", "too few rows to tell"
COLUMNS = ["limit", "attribute", "verdict", "bound", "achieved", "lower", "upper", "confidence"]
COLUMNS += ["rows", "overall", "chance", "note"]

_SUREST = 0.9999  # the highest confidence that a limit takes


def verdict_rows(sample: Sample, limits: Sequence[Limit], confidence: float) -> Iterator[Row]:
    for limit in limits:
        _check_measurable(limit, sample)
        level = limit.confidence or min(float(confidence), _SUREST)
        labels, prediction, favoured = _as_limits_read(sample, limit)
        checks = _bind(limit, level, labels, favoured)
        excuses = {check: _size_of(check, prediction) for check in checks}
        flaws = find_flaws(checks, labels, prediction, sample.features)
        for finding in examine(checks, prediction, excuses=excuses, flaws=flaws):
            verdict = _verdict(finding)
            known = sample.attributes.frame[list(finding.check.factors)].notna().all(axis=1)
            row = finding.row() | {
                "limit": repr(limit),
                "verdict": verdict,
                "confidence": level,
                "rows": int(known.sum()),
                "note": _note(finding, verdict, prediction, sample, flaws.get(finding.check, "")),
            }
            yield {name: row[name] for name in COLUMNS} | {
                "meaning": limit._meaning,
                "metric": limit._name,
            }


def find_sampling_flaws(sample: Sample) -> list[str]:
    """Say why the rows do not represent their population, whether or not there is a limit."""
    limit = Correlation(0)
    labels, prediction, favoured = _as_limits_read(sample, limit)
    flaws = find_flaws(bind([limit], labels, favoured), labels, prediction, sample.features)
    return list(dict.fromkeys(f"For {c.attribute}, {flaw}." for c, flaw in flaws.items()))


def leakage_rows(sample: Sample, confidence: float) -> Iterator[Row]:
    """Yield what probes reach on the code, for each attribute."""
    if sample.representation is None or not sample.attributes.kinds:
        return
    labels, prediction, _ = _as_limits_read(sample, limit := Leakage(1))
    level = min((1 + confidence) / 2, _SUREST)
    for finding in examine(_bind(limit, level, labels, None), prediction):
        row = {"section": "leakage", "metric": limit._name, "attribute": finding.check.attribute}
        figures = dict(zip(("estimate", "low", "high"), finding.reading, strict=True))
        yield row | figures | {"rows": int(finding.check.rows.sum())}


def _bind(limit: Any, confidence: float, labels: Labels, favoured: int | None) -> list[Check]:
    if not limit._bounds_code:
        return bind([replace(limit, confidence=confidence)], labels, favoured, steered=False)
    # Its own confidence asks for a proof, and this one is only the level of the probes' range.
    checks, risk = bind([limit], labels, None, steered=False), 1 - confidence
    return [replace(c, risk=risk, refuting_risk=c.refuting_risk * risk / c.risk) for c in checks]


def _check_measurable(limit: Limit, sample: Sample) -> None:
    if limit._bounds_decisions and sample.lacks_decisions:
        raise ValueError(
            f"{limit!r} is about decisions, and the log holds scores. Pass the threshold or the "
            "selection_rate that was used, or the decisions themselves."
        )
    if limit._needs_decisions and not sample.classes:
        if limit._is_separation and sample.y is not None:
            raise ValueError(
                f"{limit!r} compares rates within the classes of y, and a regressor's y has none. "
                "Use DistributionGap with within_target=True."
            )
        if sample.decisions is None and not limit._is_separation:
            raise ValueError(
                f"{limit!r} compares selection rates. Pass a threshold or a selection_rate for "
                "these scores, or use DistributionGap, which holds at every cut-off."
            )
    if limit._is_separation and sample.y is None:
        raise ValueError(
            f"{limit!r} compares rows that have the same y, and no y was given. Pass y, or only "
            "limits that need none, such as ImpactRatio."
        )


def _as_limits_read(sample: Sample, limit: Limit) -> tuple[Labels, Prediction, int | None]:
    """Return the labels, the prediction and the favoured class."""
    classes, favoured = sample.classes, sample.favoured
    prediction, y = Prediction(sample.scores, sample.predicted), sample.y
    if limit._bounds_code and (code := sample.representation) is not None:
        prediction = Prediction(code, sample.predicted)
    if limit._needs_decisions and not classes and (chosen := sample.decisions) is not None:
        # A regressor with a cut-off is a classifier.
        decisions = np.hstack([1 - chosen, chosen])
        classes, favoured, prediction, y = [False, True], 1, Prediction(decisions, decisions), None

    s = sample.attributes.values.copy()
    for place in np.flatnonzero(np.logical_not(sample.attributes.indicators)):
        known = ~np.isnan(s[:, place])
        s[known, place] = standardise(s[known, place, None])[:, 0]
    labels = Labels(
        # A limit that needs no y reads only its shape.
        y=np.zeros_like(prediction.decisions) if y is None else y,
        s=s,
        labelled=np.ones(len(s), dtype=bool),
        target=Target(np.array(classes, dtype=object) if classes else None),
        attributes=sample.attributes,
        weights=sample.weights,
        groups=sample.groups,
    )
    return labels, prediction, favoured if classes else None


def _verdict(finding: Finding) -> str:
    """Met if the whole range is within the bound, and not met if none of it is."""
    _, *ends = finding.reading
    if all(finding.check.limit._shortfall(end) > 0 for end in ends):
        return NOT_MET
    return MET if finding.met and all(map(finding.check.limit._is_within, ends)) else UNDECIDED


def _size_of(check: Check, prediction: Prediction) -> str:
    """Say how many rows an undecided check rests on. The default note is about a fit."""
    if not check.is_comparable:
        return f"the attribute does not vary in the rows{check.where}"
    output = check.output_of(prediction)
    if check.limit._bounds_code and check.has_margin and not is_discrete(output):
        return (
            "the code has too many values to count on these rows, so no bound can be proven. A "
            "proof needs a discrete code, which a fit gives if its Leakage has a confidence"
        )
    if check.on_decisions and not output[check.rows].any():
        return f"none of the rows{check.where} is selected"
    group, rows, _ = check.scarcest(output)
    who = f"the smallest group, {group}," if group else "the sample"
    among = f" among the rows{check.where}" * bool(check.where)
    return (
        f"the interval includes the bound, so more rows are needed; {who} has an effective sample "
        f"size of {rows:,.0f}{among}"
    )


def _note(finding: Finding, verdict: str, prediction: Prediction, sample: Sample, flaw: str) -> str:
    check, notes = finding.check, []
    if len(sample.classes) > 2 and not check.limit._bounds_code:
        notes.append(f"for class {sample.classes[check.output]!r}")
    if verdict == UNDECIDED:
        notes.append(finding.note or _size_of(check, prediction))
    elif verdict == MET and check.limit._bounds_code and not check.has_margin:
        notes.append(
            "this rests on the probes (models of the code) that were tried, and another model "
            "might find more; only a Leakage with a confidence is proven for every model"
        )
    elif verdict == NOT_MET and check.limit._needs_decisions:
        rates = check.output_of(prediction) @ check.contrasts
        lowest, highest = check.names[rates.argmin()], check.names[rates.argmax()]
        among = f", among the rows{check.where}" * bool(check.where)
        notes.append(f"lowest for {lowest} and highest for {highest}{among}")
        notes += [flaw] * bool(flaw)
    return "; ".join(notes)
