"""What was audited, and when."""

from __future__ import annotations

from datetime import date
from typing import Any

from fairproj._version import __version__
from fairproj._wrappers import final_step, unwrap
from fairproj.audit._baseline import is_model
from fairproj.audit._sample import Sample

_YES = (
    "Yes. It guesses {} from X, and those guesses enter its predictions. It is never told the "
    "attributes themselves, unless they are among its features."
)


def name_subject(estimator: Any, sample: Sample) -> str:
    if estimator is not None:
        return type(final_step(estimator)).__name__
    return "logged scores" if sample.score_name else "logged decisions"


def describe_subject(estimator: Any, sample: Sample) -> dict[str, str]:
    occasion = {"Date": date.today().isoformat(), "Audited with": f"fairproj {__version__}"}
    if estimator is None:
        log = f"None. This is an audit of a log: only the {name_subject(None, sample)} were seen."
        return occasion | {"Model": log}
    model = unwrap(estimator)[0]
    reads = "Not known, as it is not a fairproj model."
    if hasattr(model, "sensitive_kinds_"):
        is_solved = hasattr(model, "limits_") and not hasattr(model, "estimator_")
        guessed = list(model.sensitive_kinds_) if is_solved else []
        reads = _YES.format(", ".join(guessed)) if guessed else "No."
    facts = occasion | {"Model": _write_model(estimator), "Reads predicted attributes": reads}
    if hasattr(model, "sensitive_kinds_") and hasattr(model, "threshold_"):
        facts["Its own threshold"] = f"A probability of {model.threshold_:.6g}"
    return facts


def describe_rows(sample: Sample) -> dict[str, str]:
    facts = {}
    if sample.weights.min() < sample.weights.max():
        facts["Weights"] = "Rates, means and correlations are weighted by sample_weight."
    if sample.groups is not None:
        facts["Repeated rows"] = (
            f"The rows come from {len(set(sample.groups)):,} people or other clusters, and the "
            "intervals allow for that."
        )
    return facts


def describe_baseline(baseline: Any, sample: Sample) -> str:
    return _write_model(baseline) if is_model(baseline) else name_subject(None, sample).capitalize()


def _write_model(estimator: Any) -> str:
    return " ".join(repr(estimator).split())
