"""How far apart the groups' predictions lie, at any cut-off."""

import numpy as np
from numpy.typing import ArrayLike

from fairproj._data.attributes import read_attributes
from fairproj._data.frames import check_aligned
from fairproj._data.moments import shares_above
from fairproj._data.partitions import cut
from fairproj._data.weights import weighted_rows
from fairproj.limits import DistributionGap
from fairproj.metrics._correlation import read_outputs
from fairproj.metrics._decisions import check_several


def distribution_gap(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Largest difference between two groups in the share of rows above any cut-off.

    It is the Kolmogorov-Smirnov distance, and what `~fairproj.limits.DistributionGap` bounds.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or None
        The targets. They do not enter the gap.
    y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Predicted values, scores or class probabilities. Of several, the worst is returned.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
        The groups. Numbers with more than ten values are cut into thirds. Of several attributes,
        the worst is returned.
    sample_weight : array-like of shape (n_samples,), default=None
        How often each row counts: 2 is the row repeated, and 0 is the row left out.

    Returns
    -------
    float
        From 0 to 1. Two groups of n and m rows from one distribution give about
        ``0.87 * sqrt(1 / n + 1 / m)``.

    Examples
    --------
    >>> distribution_gap(None, [1.0, 3.0, 2.0, 4.0], sensitive_features=list("FFMM"))
    0.5
    """
    weights, (y_true, y_pred, sensitive_features) = weighted_rows(
        sample_weight, y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features
    )
    attributes, outputs = read_attributes(sensitive_features), read_outputs(y_pred)
    check_aligned(y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features)
    weights = np.ones(len(outputs)) if weights is None else weights
    gaps = []
    for _, column in attributes.items():
        members = check_several(cut(column, weights)).members * weights[:, None]
        for scores in outputs.to_numpy(np.float64).T:
            gaps.append(DistributionGap._measure(shares_above(scores, members / members.sum(0))))
    return min(max(gaps), 1.0)
