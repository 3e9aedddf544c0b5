"""Regressors that have no last step."""

from __future__ import annotations

import numpy as np

from fairproj._base.labels import Labels
from fairproj._base.predictors import Regressor
from fairproj._projection import Readout
from fairproj._training.batches import Data


class DirectRegressor(Regressor):
    """The model's score is the standardised prediction itself."""

    def _fit_readout(
        self, learned: np.ndarray, linear: np.ndarray, data: Data, labels: Labels
    ) -> Readout:
        return Readout(link="identity", target=np.eye(2, 1))
