"""A report on any fitted model's quality and bias, with the noise in each figure."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fairproj._arguments import check_choice, check_number
from fairproj._data.attributes import find_attributes
from fairproj._data.default_class import warn_of_favoured
from fairproj._data.duplicates import warn_of_duplicates
from fairproj._limits.binding import criterion_of, given_limits, read_limits
from fairproj._wrappers import earlier_steps, favourable_class, limits_on_code, unwrap
from fairproj.audit._baseline import (
    at_same_rate,
    check_baseline_rows,
    find_mismatches,
    read_baseline,
)
from fairproj.audit._bounds import adopt_ranges, find_beyond, write_uncovered
from fairproj.audit._comparison import baseline_rows
from fairproj.audit._context import (
    Context,
    describe_comparison,
    describe_selection,
    find_cautions,
    find_reversal,
)
from fairproj.audit._correlations import correlation_rows, partial_rows
from fairproj.audit._cutoff import Cutoff
from fairproj.audit._features import cheap_matrix
from fairproj.audit._groupings import find_groupings
from fairproj.audit._groups import group_rows
from fairproj.audit._histograms import count_scores
from fairproj.audit._inference import Inference
from fairproj.audit._log import Log
from fairproj.audit._mixtures import (
    find_mixtures,
    with_mixtures,
    without_mixtures,
    write_assumptions,
)
from fairproj.audit._quality import quality_rows
from fairproj.audit._recovery import recovery_rows
from fairproj.audit._report import AuditReport, tabulate
from fairproj.audit._sample import read_sample
from fairproj.audit._subject import describe_baseline, describe_rows, describe_subject, name_subject
from fairproj.audit._verdicts import find_sampling_flaws, leakage_rows, verdict_rows
from fairproj.exceptions import FairnessWarning
from fairproj.limits import Limit

__all__ = ["AuditReport", "audit"]


def audit(
    estimator: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    predictions: ArrayLike | None = None,
    baseline: Any = None,
    limits: Limit | Sequence[Limit] | None = None,
    threshold: float | None = None,
    selection_rate: float | None = None,
    groups: ArrayLike | None = None,
    pos_label: Any = None,
    sensitive_features: ArrayLike | None = None,
    sensitive_columns: str | Sequence[str] | None = None,
    sample_weight: ArrayLike | None = None,
    criterion: Literal["independence", "separation"] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | None = 0,
) -> AuditReport:
    """Measure a fitted model's quality and bias on held-out rows, with confidence intervals.

    The model may be any scikit-learn regressor or classifier. In its place you may pass a log: the
    decisions or scores that a model gave.

    Parameters
    ----------
    estimator : fitted estimator or None
        Any model, Pipeline or search. It is not refitted. None audits `predictions`.
    X : array-like or None
        Held-out rows, at least 20. A log needs none.
    y : array-like of shape (n_samples,), default=None
        Their targets. Without them, the report has only the figures that need none.
    predictions : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
        A log, in place of the estimator: decisions, with y's labels; scores or probabilities of
        the favourable class; the probabilities of every class; or a regressor's predictions.
        Scores select nobody without a `threshold` or a `selection_rate`.
    baseline : fitted estimator or array-like, default=None
        Another model, or a log as in `predictions`, to compare with in ``report.comparison``. It
        is made to select the same share of the rows. It gets only the columns of X that it was
        fitted with.
    limits : limit or list of limits, default=None
        From `fairproj.limits`; each gets a verdict. None is the model's own ``limits``, if any,
        and the `Leakage` of an earlier step in its Pipeline.
    threshold : float, default=None
        Select the rows at or above this value of the favourable class's ``predict_proba``, or else
        of ``decision_function``, or of a regressor's prediction or a logged score. With neither
        this nor `selection_rate`, a classifier's own ``predict`` selects.
    selection_rate : float, default=None
        Select this share of the rows, from the highest score down. Tied rows go together.
    groups : array-like of shape (n_samples,), default=None
        Each row's person or family. Every interval and test allows for the rows of one group
        being alike.
    pos_label : label, default=None
        The favourable class. None is a fairproj classifier's own, or the later of two sorted
        labels. With more classes, each in turn counts as favourable. It is required for a log
        whose two classes are strings.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
        Any attributes, also ones that the model was not fitted with. A row that lacks one is
        listed separately, and left out of that attribute's tests.
    sensitive_columns : str or list of str, default=None
        Columns or index levels of X, in place of `sensitive_features`. With neither, the
        estimator's own ``sensitive_columns``.
    sample_weight : array-like of shape (n_samples,), default=None
        Sampling weights. Only their ratios matter, so they never narrow an interval.
    criterion : {"independence", "separation"}, default=None
        What ``flagged`` tests. None is the model's own if it has one of these, also inside a
        calibrated or frozen estimator, and otherwise independence.
    confidence : float, default=0.95
        The level of the intervals, and of the verdict on a limit that has no confidence of its
        own. A fair model is flagged with probability ``1 - confidence``. A figure that a verdict
        rests on is shown with that verdict's interval.
    n_resamples : int, default=1000
        The number of random draws that simulate what a fair model would show by chance.
    random_state : int or None, default=0
        Seeds the draws.

    Returns
    -------
    report : AuditReport

    Examples
    --------
    A model that never sees sex can still fail the four-fifths rule:

    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairproj.audit import audit
    >>> from fairproj.datasets import make_applicants
    >>> from fairproj.limits import ImpactRatio
    >>> frame, repaid = make_applicants(1000, random_state=0)
    >>> X, sex = frame[["income"]] / 1e4, frame["sex"]
    >>> model = LogisticRegression().fit(X[:500], repaid[:500])
    >>> rule = {"limits": ImpactRatio(0.8), "selection_rate": 0.3}
    >>> report = audit(model, X[500:], sensitive_features=sex[500:], **rule)
    >>> report.verdicts[["attribute", "achieved", "verdict"]].round(2)
      attribute  achieved  verdict
    0       sex      0.35  not met

    A log of its scores gives the same, with no model:

    >>> scores = model.predict_proba(X[500:])[:, 1]
    >>> audit(None, None, predictions=scores, sensitive_features=sex[500:], **rule).findings[0]
    'A limit is not met (not met: 1).'
    """
    model, _ = unwrap(estimator)
    if y is None and criterion == "separation":
        raise ValueError('criterion="separation" compares rows that have the same y. Pass y.')
    judged_by = criterion_of(model) if criterion is None else criterion
    check_choice("criterion", judged_by, Literal["independence", "separation"])
    check_number("confidence", confidence, 0.5, 1)
    check_number("n_resamples", n_resamples, round(5 / (1 - confidence)), whole=True)
    cutoff = Cutoff(threshold, selection_rate)
    judged = _own_limits(estimator) if limits is None else read_limits(limits)
    steps = [model, *earlier_steps(estimator)]
    owner = next(
        (one for one in steps if getattr(one, "sensitive_columns", None) is not None), model
    )
    attributes = find_attributes(X, sensitive_features, sensitive_columns, owner)
    pos_label = favourable_class(model) if pos_label is None else pos_label
    with_code = any(limit._bounds_code for limit in judged)
    source = _choose_source(estimator, predictions, cutoff, with_code=with_code)
    own = read_sample(
        source, X, y, attributes, sample_weight, groups, pos_label, with_code=with_code
    )
    if pos_label is None:
        warn_of_favoured(own.classes)
    sample = own.at(cutoff)
    if judged_by == "separation" and sample.lacks_decisions:
        raise ValueError(
            'criterion="separation" is about decisions, and the log holds scores. Pass a '
            "threshold or a selection_rate."
        )
    theirs = None
    if baseline is not None:
        others = {"predictions": predictions, "sensitive_features": attributes, "groups": groups}
        check_baseline_rows(baseline, X=X, y=y, sample_weight=sample_weight, **others)
        theirs = read_baseline(baseline, X, y, sample_weight, pos_label, sample)
        theirs = at_same_rate(theirs, sample)
    try:
        verdicts = list(verdict_rows(sample, judged, confidence))
    except ValueError as error:
        if limits is not None:
            raise
        raise ValueError(
            f"{error} The limits are the model's own: pass others as limits, or [] for none."
        ) from error
    mixtures = find_mixtures(sample, [*judged, *_own_limits(estimator)])
    known = without_mixtures(sample, mixtures)
    sample = with_mixtures(known, mixtures)
    if theirs is not None:
        theirs = replace(theirs, attributes=sample.attributes)
    if groups is None:
        warn_of_duplicates(cheap_matrix(X))
    for flaw in (flaws := find_sampling_flaws(sample)):
        warnings.warn(flaw, FairnessWarning, stacklevel=2)

    groupings = [*find_groupings(known.attributes.frame, judged), *mixtures]
    inference = Inference(n_resamples, confidence, np.random.default_rng(random_state))
    rows = [
        *quality_rows(sample, inference),
        *correlation_rows(sample, inference),
        *partial_rows(sample, inference),
        *group_rows(sample, groupings, inference),
        *recovery_rows(known, inference),
        *leakage_rows(known, confidence),
        *([] if theirs is None else baseline_rows(sample, theirs, groupings, inference)),
    ]
    table = tabulate(rows, judged_by, confidence)
    adopt_ranges(table, verdicts)
    cautions = [
        *(find_reversal(sample, "The log", inference) if estimator is None else []),
        *write_uncovered(table, judged, verdicts),
        *flaws,
        *write_assumptions(mixtures),
        *find_cautions(estimator, own, sample, cutoff),
    ]
    context = Context(
        subject=describe_subject(estimator, sample) | describe_rows(sample),
        beyond=find_beyond(table, judged, verdicts),
        rows=len(sample.weights),
        verdicts=verdicts,
        selection=describe_selection(sample, cutoff),
        cautions=cautions,
        histograms=list(count_scores(sample, groupings)),
    )
    if theirs is not None:
        context["subject"]["Baseline"] = describe_baseline(baseline, theirs)
        context["comparison"] = describe_comparison(sample, theirs)
        context["cautions"] += find_mismatches(baseline, theirs, sample)
        context["cautions"] += find_reversal(theirs, "The baseline", inference)
    return AuditReport(
        table, model=name_subject(estimator, sample), criterion=judged_by, confidence=confidence
    )._with(context)


def _choose_source(estimator: Any, predictions: Any, cutoff: Cutoff, *, with_code: bool) -> Any:
    if (estimator is None) == (predictions is None):
        got = "neither" if estimator is None else "both"
        raise ValueError(
            f"Pass a fitted estimator or its logged predictions; got {got}. For a log, call "
            "audit(None, None, y, predictions=...)."
        )
    if predictions is None:
        return estimator
    if with_code:
        raise ValueError(
            "Leakage bounds a model's code, and a log has none. Use DistributionGap for its "
            "scores, or metrics.leakage for a code that you have saved."
        )
    return Log(predictions, "predictions", cutoff.is_given)


def _own_limits(estimator: Any) -> list[Limit]:
    before = [limit for step in earlier_steps(estimator) for limit in limits_on_code(step)]
    return list(dict.fromkeys([*before, *given_limits(unwrap(estimator)[0])]))
