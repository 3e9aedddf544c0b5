"""The flexibly fair VAE (Creager et al., ICML 2019)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from torch import nn

from fairproj._arguments import check_number
from fairproj._base.docstrings import shared_docs
from fairproj._base.predictor import Classifying
from fairproj._base.supervised import Supervised
from fairproj._data.labels import Labels
from fairproj.methods._subspaces import Subspaces
from fairproj.nn.downstream import Downstream, TwoStageVAE
from fairproj.nn.heads import AttributeGuess
from fairproj.nn.losses import target_loss
from fairproj.nn.model import Batch, Networks, Stage, Task, Terms, Update
from fairproj.nn.variational import (
    BOUND,
    UNSUPERVISED_LEAST_VALUES,
    TotalCorrelation,
    small_network,
)

_REVERSAL = 2.0  # FD-VAE's λ, so that both have the same second stage


class _FFVAEModel(TwoStageVAE):
    """A VAE whose code is [z, b]: the non-sensitive part and the sensitive part."""

    least_values = UNSUPERVISED_LEAST_VALUES

    def __init__(
        self,
        networks: Networks,
        *,
        latent_dim: int,
        task: dict[str, Any],
        protected_dim: int | None,
        reencode: bool,
        total_correlation_weight: float,
        target_weight: float,
        fairness_weight: float,
    ) -> None:
        self.task, generator = Task(**task), networks.generator
        n_columns = len(self.task.indicators)
        b_width = protected_dim or n_columns
        super().__init__(networks, [latent_dim - b_width, b_width])
        self.guess = AttributeGuess(self.task, by_class=False)
        self.total_correlation = TotalCorrelation(self.blocks, generator)
        self.attribute_classifier = (
            small_network(b_width, n_columns, generator) if protected_dim else nn.Identity()
        )
        self.target_classifier = small_network(self.blocks[0], self.task.n_scores, generator)
        # With nothing to be fair to, b is just more code, and is not withheld.
        is_fair = bool(fairness_weight and n_columns)
        self.downstream = Downstream(
            self.blocks,
            self.task,
            generator,
            mixing="unused" if is_fair and not reencode else "reencoded",
            reversal=_REVERSAL * is_fair,
        )
        self.weights = {
            **self.bound(total_correlation=total_correlation_weight * is_fair),
            "attribute": fairness_weight,
            "target": target_weight,
        }

    def stages(self) -> list[Stage]:
        classifiers = [self.attribute_classifier, self.target_classifier]
        modules = [self.encoder, self.posterior, self.decoder, *classifiers]
        update = Update(self._representation, self.weights, modules, self.unlabelled)
        has_adversary = self.downstream.mixing == "reencoded" and self.downstream.reversal > 0
        return [
            Stage([update, self.total_correlation.update()], [*BOUND, "attribute"]),
            self.downstream_stage(stops=not has_adversary),
        ]

    def _representation(self, batch: Batch) -> Terms:
        _, code, terms = self.sample(batch)
        z, b = self.parts(code)
        terms["total_correlation"] = self.total_correlation(code, batch)
        terms["attribute"] = self.guess.loss(self.attribute_classifier(b), batch)
        if self.weights["target"]:
            terms["target"] = target_loss(self.target_classifier(z), batch.y)
        return terms


@shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class FFVAEClassifier(Classifying, Subspaces, Supervised):
    """Classify from the part of a VAE's code that is independent of the attributes' part.

    The "protected" subspace is trained to predict the attributes, and a total-correlation
    discriminator keeps the "target" subspace apart from it. A second stage classifies the latter,
    which ``transform`` returns.

    Departures from the paper: the protected subspace is sampled and has a prior like the rest,
    it is shuffled as one block, and the second stage leaves it out where the paper replaces it
    by noise. The likelihood and the prediction are those of `BetaVAEClassifier`.

    Parameters
    ----------
    fairness_weight : float, default=100.0
        α, the weight of the attributes' classifier. Zero also turns off the
        discriminator's term, and shows the second stage both subspaces.
    total_correlation_weight : float, default=6.4
        γ, the weight of the dependence between the subspaces.
    target_weight : float, default=0.0
        The weight of a classifier of y on the target subspace. 5 gives FFVAE+TAC.
    reencode : bool, default=False
        Use FD-VAE's second stage, which adds the protected subspace, re-encoded against an
        adversary, to what is classified and to what ``transform`` returns: FFVAE†.
    protected_dim : int, default=None
        The size of the protected subspace. None gives one logit for each attribute column, as in
        the paper. The FD-VAE paper's baseline is 30, read by a perceptron. A subspace that large
        can also take up information about y, which the classifier then does not see.
    latent_dim : int, default=60
        The size of both subspaces together.
    {attributes}
    {training}

    Attributes
    ----------
    subspaces_ : dict of str to slice
        The columns of the code that are "target" and "protected".
    {fitted}
    {fitted_attributes}

    Examples
    --------
    >>> from fairproj.datasets import make_applicants
    >>> frame, repaid = make_applicants(300, random_state=0)
    >>> X, sex = frame.drop(columns=["sex", "race"]), frame["sex"]
    >>> model = FFVAEClassifier(latent_dim=8, max_epochs=2, random_state=0)
    >>> model = model.fit(X, repaid, sensitive_features=sex)
    >>> list(model.subspaces_), model.predict_proba(X).shape
    (['target', 'protected'], (300, 2))
    """

    latent_dim: int = 60
    protected_dim: int | None = None
    fairness_weight: float = 100.0
    total_correlation_weight: float = 6.4
    target_weight: float = 0.0
    reencode: bool = False

    _model_class = _FFVAEModel

    def _design(self, labels: Labels) -> dict[str, Any]:
        size = self.protected_dim
        if size is not None:
            check_number("protected_dim", size, 1, whole=True)
        if (taken := size or labels.s.shape[1]) >= self.latent_dim:
            raise ValueError(
                f"The protected subspace takes {taken} numbers, which leaves nothing of a code of "
                f"{self.latent_dim} for the target subspace. Raise latent_dim, or set a lower "
                "protected_dim."
            )
        own = {"protected_dim": size and int(size), "reencode": bool(self.reencode)}
        return super()._design(labels) | own
