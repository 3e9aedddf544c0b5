"""Estimators that learn a code without labels, and then drop some of its dimensions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairproj._arguments import check_number
from fairproj._base.predictor import Classifying
from fairproj._base.supervised import Supervised
from fairproj._data.labels import Labels


@dataclass(kw_only=True, repr=False, eq=False)
class Dropping(Classifying, Supervised):
    """The model is a `DroppingVAE`."""

    latent_dim: int = 60
    n_dropped: int = 1
    fairness_weight: float = 1.0

    def _design(self, labels: Labels) -> dict[str, Any]:
        design = super()._design(labels)
        drops = design.pop("fairness_weight") and labels.attributes.indicators
        check_number("n_dropped", self.n_dropped, 0, whole=True)
        if drops and self.n_dropped >= self.latent_dim:
            raise ValueError(
                f"n_dropped={self.n_dropped} leaves nothing of a code of {self.latent_dim} "
                "dimensions for the classifier to use. Lower n_dropped, or raise latent_dim."
            )
        return {**design, "n_dropped": int(self.n_dropped) if drops else 0}

    @property
    def dropped_(self) -> np.ndarray:
        return self._network.model.dropped.cpu().numpy().copy()
