"""What was audited, and when."""

from __future__ import annotations

from datetime import date
from typing import Any

from fairproj._version import __version__
from fairproj._wrappers import unwrap

_YES = (
    "Yes. It guesses {} from X, and those guesses enter its predictions. It is never told the "
    "attributes themselves, unless they are among its features."
)


def describe_subject(estimator: Any) -> dict[str, str]:
    model = unwrap(estimator)[0]
    reads = "Not known, as it is not a fairproj model."
    if hasattr(model, "sensitive_kinds_"):
        guessed = list(model.sensitive_kinds_) if hasattr(model, "limits_") else []
        reads = _YES.format(", ".join(guessed)) if guessed else "No."
    return {
        "Date": date.today().isoformat(),
        "Audited with": f"fairproj {__version__}",
        "Model": " ".join(repr(estimator).split()),
        "Reads predicted attributes": reads,
    }
