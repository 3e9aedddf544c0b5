"""What a user should be told about a solve, beside its table."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fairproj._checks import Check
from fairproj._data.moments import inverse_spread
from fairproj._limits.binding import bind
from fairproj._limits.flaws import find_flaws
from fairproj._limits.outcome import Outcome
from fairproj._limits.report import Finding, examine
from fairproj.exceptions import FairnessWarning

# These decide only when to warn, and change no prediction and no verdict.
_PLAIN_GAP = 0.12  # between two distributions, beyond noise and what the bound allows
_GAP_A_SHIFT = 0.45  # a shift opens a gap of itself times the peak density, a normal's 0.4
_MOST = 0.6  # of the skill that there is with no limit
_SOME_SKILL = 0.1


def report(outcome: Outcome, notes: Sequence[str] = (), doubt: str = "") -> list[dict[str, Any]]:
    """Warn of whatever falls short, and return the rows of `limits_`, each with the `notes`.

    A `doubt` says why these rows cannot show that any limit is met.
    """
    seen, crossed = outcome.prediction(), outcome.prediction(crossed=True)
    checks = outcome.checks
    flaws = find_flaws(checks, outcome.labels, seen, outcome.features)
    findings = examine(checks, seen, crossed=crossed, excuses=outcome.excuses, flaws=flaws)
    warn_of_unmet(findings, flaws)
    for message in (*_costs(outcome), *_dependence(outcome)):
        warnings.warn(message, FairnessWarning, stacklevel=5)
    rows = [finding._replace(met=finding.met and not doubt).row() for finding in findings]
    return [row | {"note": "; ".join(filter(None, [row["note"], *notes, doubt]))} for row in rows]


def warn_of_unmet(findings: list[Finding], flaws: Mapping[Check, str]) -> None:
    for finding in (finding for finding in findings if not finding.met):
        check, (value, lower, upper) = finding.check, finding.reading
        what = "code" if check.limit._bounds_code else "model"
        nearest = (
            f"The nearest {what} that was found has a value of {value:.3f} (interval {lower:.3f} "
            f"to {upper:.3f}). Add rows, merge small groups or classes, or loosen the limit. A "
            "limit on a merged group says nothing about the groups within it. "
        ) * (check.is_comparable and check not in flaws)
        unmet = f"{check.limit!r} is not met for {check.attribute!r}: {finding.note}."
        warnings.warn(f"{unmet} {nearest}See limits_ for details.", FairnessWarning, stacklevel=6)


def _costs(outcome: Outcome) -> Iterator[str]:
    scores, decisions = outcome.prediction()
    limits = [check.limit for check in outcome.checks if not check.limit._is_idle]
    on_decisions = any(check.on_decisions and not check.limit._is_idle for check in outcome.checks)
    if not inverse_spread(decisions if on_decisions else scores).any():
        yield (
            "The model predicts a constant, because nothing in X was found to predict y while "
            "staying within the limits. Check that both X and y vary, loosen the limits, or add "
            "features."
        )
        return
    if (rate := outcome.selection.rate) and outcome.selection.is_missed_by(outcome.selected):
        yield (
            f"selection_rate={rate} selects {outcome.selected:.3f} of the held-out rows, because "
            "many rows have the same score at the cut-off, and tied rows get the same decision. "
            "Add rows or features, or choose another rate."
        )
    kept, free = outcome.skill(), outcome.unlimited().skill()
    y = outcome.labels.y
    noise = 3 / np.sqrt(len(y) - y.sum(0).max() * on_decisions)
    if limits and free > max(_SOME_SKILL, noise) and kept < (1 - _MOST) * free:
        other = (
            'independence (criterion="independence", or limits with no within_target) is a '
            "different requirement that may cost less, and fairproj.inspection.frontier shows how "
            "well the model predicts under looser limits"
            if all(limit._is_separation for limit in limits)
            else (
                'if y may rightly differ between the groups, separation (criterion="separation", '
                "within_target=True or OddsGap) compares only rows with the same y, and usually "
                "predicts far better"
            )
        )
        measure = "the error reduction over a model that ignores X" if on_decisions else "R²"
        yield (
            f"The limits remove most of what could be predicted: {measure} falls from {free:.2f} "
            f"to {kept:.2f}. Check that this is the criterion you need; {other}."
        )


def _dependence(outcome: Outcome) -> Iterator[str]:
    """Look for what a correlation misses: another spread, a skew, a U shape."""
    labels, prediction, told = outcome.labels, outcome.prediction(), set()
    stricter = [check.limit._stricter(check.attribute) for check in outcome.checks]
    for check, gap in zip(outcome.checks, stricter, strict=True) if all(stricter) else ():
        if check.on_decisions or check.attribute in told or not check.is_comparable:
            continue
        # In a small group, a correlation that is allowed is a large shift.
        r = max(check.measure(check.output_of(prediction)), check.limit._bound)
        for other in (other for other in bind([gap], labels, check.output) if other.is_comparable):
            share = (other.weights @ other.columns).min()
            reading = other.read(other.output_of(prediction))
            if reading.lower > _PLAIN_GAP + _GAP_A_SHIFT * r / np.sqrt(share * (1 - share)):
                told.add(check.attribute)
                yield (
                    f"The predictions still depend on {check.attribute!r}, in a way that a "
                    "correlation does not measure, such as a different spread. At some cut-off, "
                    f"the shares of two groups that score above it differ by {reading.value:.2f}. "
                    f"To bound that gap, use limits={gap!r}."
                )
