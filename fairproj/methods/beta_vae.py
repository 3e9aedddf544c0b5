"""The β-VAE (Higgins et al., ICLR 2017), and with β = 1 the VAE (Kingma and Welling, 2014)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from fairproj._arguments import check_number
from fairproj._base.docstrings import shared_docs
from fairproj._data.labels import Labels
from fairproj.methods._dropping import Dropping
from fairproj.nn.dropping import DroppingVAE
from fairproj.nn.model import Networks, Stage, Update


class _BetaVAEModel(DroppingVAE):
    def __init__(self, networks: Networks, *, beta: float, **design: Any) -> None:
        super().__init__(networks, **design)
        self.weights = self.bound(beta)

    def stages(self) -> list[Stage]:
        modules = [self.encoder, self.posterior, self.decoder]
        update = Update(self.unlabelled, self.weights, modules, self.unlabelled)
        return [Stage([update], self.weights), self.downstream_stage(stops=True)]


@shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class BetaVAEClassifier(Dropping):
    """Classify from a β-VAE's code, less the dimensions that bias the prediction most.

    The VAE sees no labels. ``transform`` returns the dimensions that are kept, and
    ``beta=1, n_dropped=0`` is the plain VAE.

    Departures from the FD-VAE paper's baseline, which drops by hand the dimensions most
    correlated with the attribute: ours drops, one by one, those without which a linear score of y
    correlates least with the attributes, while that score keeps 40% of its R². The decoder's
    likelihood is Gaussian, a row with fewer than 256 values is weighted as if it had 256, and
    prediction uses the posterior mean.

    Parameters
    ----------
    beta : float, default=5.0
        β, the weight of the divergence from the prior.
    n_dropped : int, default=1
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
    >>> model = BetaVAEClassifier(latent_dim=8, n_dropped=1, max_epochs=2, random_state=0)
    >>> model = model.fit(X, repaid, sensitive_features=sex)
    >>> model.encode(X).shape, model.transform(X).shape
    ((300, 8), (300, 7))
    """

    beta: float = 5.0

    _model_class = _BetaVAEModel

    def _design(self, labels: Labels) -> dict[str, Any]:
        check_number("beta", self.beta, 0)
        return {**super()._design(labels), "beta": float(self.beta)}
