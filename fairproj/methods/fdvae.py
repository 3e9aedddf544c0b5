"""The fairness-aware disentangling VAE (Park et al., AAAI 2021)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from fairproj._base.limited import Criterion, Limited
from fairproj._base.parameters import shared_docs
from fairproj._base.predictors import Classifier
from fairproj.nn.downstream import Downstream
from fairproj.nn.heads import HEAD_WEIGHTS, AttributeGuess, Heads
from fairproj.nn.losses import gaussian_divergence, reverse_gradient, target_loss
from fairproj.nn.model import Batch, Networks, Predictor, Stage, Task, Terms, Update
from fairproj.nn.variational import Posterior, TotalCorrelation, reconstruction_error, small_network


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
        self.blocks, generator = [latent_dim] * 3, networks.generator
        width = sum(self.blocks)
        self.guess = AttributeGuess(self.task, by_class=False)
        self.encoder = networks.encoder(width)
        self.posterior = Posterior(width, generator)
        self.decoder = networks.decoder(width)
        self.total_correlation = TotalCorrelation(self.blocks, generator)
        self.target_classifier = small_network(latent_dim, self.task.n_scores, generator)
        self.attribute_classifier = small_network(latent_dim, self.guess.width, generator)
        self.target_adversary = small_network(latent_dim, self.task.n_scores, generator)
        self.attribute_adversary = small_network(latent_dim, self.guess.width, generator)
        self.heads = Heads(width, self.task, generator) if with_heads else None
        self.downstream = Downstream(latent_dim, self.task, generator, reversal=fairness_weight)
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

    def represent(self, code: Tensor) -> Tensor:
        return self.downstream.represent(*self._downstream_parts(code))

    def score(self, code: Tensor) -> Tensor:
        return self.downstream(*self._downstream_parts(code))

    def stages(self) -> list[Stage]:
        apart = (self.total_correlation, self.downstream)
        modules = [module for module in self.children() if module not in apart]
        representation = Update(self._representation, self.weights, modules, self._unlabelled)
        # The best epoch for y alone is the least fair one, so without a solve nothing watches y.
        solved = self.heads is not None
        monitor = HEAD_WEIGHTS if solved else ["reconstruction", "divergence"]
        return [
            Stage([representation, self.total_correlation.update()], monitor),
            self.downstream.stage(self._downstream_parts, stops=solved),
        ]

    def _downstream_parts(self, code: Tensor) -> tuple[Tensor, Tensor]:
        z_t, _, z_m = code.split(self.blocks, dim=1)
        return z_t, z_m

    def _sample(self, batch: Batch) -> tuple[Tensor, Tensor, Terms]:
        """Return the posterior's mean, a draw from it, and the negated Eq. 1."""
        mean = self.encoder(batch.x)
        code, log_variance = self.posterior(mean, batch.generator)
        terms = {
            "reconstruction": reconstruction_error(self.decoder(code), batch.x),
            "divergence": gaussian_divergence(mean, log_variance),
        }
        return mean, code, terms

    def _unlabelled(self, batch: Batch) -> Terms:
        return self._sample(batch)[2]

    def _representation(self, batch: Batch) -> Terms:
        mean, code, terms = self._sample(batch)
        z_t, z_p, *_ = code.split(self.blocks, dim=1)
        score = self.target_classifier(z_t)
        batch.kept["score"] = score.detach()
        leak_to_t = self.attribute_adversary(reverse_gradient(z_t, self.reversal))
        leak_to_p = self.target_adversary(reverse_gradient(z_p, self.reversal))
        return {
            **terms,
            "total_correlation": self.total_correlation(code, batch),  # Eq. 3
            "target": target_loss(score, batch.y),  # Eq. 6, down to the adversaries
            "attribute": self.guess.loss(self.attribute_classifier(z_p), batch),
            "target_adversary": target_loss(leak_to_p, batch.y),
            "attribute_adversary": self.guess.loss(leak_to_t, batch),
            **(self.heads.terms(mean, batch) if self.heads else {}),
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
