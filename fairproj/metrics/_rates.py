"""Metrics that compare a classifier's rates between groups."""

import warnings
from collections.abc import Hashable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fairproj._arguments import check_choice
from fairproj.exceptions import FairnessWarning
from fairproj.limits import ImpactRatio, OddsGap, OpportunityGap, ParityGap
from fairproj.metrics._decisions import read_decisions, warn_of_order


def equal_opportunity_gap(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike | None = None,
    pos_label: Hashable = None,
) -> float:
    """Largest difference in true positive rate between two groups.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        True and predicted class labels, encoded in the same way.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
        The groups: strings, categories, two distinct numbers, or at most 20 distinct whole
        numbers. Several columns mean their intersections.
    sample_weight : array-like of shape (n_samples,), default=None
        How often each row counts: 2 is the row repeated, and 0 is the row left out.
    pos_label : label, default=None
        The class to set against the rest. By default it is the later of two sorted labels; with
        more, every class takes a turn and the largest gap is returned.

    Returns
    -------
    float
        From 0 to 1. NaN, with a warning, if a group has no positives.

    Examples
    --------
    >>> equal_opportunity_gap([1, 1, 1, 1], [1, 1, 1, 0], sensitive_features=list("FFMM"))
    0.5
    """
    decisions = read_decisions(y_true, y_pred, sensitive_features, sample_weight, pos_label)
    warn_of_order(y_true, pos_label)
    return float(
        np.max(
            [OpportunityGap._measure(decisions.true_positive_rates(c)) for c in decisions.positives]
        )
    )


def equalized_odds_gap(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike | None = None,
    pos_label: Hashable = None,
    agg: Literal["mean", "worst_case"] = "mean",
) -> float:
    """Gaps between groups in true and in false positive rate, as one number.

    Parameters
    ----------
    y_true, y_pred, sensitive_features, sample_weight, pos_label
        As in :func:`equal_opportunity_gap`.
    agg : {"mean", "worst_case"}, default="mean"
        The mean of the two gaps, as in the FD-VAE paper, or the larger, fairlearn's default.

    Returns
    -------
    float
        From 0 to 1. NaN, with a warning, if a group has no positives or no negatives.

    Examples
    --------
    >>> y_true, y_pred, sex = [1, 0, 1, 0], [1, 0, 1, 1], list("FFMM")
    >>> equalized_odds_gap(y_true, y_pred, sensitive_features=sex)
    0.5
    >>> equalized_odds_gap(y_true, y_pred, sensitive_features=sex, agg="worst_case")
    1.0
    """
    check_choice("agg", agg, Literal["mean", "worst_case"])
    decisions = read_decisions(y_true, y_pred, sensitive_features, sample_weight, pos_label)
    gaps = [
        [
            OddsGap._measure(rates(c))
            for rates in (decisions.true_positive_rates, decisions.false_positive_rates)
        ]
        for c in decisions.positives
    ]
    return float(np.max(np.mean(gaps, axis=1) if agg == "mean" else gaps))


def equalized_accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike | None = None,
    pos_label: Hashable = None,
) -> float:
    """Accuracy as if every pair of class and group had the same number of rows.

    For two classes this is the mean of every group's true positive and true negative rates. For
    more, it is the mean of every class's true positive rate in every group.

    Parameters
    ----------
    y_true, y_pred, sensitive_features, sample_weight
        As in :func:`equal_opportunity_gap`.
    pos_label : label, default=None
        If given, the other classes count as one.

    Returns
    -------
    float
        From 0 to 1; greater is better. NaN, with a warning, if a group lacks a class.

    Examples
    --------
    >>> equalized_accuracy_score([1, 0, 1, 0], [1, 0, 1, 1], sensitive_features=list("FFMM"))
    0.75
    """
    decisions = read_decisions(y_true, y_pred, sensitive_features, sample_weight, pos_label)
    recalls = [decisions.true_positive_rates(c) for c in decisions.positives]
    if len(decisions.positives) == 1:
        recalls.append(1 - decisions.false_positive_rates(decisions.positives[0]))
    return float(np.mean(recalls))


def demographic_parity_gap(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike | None = None,
    pos_label: Hashable = None,
) -> float:
    """Largest difference between two groups in the share of rows predicted positive.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or None
        True class labels. They do not enter the rates.
    y_pred, sensitive_features, sample_weight, pos_label
        As in :func:`equal_opportunity_gap`.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> demographic_parity_gap(None, [1, 0, 1, 1], sensitive_features=list("FFMM"))
    0.5
    """
    y_true = y_pred if y_true is None else y_true
    decisions = read_decisions(y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return float(
        np.max([ParityGap._measure(decisions.selection_rates(c)) for c in decisions.positives])
    )


def impact_ratio(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike | None = None,
    pos_label: Hashable = None,
) -> float:
    """Ratio of the lowest group's selection rate to the highest group's.

    The four-fifths rule asks for at least 0.8.

    Parameters
    ----------
    y_true, y_pred, sensitive_features, sample_weight
        As in :func:`demographic_parity_gap`. Several attributes mean their intersections.
    pos_label : label, default=None
        The favourable class. By default it is the later of two sorted labels; with more, every
        class takes a turn and the lowest ratio is returned.

    Returns
    -------
    float
        From 0 to 1; greater is fairer. NaN, with a warning, if nobody is selected.

    Examples
    --------
    >>> impact_ratio(None, [1, 0, 1, 1], sensitive_features=list("FFMM"))
    0.5
    """
    y_true = y_pred if y_true is None else y_true
    decisions = read_decisions(y_true, y_pred, sensitive_features, sample_weight, pos_label)
    warn_of_order(y_true, pos_label)
    ratios = [ImpactRatio._measure(decisions.selection_rates(c)) for c in decisions.positives]
    if np.isnan(ratios).any():
        warnings.warn(
            "The impact ratio is NaN, because no row is predicted as "
            f"{decisions.positives[np.isnan(ratios).argmax()]!r}. Check the model and pos_label.",
            FairnessWarning,
            stacklevel=2,
        )
    return float(np.min(ratios))
