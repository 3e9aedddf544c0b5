"""The fairness-aware disentangling VAE (Park et al., AAAI 2021)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor

from fairproj._arguments import check_choice
from fairproj._base.docstrings import shared_docs
from fairproj._base.limited import Criterion, Limited
from fairproj._base.predictor import Classifying, Selecting
from fairproj._data.labels import Labels
from fairproj.methods._subspaces import Subspaces
from fairproj.nn.dependence import given
from fairproj.nn.downstream import Downstream, Mixing, TwoStageVAE
from fairproj.nn.heads import HEAD_WEIGHTS, AttributeGuess, Heads
from fairproj.nn.losses import reverse_gradient, target_loss
from fairproj.nn.model import Batch, Networks, Stage, Task, Terms, Update
from fairproj.nn.variational import (
    BOUND,
    UNSUPERVISED_LEAST_VALUES,
    TotalCorrelation,
    small_network,
)

Mutual = Literal[Mixing, "absent"]

_LEAK_WEIGHT = 10.0  # times γλ


class _FDVAEModel(TwoStageVAE):
    """A VAE whose code is [z_t, z_p, z_m]: the target's, the attributes' and the mutual part."""

    def __init__(
        self,
        networks: Networks,
        *,
        latent_dim: int,
        task: dict[str, Any],
        with_heads: bool,
        mutual: Mutual,
        total_correlation_weight: float,
        decorrelation_weight: float,
        fairness_weight: float,
    ) -> None:
        super().__init__(networks, [latent_dim] * (2 if mutual == "absent" else 3))
        self.task, self.reversal = Task(**task), fairness_weight
        width, generator = sum(self.blocks), networks.generator
        self.guess = AttributeGuess(self.task, by_class=False)
        self.total_correlation = TotalCorrelation(self.blocks, generator)
        self.target_classifier = small_network(latent_dim, self.task.n_scores, generator)
        self.attribute_classifier = small_network(latent_dim, self.guess.width, generator)
        self.target_adversary = small_network(latent_dim, self.task.n_scores, generator)
        self.attribute_adversary = small_network(latent_dim, self.guess.width, generator)
        self.heads = Heads(width, self.task, networks) if with_heads else None
        mixing = "unused" if mutual == "absent" else mutual
        # Where y goes with s, a subspace can hide one from Eq. 5's adversary only by holding the
        # other in reverse. So each adversary must find more than its subspace's own label tells.
        self.is_conditional = self.task.within_target and not with_heads
        self.least_values = 0 if with_heads else UNSUPERVISED_LEAST_VALUES
        self.downstream = Downstream(
            self.blocks,
            self.task,
            generator,
            mixing=mixing,
            reversal=fairness_weight,
            within_target=self.is_conditional,
        )
        is_large = networks.is_pooled or not networks.cross_fitted  # of meshes or pixels
        # Eq. 7. The adversaries learn at γ, and their reversed gradients carry λ.
        self.weights = {
            **self.bound(total_correlation=total_correlation_weight),
            "target": decorrelation_weight,
            "attribute": decorrelation_weight * (fairness_weight > 0),
            "target_adversary": decorrelation_weight,
            "attribute_adversary": decorrelation_weight,
            "leak": _LEAK_WEIGHT * decorrelation_weight * fairness_weight,
            # A large encoder learns the heads only if they outweigh the sampling noise of Eq. 1.
            **(dict.fromkeys(HEAD_WEIGHTS, 300.0) if is_large else HEAD_WEIGHTS),
        }

    def downstream_code(self, batch: Batch) -> Tensor:
        # A solve removes the attributes itself, and is best served by the most accurate score.
        return super().downstream_code(batch) if self.heads is None else batch.x

    def stages(self) -> list[Stage]:
        apart = (self.total_correlation, self.downstream)
        modules = [module for module in self.children() if module not in apart]
        representation = Update(self._representation, self.weights, modules, self.unlabelled)
        # The best epoch for y alone is the least fair one, so without a solve nothing watches y.
        solved = self.heads is not None
        monitor = HEAD_WEIGHTS if solved else BOUND
        return [
            Stage([representation, self.total_correlation.update()], monitor),
            self.downstream_stage(stops=solved),
        ]

    def _representation(self, batch: Batch) -> Terms:
        mean, code, terms = self.sample(batch)  # Eq. 1
        z_t, z_p, *_ = code.split(self.blocks, dim=1)
        score = self.target_classifier(z_t)
        batch.kept["score"] = score.detach()
        leak_to_t = self.attribute_adversary(reverse_gradient(z_t, self.reversal))
        if self.is_conditional:
            leak_to_t, z_shown = leak_to_t + self.guess.from_class(batch), given(z_p, batch.s)
            # The adversary sees only draws, and `encode` returns the means, which have no noise.
            y = given(batch.y[:, -self.task.n_scores :], batch.s)
            terms["leak"] = (y.T @ mean.split(self.blocks, dim=1)[1] / len(y)).square().sum()
        else:
            z_shown = z_p
        leak_to_p = self.target_adversary(reverse_gradient(z_shown, self.reversal))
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
class FDVAEClassifier(Classifying, Subspaces, Selecting, Limited):
    """Classify from the parts of a VAE's code that adversaries have cleared of the attributes.

    The code has three subspaces, kept apart by a total-correlation discriminator: z_t for the
    target, z_p for the attributes, and z_m for what they share. A second stage re-encodes z_m
    against an adversary and classifies z_t + f(z_m), which ``transform`` returns. ``encode``
    returns [z_t, z_p, z_m]. By default the predictions are then adjusted to meet the limits. That
    step reads the whole code and X, because it must estimate the attributes to cancel them.

    Departures from the paper: the classifiers have one hidden layer of 64 units, the decoder's
    likelihood is Gaussian, attributes may be continuous or several, and prediction uses the
    posterior mean. β is left out, as it has no effect under Adam. On raw pixels the divergence
    and the total correlation weigh up to 20 times less, since a short training would otherwise
    ignore the labels. With ``max_correlation=None`` and "separation", z_t is cleared of the
    attributes within each class, z_p is cleared of y at fixed attributes, and the second stage's
    loss includes its score's correlations with the attributes within each class.

    Parameters
    ----------
    {limit}
    criterion : {"separation", "independence"}, default="separation"
        Limit the decisions' correlations within each class, which is equalized odds, or the
        probabilities' over all rows. With ``max_correlation=None``, "independence" gives the
        paper's own losses.
    {selection}
    fairness_weight : float, default=2.0
        λ, the weight of the adversaries. Zero takes the attributes out of the paper's losses.
        It does not lift the limits.
    decorrelation_weight : float, default=5.0
        γ, the weight of the subspaces' classifiers and adversaries together.
    total_correlation_weight : float, default=50.0
        α, the weight of the dependence between the subspaces.
    mutual : {"reencoded", "raw", "unused", "absent"}, default="reencoded"
        The ablations of Table 4. The second stage classifies z_t + f(z_m), z_t + z_m, or z_t
        alone; "absent" also leaves z_m out of the code. Compare them with ``max_correlation=None``.
    latent_dim : int, default=20
        The size of each subspace.
    {attributes}
    {training}

    Attributes
    ----------
    subspaces_ : dict of str to slice
        The columns of the code that are "target", "protected" and "mutual".
    {fitted_limits}
    {fitted}
    {fitted_attributes}

    Examples
    --------
    >>> from fairproj.datasets import make_applicants
    >>> frame, repaid = make_applicants(300, random_state=0)
    >>> X, sex = frame.drop(columns=["sex", "race"]), frame["sex"]
    >>> model = FDVAEClassifier(latent_dim=4, max_correlation=0.1, max_epochs=2, random_state=0)
    >>> model = model.fit(X, repaid, sensitive_features=sex)
    >>> list(model.subspaces_), model.encode(X).shape
    (['target', 'protected', 'mutual'], (300, 12))
    >>> model.limits_["met"].tolist()
    [True]
    """

    latent_dim: int = 20
    criterion: Criterion = "separation"
    total_correlation_weight: float = 50.0
    decorrelation_weight: float = 5.0
    fairness_weight: float = 2.0
    mutual: Mutual = "reencoded"

    _model_class = _FDVAEModel

    def _design(self, labels: Labels) -> dict[str, Any]:
        return {**super()._design(labels), "mutual": check_choice("mutual", self.mutual, Mutual)}
