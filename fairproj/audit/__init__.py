"""A report on any fitted model's quality and bias, with the noise in each figure."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fairproj._data.attributes import find_attributes
from fairproj._wrappers import final_step
from fairproj.audit._correlations import correlation_rows
from fairproj.audit._groups import group_rows
from fairproj.audit._quality import quality_rows
from fairproj.audit._recovery import recovery_rows
from fairproj.audit._report import AuditReport, tabulate
from fairproj.audit._resampling import Resampler
from fairproj.audit._sample import read_sample

__all__ = ["AuditReport", "audit"]


def audit(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    sensitive_features: ArrayLike | None = None,
    sensitive_columns: str | Sequence[str] | None = None,
    sample_weight: ArrayLike | None = None,
    criterion: Literal["independence", "separation"] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | None = 0,
) -> AuditReport:
    """Examine a fitted scikit-learn regressor or classifier on rows that it was not trained on.

    Parameters
    ----------
    estimator : fitted estimator
        Any model, Pipeline or search. It is not refitted.
    X, y : array-like
        Held-out rows, at least 20.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
        Any attributes, also ones that the model was not fitted with.
    sensitive_columns : str or list of str, default=None
        Columns or index levels of X, in place of `sensitive_features`. With neither, the
        estimator's own ``sensitive_columns``.
    sample_weight : array-like of shape (n_samples,), default=None
        Sampling weights. Only their ratios matter, so they never narrow an interval.
    criterion : {"independence", "separation"}, default=None
        What the model is judged by. None is the estimator's own if it is one of these, and
        otherwise independence.
    confidence : float, default=0.95
        The intervals' level. One less it is the chance of flagging a fair model.
    n_resamples : int, default=1000
        The number of bootstrap draws, and of shuffles of the attributes.
    random_state : int or None, default=0
        Seeds the draws.

    Returns
    -------
    report : AuditReport
    """
    model = final_step(estimator)
    if criterion is None:
        is_separation = getattr(model, "criterion", None) == "separation"
        criterion = "separation" if is_separation else "independence"
    if criterion not in ("independence", "separation"):
        raise ValueError(f'criterion must be "independence" or "separation"; got {criterion!r}.')
    if not (isinstance(confidence, Real) and 0.5 <= confidence < 1):
        raise ValueError(f"confidence must be from 0.5 to under 1, as 0.95 is; got {confidence!r}.")
    if not (isinstance(n_resamples, Integral) and n_resamples * (1 - confidence) >= 5):
        raise ValueError(
            f"n_resamples must be a whole number of at least {5 / (1 - confidence):.0f} for a "
            f"confidence of {confidence}; got {n_resamples!r}."
        )
    attributes = find_attributes(X, sensitive_features, sensitive_columns, model)
    sample = read_sample(estimator, X, y, attributes, sample_weight)
    resampler = Resampler(n_resamples, confidence, np.random.default_rng(random_state))
    sections = quality_rows, correlation_rows, group_rows, recovery_rows
    rows = [row for section in sections for row in section(sample, resampler)]
    return AuditReport(
        tabulate(rows, criterion, confidence),
        model=type(model).__name__,
        criterion=criterion,
        confidence=confidence,
    )
