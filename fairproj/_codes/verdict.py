"""The rows of `limits_` for a bounded code."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from fairproj._checks import Prediction
from fairproj._data.labels import Labels
from fairproj._learners import HeldOut
from fairproj._limits.advice import warn_of_unmet
from fairproj._limits.flaws import find_flaws
from fairproj._limits.report import Finding
from fairproj.exceptions import FairnessWarning

_SEEN = (
    "it was judged on rows that the model has trained on, so new rows may show more. Fit on more "
    "rows, or reproject on new ones"
)
_TOUCHED = (
    "a proof needs rows that took no part in the model, and these trained it. Reproject on new "
    "rows, or fit with this limit, which sets some aside"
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
    flaws, final = find_flaws(checks, labels, Prediction(code, code), content), []
    for finding in findings:
        check, is_unproven = finding.check, finding.check.has_margin and not judged.is_new
        if (judged.memorised or is_unproven) and not check.limit._is_idle:
            flaws[check] = _SEEN if judged.memorised else _TOUCHED
            finding = finding._replace(reading=finding.reading._replace(upper=1.0))
        final.append(finding._replace(met=False, note=flaws[check]) if check in flaws else finding)
    warn_of_unmet(final, flaws)
    if checks and not np.ptp(code, axis=0).any():
        warnings.warn(
            "The code is a constant: within the limits, nothing of X was left. Check that X holds "
            "more than the attributes, or loosen the limits.",
            FairnessWarning,
            stacklevel=5,
        )
    return [finding.row() for finding in final]
