"""Adversarial training by gradient reversal (Ganin et al., JMLR 2016)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from fairproj._base.docstrings import shared_docs
from fairproj._base.predictor import Classifying
from fairproj._base.supervised import Supervised
from fairproj.nn.bias import MONITOR, PATIENCE
from fairproj.nn.discriminative import Discriminative
from fairproj.nn.heads import AttributeGuess
from fairproj.nn.losses import reverse_gradient
from fairproj.nn.model import Batch, Networks, Stage, Task, Terms, Update
from fairproj.nn.variational import small_network


class _GradientReversalModel(Discriminative):
    def __init__(
        self, networks: Networks, *, latent_dim: int, task: dict[str, Any], fairness_weight: float
    ) -> None:
        super().__init__(networks, latent_dim, Task(**task), fairness_weight)
        self.reversal = fairness_weight
        self.guess = AttributeGuess(Task(**task), by_class=False)
        self.adversary = small_network(latent_dim, self.guess.width, networks.generator)
        self.weights["adversary"] = 1.0

    def stages(self) -> list[Stage]:
        update = Update(self._joint, self.weights, [self], self.unlabelled)
        return [Stage([update], MONITOR, patience=PATIENCE)]

    def _joint(self, batch: Batch) -> Terms:
        code = self.encoder(batch.seen)
        leak = self.adversary(reverse_gradient(code, self.reversal))
        return self.supervised(code, batch) | {"adversary": self.guess.loss(leak, batch)}


@shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class GradientReversalClassifier(Classifying, Supervised):
    """Classify from a code that is trained to defeat an adversary who guesses the attributes.

    ``transform`` and ``encode`` both return that code.

    Departures from the paper: the attributes take the place of the domain, and may be continuous
    or several; λ is constant; and early stopping watches the score's correlations with the
    attributes beside its loss. The paper has no decoder. Ours learns from 16 rows of each batch
    and does not change the code, so it shows only what the code happens to keep.

    Parameters
    ----------
    fairness_weight : float, default=2.0
        λ, the weight of the reversed gradient. Zero gives a plain classifier.
    latent_dim : int, default=60
        The size of the code.
    {attributes}
    {training}

    Attributes
    ----------
    {fitted}
    {fitted_attributes}

    Examples
    --------
    >>> from fairproj.datasets import make_applicants
    >>> frame, repaid = make_applicants(300, random_state=0)
    >>> X, sex = frame.drop(columns=["sex", "race"]), frame["sex"]
    >>> model = GradientReversalClassifier(latent_dim=8, max_epochs=2, random_state=0)
    >>> model = model.fit(X, repaid, sensitive_features=sex)
    >>> model.predict_proba(X).shape, model.transform(X).shape
    ((300, 2), (300, 8))
    """

    latent_dim: int = 60
    fairness_weight: float = 2.0

    _model_class = _GradientReversalModel
