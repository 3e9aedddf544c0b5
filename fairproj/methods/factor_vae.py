"""FactorVAE (Kim and Mnih, ICML 2018)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from fairproj._base.docstrings import shared_docs
from fairproj.methods._dropping import Dropping
from fairproj.nn.dropping import DroppingVAE
from fairproj.nn.model import Batch, Networks, Stage, Terms, Update
from fairproj.nn.variational import BOUND, DimensionCorrelation


class _FactorVAEModel(DroppingVAE):
    def __init__(
        self, networks: Networks, *, total_correlation_weight: float, **design: Any
    ) -> None:
        super().__init__(networks, **design)
        self.total_correlation = DimensionCorrelation(design["latent_dim"], networks.generator)
        self.weights = self.bound(total_correlation=total_correlation_weight)

    def stages(self) -> list[Stage]:
        modules = [self.encoder, self.posterior, self.decoder]
        update = Update(self._representation, self.weights, modules, self.unlabelled)
        return [
            Stage([update, self.total_correlation.update()], BOUND),
            self.downstream_stage(stops=True),
        ]

    def _representation(self, batch: Batch) -> Terms:
        _, code, terms = self.sample(batch)
        return terms | {"total_correlation": self.total_correlation(code, batch)}


@shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class FactorVAEClassifier(Dropping):
    """Classify from a FactorVAE's code, less the dimensions that bias the prediction most.

    The VAE sees no labels. A discriminator, shown codes whose every dimension is shuffled on its
    own, pushes the dimensions towards independence. ``transform`` returns those that are kept.

    Departures from the paper: the discriminator has one hidden layer of 64 units, and shuffles
    the VAE's own batch, not a second one. The dropping of dimensions, the likelihood and the
    prediction are those of `BetaVAEClassifier`.

    Parameters
    ----------
    total_correlation_weight : float, default=6.4
        γ, the weight of the dependence between the dimensions.
    n_dropped : int, default=2
        How many dimensions the classifier does not see.
    fairness_weight : float, default=1.0
        Zero drops no dimension. Other values all act alike.
    latent_dim : int, default=60
        The size of the code.
    {attributes}
    {training}

    Attributes
    ----------
    dropped_ : ndarray of int
        The dropped columns of the code, in the order chosen.
    {fitted}
    {fitted_attributes}

    Examples
    --------
    >>> from fairproj.datasets import make_applicants
    >>> frame, repaid = make_applicants(300, random_state=0)
    >>> X, sex = frame.drop(columns=["sex", "race"]), frame["sex"]
    >>> model = FactorVAEClassifier(latent_dim=8, n_dropped=1, max_epochs=2, random_state=0)
    >>> model = model.fit(X, repaid, sensitive_features=sex)
    >>> model.encode(X).shape, model.transform(X).shape
    ((300, 8), (300, 7))
    """

    n_dropped: int = 2
    total_correlation_weight: float = 6.4

    _model_class = _FactorVAEModel
