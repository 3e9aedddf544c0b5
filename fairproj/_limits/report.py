"""What some rows show of each limit: the table `limits_`, and the audit's verdicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairproj._data.frames import preview
from fairproj._limits.checks import Check, CorrelationCheck, Reading
from fairproj._limits.rule import Prediction

COLUMNS = ["limit", "attribute", "bound", "achieved", "lower", "upper", "met"]
COLUMNS += ["overall", "chance", "note"]

_ROUNDING = 1e-5


class Finding(NamedTuple):
    """One limit on one attribute, at the worst of its checks."""

    check: Check
    reading: Reading
    overall: float
    chance: float
    met: bool
    note: str

    def row(self) -> dict[str, Any]:
        limit, numbers = self.check.limit, map(float, (*self.reading, self.overall, self.chance))
        achieved, lower, upper, overall, chance = numbers
        values = repr(limit), self.check.attribute, float(limit._bound), achieved, lower, upper
        return dict(zip(COLUMNS, (*values, self.met, overall, chance, self.note), strict=True))


def to_frame(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=COLUMNS)


def examine(
    checks: Sequence[Check],
    prediction: Prediction,
    *,
    crossed: Prediction | None = None,
    excuses: Mapping[Check, str] | None = None,
) -> list[Finding]:
    """Return a finding for each limit and attribute.

    If a solve has seen these rows, `crossed` is its prediction with nothing memorised.
    """
    found: dict[tuple, list[Finding]] = {}
    for check in checks:
        finding = _examine(check, prediction, crossed, (excuses or {}).get(check, ""))
        found.setdefault((check.limit, check.attribute), []).append(finding)
    return [_worst(findings) for findings in found.values()]


def _worst(findings: list[Finding]) -> Finding:
    shortfall = findings[0].check.limit._shortfall
    worst = max(findings, key=lambda f: (not f.met, shortfall(f.reading.value)))
    ends = (max(end, key=shortfall) for end in zip(*(f.reading for f in findings), strict=True))
    return worst._replace(reading=Reading(*ends))


def _examine(
    check: Check, prediction: Prediction, crossed: Prediction | None, excuse: str
) -> Finding:
    shortfall, output = check.limit._shortfall, check.output_of(prediction)
    if len(check.names) < 2 and not isinstance(check, CorrelationCheck):
        note = f"all the rows{check.where} are in one group, so there is nothing to compare"
        return Finding(check, Reading(np.nan, 0, 1), np.nan, np.nan, False, note)

    reading, (overall, chance) = check.read(output), check.overall(output)
    if crossed is not None and isinstance(check, CorrelationCheck):
        other = check.read(check.output_of(crossed))
        reading = reading._replace(upper=max(reading.upper, other.upper))
        if check.has_too_many_levels:
            # The solve cancelled these rows' noise, so new rows show as much the other way.
            overall = min(np.hypot(check.overall(check.output_of(crossed))[0], chance), 1)

    judged = max(map(shortfall, reading[1:])) if check.has_margin else shortfall(reading.value)
    met = bool(judged <= _ROUNDING + check.grain(output)) and not np.isnan(reading.value)
    causes = [] if met else [excuse or _cause(check, output, reading)]
    if check.absent:
        met, causes = False, [f"there are no rows{check.where} in {preview(check.absent)}"]
    elif isinstance(check, CorrelationCheck) and check.has_too_many_levels:
        met, causes = False, [_too_many_levels(check, overall, chance)]
    return Finding(check, reading, overall, chance, met, "; ".join(causes))


def _cause(check: Check, output: np.ndarray, reading: Reading) -> str:
    if np.isnan(reading.value):
        return "nobody is selected"
    group, rows, needed = check.scarcest(output)
    these = check.rows_in_words(rows, group)
    if needed > rows and check.has_margin:
        count = _about(needed, rows)
        return f"{these} are too few to show it at a confidence of {check.limit.confidence}{count}"
    if needed > rows and not isinstance(check, CorrelationCheck):
        return f"{these} are so few that chance alone gives a wider gap{_about(needed, rows)}"
    if isinstance(check, CorrelationCheck) and check.on_decisions:
        step, cause = check.step(output), "one decision moves the correlation by up to"
        if reading.value <= step:
            return f"{these} are so few that {cause} {step:.2g}"
    within = check.limit._shortfall(reading.value) <= _ROUNDING
    return (
        f"no rule was found that keeps {'the whole margin' if within else 'it'}; X may show too "
        f"little of the attribute, other limits may conflict, or {these} may be too few"
    )


def _too_many_levels(check: CorrelationCheck, overall: float, chance: float) -> str:
    needed = check.rank / max(check.limit.at_most, 0.1) ** 2
    return (
        f"{check.rows_in_words(check.size)} are too few for {len(check.names)} levels: "
        f"expect a multiple correlation near {overall:.2f}, where chance alone gives "
        f"{chance:.2f}{_about(needed, check.size)}"
    )


def _about(needed: float, rows: float) -> str:
    if needed > 1e6 * rows:
        return "; no number of rows can show a bound that leaves no room"
    return f"; it would take about {float(f'{needed:.2g}'):,.0f} independent rows"
