"""The variational fair autoencoder (Louizos et al., ICLR 2016)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from fairproj._arguments import check_choice
from fairproj._base.docstrings import shared_docs
from fairproj._base.predictor import Classifying, Regressing
from fairproj._base.supervised import Supervised
from fairproj._data.labels import Labels
from fairproj.nn.bias import BIAS_WEIGHT, MONITOR, PATIENCE, score_terms
from fairproj.nn.dependence import MutualInformation, explained, mean_discrepancy
from fairproj.nn.layers import Linear
from fairproj.nn.losses import gaussian_divergence
from fairproj.nn.model import Batch, Networks, Stage, Task, Terms, Update
from fairproj.nn.variational import VAE, Posterior, small_network

Penalty = Literal["auto", "mmd", "mutual_information"]

_LINEAR_WEIGHT = 5.0


class _VFAEModel(VAE):
    """x is made from z₁ and s, and z₁ from z₂ and y. The code is z₁."""

    attribute_means: Tensor

    def __init__(
        self,
        networks: Networks,
        *,
        latent_dim: int,
        task: dict[str, Any],
        attribute_means: list[float],
        penalty: str | None,
        fairness_weight: float,
        target_weight: float,
    ) -> None:
        super().__init__(networks, latent_dim)
        self.task, self.penalty, generator = Task(**task), penalty, networks.generator
        with_target, n_columns = latent_dim + self.task.n_scores, len(attribute_means)
        self.register_buffer("attribute_means", torch.tensor(attribute_means), persistent=False)
        self.attribute_shift = Linear(n_columns, latent_dim, generator)
        self.target_head = small_network(latent_dim, self.task.n_scores, generator)
        self.inner_encoder = small_network(with_target, latent_dim, generator)
        self.inner_posterior = Posterior(latent_dim, generator)
        self.prior = small_network(with_target, 2 * latent_dim, generator)
        self.information = MutualInformation(latent_dim, n_columns, generator)
        self.weights = {
            **self.bound(inner_divergence=1.0),
            "target": target_weight,
            "score_bias": target_weight * BIAS_WEIGHT * (penalty is not None),
            "dependence": fairness_weight,
            "linear_dependence": _LINEAR_WEIGHT * fairness_weight,
        }

    def score(self, code: Tensor) -> Tensor:
        return self.target_head(code)

    def stages(self) -> list[Stage]:
        modules = [module for module in self.children() if module is not self.information]
        updates = [Update(self._joint, self.weights, modules, self.unlabelled)]
        if self.penalty == "mutual_information":
            updates.append(self.information.update())
        return [Stage(updates, ["reconstruction", *MONITOR], patience=PATIENCE)]

    def unlabelled(self, batch: Batch) -> Terms:
        mean = self.encoder(batch.seen)
        guess = self.score(mean).detach()
        if self.task.n_classes:
            guess = guess.sigmoid() if self.task.n_scores == 1 else guess.softmax(1)
        return self._bound(mean, guess, 0, batch)[1]

    def _bound(
        self, mean: Tensor, y: Tensor, shift: Tensor | float, batch: Batch
    ) -> tuple[Tensor, Terms]:
        """Return a draw of z₁, and the negated evidence lower bound."""
        code, log_variance = self.posterior(mean, batch.generator)
        inner_mean = self.inner_encoder(torch.cat([code, y], 1))
        inner, inner_log_variance = self.inner_posterior(inner_mean, batch.generator)
        prior_mean, prior_log_variance = self.prior(torch.cat([inner, y], 1)).chunk(2, dim=1)
        prior_log_variance = prior_log_variance.clamp(-10, 10)
        standardised = (mean - prior_mean) * (-prior_log_variance / 2).exp()
        return code, {
            "reconstruction": self.reconstruction_error(code + shift, batch.x),
            "divergence": gaussian_divergence(standardised, log_variance - prior_log_variance),
            "inner_divergence": gaussian_divergence(inner_mean, inner_log_variance),
        }

    def _joint(self, batch: Batch) -> Terms:
        y = batch.y[:, -self.task.n_scores :]
        shift = (
            (batch.s - self.attribute_means) @ self.attribute_shift.weight if self.penalty else 0
        )
        mean = self.encoder(batch.seen)
        code, terms = self._bound(mean, y, shift, batch)
        terms |= score_terms(self.score(code), batch)
        if self.penalty == "mmd":
            terms["dependence"] = mean_discrepancy(code, batch.s)
        elif self.penalty:
            terms["dependence"] = self.information(code, batch)
            # Of the means, since `predict` has no noise for an attribute to hide under.
            terms["linear_dependence"] = explained(mean, batch.s, batch.generator)
        return terms


@dataclass(kw_only=True, repr=False, eq=False)
class _VFAE(Supervised):
    """Predict {what} from a VAE's code that is pushed towards independence of the attributes.

    The decoder is given the attributes, so the code has no need to keep them, and a penalty
    removes what is left. ``transform`` and ``encode`` both return that code, z₁. ``decode`` and
    ``reconstruct`` give the decoder the attributes' means.

    Departures from the paper: the encoder is not given the attributes, so prediction does not
    need them; they reach the decoder as a learned shift of the code; the MMD is exact on each
    batch, with a bandwidth that follows the code's spread; unlabelled rows take the expected y,
    not a draw; y may be a number; and early stopping watches the score's correlations with the
    attributes. The mutual-information form is the projection paper's VFAE-MI; we add
    the attributes' R² on the code to it, because the encoder learns faster than MINE's critic.

    Parameters
    ----------
    penalty : {"auto", "mmd", "mutual_information"}, default="auto"
        The maximum mean discrepancy between two groups, or MINE's estimate of the mutual
        information. "auto" is "mmd" for one binary attribute, and otherwise the latter.
    fairness_weight : float, default=100.0
        β, the weight of the penalty. Zero also keeps the attributes from the decoder.
    target_weight : float, default=100.0
        α, the weight of the prediction's loss.
    latent_dim : int, default=32
        The size of z₁, and of z₂.
    {attributes}
    {training}

    Attributes
    ----------
    {fitted}
    {fitted_attributes}
    """

    penalty: Penalty = "auto"
    fairness_weight: float = 100.0
    target_weight: float = 100.0

    _model_class = _VFAEModel

    def _design(self, labels: Labels) -> dict[str, Any]:
        penalty, kinds = check_choice("penalty", self.penalty, Penalty), labels.attributes.kinds
        two_groups = list(kinds.values()) == ["binary"]
        if penalty == "auto":
            penalty = "mmd" if two_groups else "mutual_information"
        if penalty == "mmd" and kinds and not two_groups:
            raise ValueError(
                f'penalty="mmd" compares the two groups of one binary attribute; got {kinds}. '
                'Use penalty="mutual_information".'
            )
        return {
            **super()._design(labels),
            "penalty": penalty if kinds and self.fairness_weight else None,
            "attribute_means": labels.s[labels.labelled].mean(0).tolist(),
        }


@shared_docs
class VFAERegressor(Regressing, _VFAE):
    """{example}"""


@shared_docs
class VFAEClassifier(Classifying, _VFAE):
    """{example}"""
