"""Projection-wise disentangling (Liu et al., MICCAI 2021)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import mse_loss, normalize

from fairproj._base.docstrings import shared_docs
from fairproj._base.limited import Limited
from fairproj._base.predictor import Classifying, Regressing, Selecting
from fairproj._learners import Sample
from fairproj._limits.rule import to_scores
from fairproj.nn.heads import HEAD_WEIGHTS, Heads
from fairproj.nn.layers import Linear
from fairproj.nn.losses import attribute_correlation, correlations
from fairproj.nn.model import Batch, Networks, Predictor, Stage, Task, Terms, Update


class _ProjectionModel(Predictor):
    """An autoencoder, and a direction P in its code."""

    scores_are_predictions = False

    def __init__(
        self,
        networks: Networks,
        *,
        latent_dim: int,
        task: dict[str, Any],
        with_heads: bool,
        fairness_weight: float,
        target_weight: float,
    ) -> None:
        super().__init__()
        self.task = Task(**task)
        self.encoder = networks.encoder(latent_dim)
        self.decoder = networks.decoder(latent_dim)
        self.direction = Linear(latent_dim, self.task.n_scores, networks.generator).weight
        self.heads = Heads(latent_dim, self.task, networks) if with_heads else None
        # Eq. 5. At λ = 0 the target's term stays, or nothing would train P.
        self.weights = {
            "reconstruction": networks.precision,
            "attribute_correlation": fairness_weight,
            "target_correlation": -(fairness_weight or 1) * target_weight,
            **HEAD_WEIGHTS,
        }
        self.monitor = [name for name in self.weights if name not in HEAD_WEIGHTS]
        if with_heads:
            # A cross-fitted model's decoder is made good afterwards, so only its heads count.
            self.monitor = [*HEAD_WEIGHTS, *["reconstruction"] * (not networks.cross_fitted)]

    def score(self, code: Tensor) -> Tensor:
        return code @ normalize(self.direction, dim=0)

    def stages(self) -> list[Stage]:
        return [Stage([Update(self._joint, self.weights, [self], self._unlabelled)], self.monitor)]

    def _unlabelled(self, batch: Batch) -> Terms:
        return {"reconstruction": mse_loss(self.decoder(self.encoder(batch.seen)), batch.x)}

    def _joint(self, batch: Batch) -> Terms:
        code = self.encoder(batch.seen)
        z = self.score(code)
        batch.kept["score"] = z.detach()
        return {
            "reconstruction": mse_loss(self.decoder(code), batch.x),  # Eq. 2
            "attribute_correlation": attribute_correlation(z, batch.y, batch.s, self.task),  # Eq. 4
            # Eq. 3 has |r|. The signed r has the same optimum, and makes z rise with the target.
            "target_correlation": correlations(z, batch.y[:, -z.shape[1] :]).diagonal().mean(),
            **(self.heads.terms(code, batch) if self.heads else {}),
        }


@dataclass(kw_only=True, repr=False, eq=False)
class _ProjectionFair(Limited):
    """Predict {what} from one direction of an autoencoder's code, free of the attributes.

    The code keeps all that it can of X. Only its projection z_p, which ``transform`` returns, is
    trained to correlate with y and not with the attributes. By default the projection is then
    adjusted to meet the limits, on rows that the encoder was not trained on.

    Parameters
    ----------
    {limit}
    criterion : {"independence", "separation"}, default="independence"
        Limit the correlations over all rows, or within each level of y.
    {selection}
    fairness_weight : float, default=1.0
        λ, the weight of the correlation loss against reconstruction. Zero drops the attributes
        from that loss. It does not lift the limits.
    target_weight : float, default=0.5
        η, the reward for correlating with y, against the cost of correlating with an attribute.
    latent_dim : int, default=32
        The size of the code.
    {attributes}
    {training}

    Attributes
    ----------
    {fitted_limits}
    {fitted}
    {fitted_attributes}
    """

    fairness_weight: float = 1.0
    target_weight: float = 0.5

    _model_class = _ProjectionModel

    def _represent(self, sample: Sample) -> np.ndarray:
        if self._is_bounded:
            return super()._represent(sample)
        return to_scores(self._rule_on(sample)) if self._is_solved else self._features(sample)


@shared_docs
class ProjectionFairRegressor(Regressing, _ProjectionFair):
    """{example}"""


@shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class ProjectionFairClassifier(Classifying, Selecting, _ProjectionFair):
    """{example}"""
