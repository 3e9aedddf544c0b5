"""The rows of `limits_` for a bounded code."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from fairproj._checks import Check, Prediction
from fairproj._data.duplicates import find_duplicates
from fairproj._data.labels import Labels
from fairproj._learners import HeldOut
from fairproj._limits.advice import warn_of_unmet
from fairproj._limits.flaws import find_flaws
from fairproj._limits.report import Finding
from fairproj.exceptions import FairnessWarning

_SEEN = (
    "the limit was checked on rows that the model has trained on, so the code may leak more on new "
    "rows. Fit on more rows, or call reproject on new ones"
)
_TOUCHED = (
    "a proof needs rows that took no part in fitting the model, and these rows were used to train "
    "it. Call reproject on new rows, or fit again with this limit, which sets rows aside for the "
    "proof"
)


def report_leakage(
    findings: Sequence[Finding],
    labels: Labels,
    code: np.ndarray,
    content: np.ndarray,
    judged: HeldOut,
) -> list[dict[str, Any]]:
    """Warn of whatever falls short, and return a row for each finding."""
    checks = [finding.check for finding in findings]
    flaws = find_flaws(checks, labels, Prediction(code, code), content)
    for check in (check for check in checks if not check.limit._is_idle):
        if flaw := _why_unfit_to_judge(check, judged, content):
            flaws[check] = flaw
    final = [_void(own, flaws[own.check]) if own.check in flaws else own for own in findings]
    warn_of_unmet(final, flaws)
    if checks and not np.ptp(code, axis=0).any():
        warnings.warn(
            "The code is a constant: transform returns the same values for every row, because no "
            "information in X could be kept within the limits. Check that X holds more than the "
            "attributes, or loosen the limits.",
            FairnessWarning,
            stacklevel=5,
        )
    return [finding.row() for finding in final]


def _void(finding: Finding, flaw: str) -> Finding:
    """Rows that do not represent their population bound nothing in it."""
    return finding._replace(met=False, note=flaw, reading=finding.reading._replace(upper=1.0))


def _why_unfit_to_judge(check: Check, judged: HeldOut, content: np.ndarray) -> str:
    if judged.memorised:
        return _SEEN
    if check.has_margin and not judged.is_new:
        return _TOUCHED
    if check.has_margin and check.groups is None and (copies := find_duplicates(content)):
        return (
            f"a proof needs independent rows, and about {copies}. Pass each row's person as groups"
        )
    return ""
