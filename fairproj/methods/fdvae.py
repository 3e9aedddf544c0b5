"""The fairness-aware disentangling VAE (Park et al., AAAI 2021)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from fairproj._base.limited import Criterion, Limited
from fairproj._base.parameters import shared_docs
from fairproj._base.predictors import Classifier
from fairproj.nn.heads import HEAD_WEIGHTS, AttributeGuess, Heads
from fairproj.nn.layers import Linear, perceptron
from fairproj.nn.losses import gaussian_divergence, reverse_gradient, target_loss
from fairproj.nn.model import Batch, Networks, Predictor, Stage, Task, Terms, Update

_HIDDEN = 64
_FIRST_LOG_VARIANCE = -3.0  # noise as wide as the prior would drown a code that starts from PCA


class _FDVAEModel(Predictor):
    """A VAE whose code is [z_t, z_p, z_m]: the target's, the attributes' and the mutual part."""

    def __init__(
        self,
        networks: Networks,
        *,
        latent_dim: int,
        task: dict[str, Any],
        with_heads: bool,
        total_correlation_weight: float,
        decorrelation_weight: float,
        fairness_weight: float,
    ) -> None:
        super().__init__()
        self.task, self.reversal = Task(**task), fairness_weight
        width, generator = 3 * latent_dim, networks.generator
        self.guess = AttributeGuess(self.task, by_class=False)

        def classifier(n_out: int, n_in: int = latent_dim) -> nn.Module:
            return perceptron([n_in, _HIDDEN, n_out], generator)

        self.encoder = networks.encoder(width)
        self.log_variance = Linear(width, width, generator)
        self.decoder = networks.decoder(width)
        self.discriminator = classifier(1, width)
        self.target_classifier = classifier(self.task.n_scores)
        self.attribute_classifier = classifier(self.guess.width)
        self.target_adversary = classifier(self.task.n_scores)
        self.attribute_adversary = classifier(self.guess.width)
        self.heads = Heads(width, self.task, generator) if with_heads else None
        self.reencoder = Linear(latent_dim, latent_dim, generator)  # f
        self.final_classifier = classifier(self.task.n_scores)
        self.final_adversary = classifier(self.guess.width)

        # Eq. 7. The adversaries learn at γ, and their reversed gradients carry λ.
        self.weights = {
            "reconstruction": 1.0,
            "divergence": 1.0,
            "total_correlation": total_correlation_weight,
            "target": decorrelation_weight,
            "attribute": decorrelation_weight * (fairness_weight > 0),
            "target_adversary": decorrelation_weight,
            "attribute_adversary": decorrelation_weight,
            **HEAD_WEIGHTS,
        }
        # The best epoch for y alone is the least fair one, so the paper's stages do not watch y.
        self.monitor = HEAD_WEIGHTS if with_heads else ["reconstruction", "divergence"]

    def represent(self, code: Tensor) -> Tensor:
        z_t, _, z_m = code.chunk(3, dim=1)
        return z_t + self.reencoder(z_m)

    def score(self, code: Tensor) -> Tensor:
        return self.final_classifier(self.represent(code))

    def stages(self) -> list[Stage]:
        final = [self.reencoder, self.final_classifier, self.final_adversary]
        rest = [part for part in self.children() if part not in [*final, self.discriminator]]
        representation = [
            Update(self._representation, self.weights, rest, self._unlabelled),
            Update(
                self._discrimination, {"discriminator": 1}, [self.discriminator], betas=(0.5, 0.9)
            ),
        ]
        downstream = Update(self._downstream, {"target": 1, "adversary": 1}, final)
        return [
            Stage(representation, self.monitor),
            Stage([downstream], monitor=["target"] if self.heads else [], prefix="downstream_"),
        ]

    def _sample(self, batch: Batch) -> tuple[Tensor, Tensor, Terms]:
        """Return the posterior mean, a draw from the posterior, and the negated Eq. 1."""
        mean = self.encoder(batch.x)
        log_variance = (self.log_variance(mean) + _FIRST_LOG_VARIANCE).clamp(-20, 10)
        code = mean
        if self.training:
            noise = torch.empty_like(mean).normal_(generator=batch.generator)
            code = mean + noise * (log_variance / 2).exp()
        error = (self.decoder(code) - batch.x).square().sum(1).mean() / 2
        divergence = gaussian_divergence(mean, log_variance)
        return mean, code, {"reconstruction": error, "divergence": divergence}

    def _unlabelled(self, batch: Batch) -> Terms:
        return self._sample(batch)[2]

    def _representation(self, batch: Batch) -> Terms:
        mean, code, terms = self._sample(batch)
        z_t, z_p, _ = code.chunk(3, dim=1)
        score = self.target_classifier(z_t)
        batch.kept.update(score=score.detach(), code=code.detach())
        leak_to_t = self.attribute_adversary(reverse_gradient(z_t, self.reversal))
        leak_to_p = self.target_adversary(reverse_gradient(z_p, self.reversal))
        return {
            **terms,
            "total_correlation": self.discriminator(code).mean(),  # Eq. 3
            "target": target_loss(score, batch.y),  # Eq. 6, down to the adversaries
            "attribute": self.guess.loss(self.attribute_classifier(z_p), batch),
            "target_adversary": target_loss(leak_to_p, batch.y),
            "attribute_adversary": self.guess.loss(leak_to_t, batch),
            **(self.heads.terms(mean, batch) if self.heads else {}),
        }

    def _discrimination(self, batch: Batch) -> Terms:
        """Eq. 4: tell real codes from those whose subspaces come from different rows."""
        real = batch.kept["code"]
        shuffled = [
            part[torch.randperm(len(part), generator=batch.generator, device=part.device)]
            for part in real.chunk(3, dim=1)
        ]
        on_real, on_fake = self.discriminator(torch.cat([real, torch.cat(shuffled, 1)])).chunk(2)
        return {"discriminator": (softplus(-on_real) + softplus(on_fake)).mean()}

    def _downstream(self, batch: Batch) -> Terms:
        """Eq. 8: keep of z_m what tells of the target and not of the attributes."""
        with torch.no_grad():
            z_t, _, z_m = self.encoder(batch.x).chunk(3, dim=1)
        z_n = self.reencoder(z_m)
        score = self.final_classifier(z_t + z_n)
        batch.kept["score"] = score.detach()
        leak = self.final_adversary(reverse_gradient(z_n, self.reversal))
        return {
            "target": target_loss(score, batch.y),
            "adversary": self.guess.loss(leak, batch),
        }


@shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class FDVAEClassifier(Classifier, Limited):
    """Classify from the parts of a VAE's code that adversaries have cleared of the attributes.

    The code has three subspaces, kept apart by a total-correlation discriminator: z_t for the
    target, z_p for the attributes, and z_m for what they share. A second stage re-encodes z_m
    against an adversary and classifies z_t + f(z_m), which ``transform`` returns. ``encode``
    returns [z_t, z_p, z_m]. By default the last step is then solved under ``max_correlation``;
    that solve reads the whole code and X, because it must estimate the attributes to cancel them.

    Departures from the paper: the classifiers have one hidden layer of 64 units, the decoder's
    likelihood is Gaussian, attributes may be continuous or several, and prediction uses the
    posterior mean. β is left out, as it has no effect under Adam.

    Parameters
    ----------
    {limit}
    criterion : {"separation", "independence"}, default="separation"
        Limit the decisions' correlations within each class, which is equalized odds, or the
        probabilities' over all rows. The paper's losses are the same under both.
    fairness_weight : float, default=2.0
        λ, the weight of the adversaries. Zero takes the attributes out of the paper's losses.
        It does not lift ``max_correlation``.
    decorrelation_weight : float, default=5.0
        γ, the weight of the subspaces' classifiers and adversaries together.
    total_correlation_weight : float, default=50.0
        α, the weight of the dependence between the subspaces.
    latent_dim : int, default=20
        The size of each subspace.
    {attributes}
    {training}

    Attributes
    ----------
    {fitted}
    {fitted_attributes}
    """

    latent_dim: int = 20
    criterion: Criterion = "separation"
    total_correlation_weight: float = 50.0
    decorrelation_weight: float = 5.0
    fairness_weight: float = 2.0

    _model_class = _FDVAEModel

    def _represent(self, x: np.ndarray) -> np.ndarray:
        return self._pool(self._model.represent, x)
