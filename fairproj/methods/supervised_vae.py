"""The variational autoencoder for regression (Zhao et al., MICCAI 2019)."""

from __future__ import annotations

from typing import Any, ClassVar

from torch import Tensor
from torch.nn.functional import mse_loss, normalize

from fairproj._base.docstrings import shared_docs
from fairproj._base.predictor import Classifying, Regressing
from fairproj._base.supervised import Supervised
from fairproj.nn.layers import Linear
from fairproj.nn.losses import gaussian_divergence, target_loss
from fairproj.nn.model import Batch, Networks, Stage, Task, Terms, Update
from fairproj.nn.variational import VAE, draw


class _SupervisedVAEModel(VAE):
    """A VAE whose prior is N(w·r + c, I), where r is its own estimate of the target."""

    def __init__(self, networks: Networks, *, latent_dim: int, task: dict[str, Any]) -> None:
        super().__init__(networks, latent_dim)
        self.task, generator = Task(**task), networks.generator
        self.target_mean = Linear(latent_dim, self.task.n_scores, generator)
        self.target_log_variance = Linear(latent_dim, 1, generator)
        self.prior = Linear(self.task.n_scores, latent_dim, generator)
        self.weights = {"reconstruction": networks.precision, "divergence": 1.0, "target": 1.0}

    def score(self, code: Tensor) -> Tensor:
        return self.target_mean(code)

    def prior_mean(self, r: Tensor) -> Tensor:
        return r @ normalize(self.prior.weight, dim=1) + self.prior.bias

    def to_path(self, code: Tensor) -> Tensor:
        return self.prior_mean(self.score(code))

    def stages(self) -> list[Stage]:
        return [Stage([Update(self._joint, self.weights, [self], self.unlabelled)], self.weights)]

    def unlabelled(self, batch: Batch) -> Terms:
        return self._bound(batch)[2]

    def _bound(self, batch: Batch) -> tuple[Tensor, Tensor, Terms]:
        """Return the mean and log-variance of q(r|x), and the terms that need no label."""
        mean = self.encoder(batch.seen)
        code, log_variance = self.posterior(mean, batch.generator)
        score, doubt = self.score(mean), self.target_log_variance(mean).clamp(-10, 10)
        is_drawn = self.training and not self.task.n_classes
        r = draw(score, doubt, batch.generator) if is_drawn else score
        terms = {
            "reconstruction": mse_loss(self.decoder(code), batch.x),
            "divergence": gaussian_divergence(mean - self.prior_mean(r), log_variance),
        }
        return score, doubt, terms

    def _joint(self, batch: Batch) -> Terms:
        score, doubt, terms = self._bound(batch)
        batch.kept["score"] = score.detach()
        if self.task.n_classes:
            return terms | {"target": target_loss(score, batch.y)}
        return terms | {"target": ((score - batch.y).square() / doubt.exp() + doubt).mean() / 2}


class _SupervisedVAE(Supervised):
    """Predict {what} with a VAE whose prior moves along a line as the prediction r does.

    Nothing about it is fair: attributes, if given, only add their correlations to ``history_``.
    ``transform`` and ``encode`` both return the code. ``traverse`` and ``effect`` decode the
    prior's mean, w·r + c, so with one score both of their directions give the same frames.

    Departures from the paper: r is read from the code's mean, not from the layer before it, and
    the prior's variance is 1. The paper has no classifier: in ours r is the logits, which are
    trained by cross-entropy and not sampled.

    Parameters
    ----------
    latent_dim : int, default=32
        The size of the code.
    {attributes}
    {training}

    Attributes
    ----------
    {fitted}
    {fitted_attributes}
    """

    _model_class = _SupervisedVAEModel
    _uses_attributes: ClassVar[bool] = False


@shared_docs
class SupervisedVAERegressor(Regressing, _SupervisedVAE):
    """{example}"""


@shared_docs
class SupervisedVAEClassifier(Classifying, _SupervisedVAE):
    """{example}"""
