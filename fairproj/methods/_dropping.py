"""Estimators that learn a code without labels, and then drop some of its dimensions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from fairproj._arguments import check_number
from fairproj._base.estimator import Reader
from fairproj._base.labels import Labels
from fairproj._base.predictors import Classifier
from fairproj._training.batches import Split


@dataclass(kw_only=True, repr=False, eq=False)
class Dropping(Classifier):
    """The model is a `DroppingVAE`."""

    latent_dim: int = 60
    n_dropped: int = 1
    fairness_weight: float = 1.0

    def _design(self, labels: Labels) -> dict[str, Any]:
        design = super()._design(labels)
        drops = design.pop("fairness_weight") and labels.indicators
        check_number("n_dropped", self.n_dropped, 0, whole=True)
        if drops and self.n_dropped >= self.latent_dim:
            raise ValueError(
                f"n_dropped={self.n_dropped} leaves nothing of a code of {self.latent_dim}. "
                "Lower it, or raise latent_dim."
            )
        return {**design, "n_dropped": int(self.n_dropped) if drops else 0}

    def _conclude(self, labels: Labels, split: Split, read: Reader) -> None:
        super()._conclude(labels, split, read)
        self.dropped_ = self._model.get_buffer("dropped").cpu().numpy().copy()
