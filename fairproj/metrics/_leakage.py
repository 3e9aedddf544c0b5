"""How well any model could tell the groups apart by a representation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fairproj._checks.probes import Coded, probe_gaps
from fairproj._data.attributes import read_attributes
from fairproj._data.frames import check_aligned
from fairproj._data.moments import tidy
from fairproj._data.partitions import cut
from fairproj._data.table import read_code
from fairproj._data.weights import read_groups, weighted_rows
from fairproj.metrics._decisions import check_several

_LEAST_ROWS = 3  # one for each of the probes' folds


def leakage(
    code: Any,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> float:
    """Largest demographic parity gap that probe models reach when they are trained on `code`.

    A linear model, a forest and a network are cross-fitted to tell the groups apart. They can show
    a leak, but cannot rule one out. It is what `~fairproj.limits.Leakage` bounds.

    Parameters
    ----------
    code : array-like or DataFrame of shape (n_samples,) or (n_samples, n_features)
        Any representation or table, of rows that took no part in fitting it.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
        The groups. Numbers with more than ten values are cut into thirds. Of several attributes,
        the worst is returned.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts. Only the ratios matter, and 0 is the row left out.
    groups : array-like of shape (n_samples,), default=None
        Each row's person or family. Without it, a probe may recognise a person by another row.

    Returns
    -------
    float
        From 0 to 1. Two groups of n and m rows from one distribution give about
        ``0.4 * sqrt(1 / n + 1 / m)``.

    Examples
    --------
    The groups have the same mean, so only a non-linear model sees that they differ:

    >>> code = np.tile([-1.0, 0.0, 1.0, 0.0], 50)
    >>> leakage(code, sensitive_features=list("FMFM") * 50)
    1.0
    """
    given = {"sensitive_features": sensitive_features, "groups": groups}
    check_aligned(code=code, **given, sample_weight=sample_weight)
    weights, (sensitive_features, groups) = weighted_rows(sample_weight, **given)
    attributes, x = read_attributes(sensitive_features), read_code(code)
    x = x if weights is None else x[np.asarray(sample_weight, dtype=float) > 0]
    weights, gaps = np.ones(len(x)) if weights is None else weights, []
    for _, column in attributes.items():
        partition = check_several(cut(column, weights))
        if (counts := np.bincount(partition.codes)).min() < _LEAST_ROWS:
            raise ValueError(
                f"{partition.names[counts.argmin()]} has {counts.min()} row(s), and a probe needs "
                f"at least {_LEAST_ROWS} of each group. Merge rare levels, or pass more rows."
            )
        rows = Coded(x, partition.members.astype(float), weights)
        gaps.append(probe_gaps(rows, read_groups(groups)).max())
    return tidy(max(gaps))
