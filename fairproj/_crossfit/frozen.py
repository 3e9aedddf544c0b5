"""Noticing that a frozen model was trained on the rows that it is to be solved on."""

from __future__ import annotations

import warnings

import numpy as np

from fairproj._crossfit.folds import Folds
from fairproj._crossfit.models import boosting
from fairproj._crossfit.view import View
from fairproj._data.labels import Labels
from fairproj.exceptions import FairnessWarning

_SUSPECT = 0.4  # of the squared error of a model that has not seen the rows
_LEAST_ROWS = 500  # with fewer, any model that was trained on more may be that much better


def warn_if_memorised(
    outputs: np.ndarray, view: View, matrix: np.ndarray, labels: Labels, folds: Folds
) -> None:
    """Compare the errors of a frozen model's `outputs` with those of cross-fitted boosting."""
    if not view.is_whole or len(matrix) < _LEAST_ROWS:
        return
    y = labels.y[:, -1]
    train, test = folds[0]
    trees = boosting(len(train), view.categorical, classes=False).set_params(random_state=0)
    matrix = np.where(np.isnan(matrix[train]).all(0), 0, matrix)
    fresh = trees.fit(matrix[train], y[train]).predict(matrix[test])
    design = np.column_stack([outputs, np.ones(len(y))])
    left = y - design @ np.linalg.lstsq(design, y, rcond=None)[0]
    errors = np.mean(left**2), np.mean((y[test] - fresh) ** 2)
    # Where y is nearly determined by X, a better model is the likelier cause.
    if errors[0] < _SUSPECT * errors[1] and errors[1] > 0.2 * y.var():
        warnings.warn(
            "The frozen model seems to have been trained on these rows: its error is "
            f"{errors[0] / errors[1]:.0%} of a fresh model's. If so, the limits will not hold on "
            "new rows. Fit on rows that it has not seen, or pass it unfrozen.",
            FairnessWarning,
            stacklevel=3,
        )
