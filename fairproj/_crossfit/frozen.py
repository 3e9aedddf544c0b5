"""A frozen model left no footprint, so only its errors can show that it has seen the rows."""

from __future__ import annotations

import warnings

import numpy as np

from fairproj._crossfit.members import Models
from fairproj._crossfit.models import boosting
from fairproj._crossfit.view import View
from fairproj._data.moments import is_lower
from fairproj._learners import TrainingData
from fairproj.exceptions import FairnessWarning

# Even the nearest neighbour comes within twice the least possible error (Cover and Hart, 1967),
# given enough rows and a y that is noisy. Short of those, a better model is the likelier cause.
_BEST_RATIO, _LEAST_ROWS, _LEAST_NOISE = 0.5, 500, 0.2


def warn_if_memorised(frozen: Models, view: View, data: TrainingData) -> None:
    """Warn if the model errs less than any could on new rows, as fresh boosting shows them."""
    if not view.is_whole or data.sample.n_rows < _LEAST_ROWS:
        return
    y, matrix = data.labels.y[:, -1], data.sample.read(slice(None))
    train, test = data.folds.holdout
    trees = boosting(len(train), view.categorical, classes=False).set_params(random_state=0)
    matrix = np.where(np.isnan(matrix[train]).all(0), 0, matrix)
    fresh = (y[test] - trees.fit(matrix[train], y[train]).predict(matrix[test])) ** 2
    design = np.column_stack([frozen.predict(data.sample), np.ones(len(y))])
    own = (y - design @ np.linalg.lstsq(design, y, rcond=None)[0])[test] ** 2
    held, is_noisy = data.labels.take(test), fresh.mean() > _LEAST_NOISE * y.var()
    if is_noisy and is_lower(own, _BEST_RATIO * fresh, held.weights, held.groups):
        warnings.warn(
            "The frozen model seems to have been trained on these rows: its error is "
            f"{own.mean() / fresh.mean():.0%} of a fresh model's. If so, the limits will not hold "
            "on new rows. Fit on rows that it has not seen, or pass the model without "
            "FrozenEstimator, so that it is fitted again for each fold.",
            FairnessWarning,
            stacklevel=5,
        )
