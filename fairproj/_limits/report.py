"""What some rows show of each limit: the table `limits_`, and the audit's verdicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairproj._checks import Check, Prediction, Reading
from fairproj._data.frames import preview
from fairproj._data.labels import Labels
from fairproj.metrics._scorer import predict_outputs

COLUMNS = ["limit", "attribute", "bound", "achieved", "lower", "upper", "met"]
COLUMNS += ["overall", "chance", "note", "partial"]


class Finding(NamedTuple):
    """One limit on one attribute, at the worst of its checks."""

    check: Check
    reading: Reading
    overall: float
    chance: float
    met: bool
    note: str
    partial: float = np.nan  # the measure at fixed values of the other attributes

    def row(self) -> dict[str, Any]:
        limit, numbers = self.check.limit, map(float, (*self.reading, self.overall, self.chance))
        achieved, lower, upper, overall, chance = numbers
        values = repr(limit), self.check.attribute, float(limit._bound), achieved, lower, upper
        others = self.met, overall, chance, self.note, float(self.partial)
        return dict(zip(COLUMNS, (*values, *others), strict=True))


def to_frame(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=COLUMNS)


def examine(
    checks: Sequence[Check],
    prediction: Prediction,
    *,
    crossed: Prediction | None = None,
    excuses: Mapping[Check, str] | None = None,
    flaws: Mapping[Check, str] | None = None,
) -> list[Finding]:
    """Return a finding for each limit and attribute.

    If a solve has seen these rows, `crossed` is its prediction with nothing memorised.
    """
    found: dict[tuple, list[Finding]] = {}
    for check in checks:
        finding = _examine(check, prediction, crossed, (excuses or {}).get(check, ""))
        if flaw := (flaws or {}).get(check):
            finding = finding._replace(met=False, note=flaw)
        if partial := check.given(checks):
            finding = finding._replace(partial=partial.measure(check.output_of(prediction)))
        found.setdefault((check.limit, check.attribute), []).append(finding)
    return [_worst(findings) for findings in found.values()]


def _worst(findings: list[Finding]) -> Finding:
    shortfall = findings[0].check.limit._shortfall
    worst = max(findings, key=lambda f: (not f.met, shortfall(f.reading.value)))
    ends = (max(end, key=shortfall) for end in zip(*(f.reading for f in findings), strict=True))
    partial = np.fmax.reduce([finding.partial for finding in findings])
    return worst._replace(reading=Reading(*ends), partial=partial)


def _examine(
    check: Check, prediction: Prediction, crossed: Prediction | None, excuse: str
) -> Finding:
    if not check.is_comparable:
        note = f"all the rows{check.where} have {check.example}, so there is nothing to compare"
        return Finding(check, Reading(np.nan, 0, 1), np.nan, np.nan, False, note)

    output = check.output_of(prediction)
    reading, overall, chance = check.judge(output, check.output_of(crossed) if crossed else output)
    judged = reading[1:] if check.has_margin else [reading.value]
    note = check.obstacle(overall, chance)
    if np.isnan(reading.value):
        note = note or excuse or "no row is selected, so the measure is undefined"
    elif not all(map(check.limit._is_within, judged)):
        note = note or excuse or check.why_unmet(output, reading.value)
    return Finding(check, reading, overall, chance, not note, note)


def prediction_of(model: Any, X: Any, labels: Labels) -> Prediction:
    """Return a regressor's prediction, or a classifier's finest scores and its decisions.

    X still has the rows that weigh nothing.
    """
    rows = slice(None) if labels.kept is None else labels.kept
    predicted = np.asarray(model.predict(X))[rows]
    if (classes := labels.target.classes) is None:
        scores = predicted.astype(np.float64).reshape(len(predicted), 1)
        return Prediction(scores, np.ones_like(scores))
    if np.asarray(model.classes_).tolist() != classes.tolist():
        raise ValueError(
            f"y must hold each of the classes {preview(model.classes_)} and nothing else. Drop "
            "unlabelled rows, and stratify the split."
        )
    scores = decisions = (predicted[:, None] == classes).astype(np.float64)
    if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
        scores = np.asarray(predict_outputs(model, X), dtype=np.float64)[rows]
    return Prediction(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, decisions)
