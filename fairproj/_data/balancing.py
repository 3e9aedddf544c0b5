"""Weights that undo a skew between the classes and the attributes."""

import numpy as np
from scipy.sparse import coo_array

from fairproj._data.labels import Labels

_PRIOR_ROWS = 10


def unconfound(labels: Labels, columns: np.ndarray) -> np.ndarray:
    """Return the weights times P(y)P(s)/P(y,s), under which these columns tell nothing of a class.

    Continuous columns are cut at their medians. Each cell counts a few more rows than it has, which
    keeps the weights near 1 where the cells are too small to tell.
    """
    rows, weights = labels.labelled & ~np.isnan(labels.s[:, columns]).any(1), labels.weights.copy()
    if not rows.any():
        return weights
    s = labels.s[rows][:, columns]
    above = s > np.where(
        np.compress(columns, labels.attributes.indicators), 0.5, np.median(s, axis=0)
    )
    cell = labels.y[rows].argmax(1), np.unique(above, axis=0, return_inverse=True)[1].ravel()
    counts = coo_array((weights[rows] / weights[rows].mean(), cell)).toarray()
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    weights[rows] *= ((expected + _PRIOR_ROWS) / (counts + _PRIOR_ROWS))[cell]
    return weights
