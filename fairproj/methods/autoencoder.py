"""A plain autoencoder: with a mesh, the projection paper's 3dAE (Gong et al., 2019)."""

from __future__ import annotations

from typing import Any, Self

from numpy.typing import ArrayLike
from torch.nn.functional import mse_loss

from fairproj._base.docstrings import shared_docs
from fairproj._base.estimator import Estimator
from fairproj._base.reading import unchanged_on_failure
from fairproj._data.labels import read_weights_alone
from fairproj.nn.model import Batch, Model, Networks, Stage, Terms, Update


class _AutoencoderModel(Model):
    def __init__(self, networks: Networks, *, latent_dim: int) -> None:
        super().__init__()
        self.encoder = networks.encoder(latent_dim)
        self.decoder = networks.decoder(latent_dim)

    def stages(self) -> list[Stage]:
        weights = {"reconstruction": 1.0}
        return [Stage([Update(self._reconstruction, weights, [self])], monitor=weights)]

    def _reconstruction(self, batch: Batch) -> Terms:
        return {"reconstruction": mse_loss(self.decoder(self.encoder(batch.seen)), batch.x)}


@shared_docs
class Autoencoder(Estimator):
    """Learn a code for X with no target and no attributes. ``transform`` returns that code.

    Nothing about it is fair: it is the baseline for reconstruction. Given a ``Mesh`` it is the
    projection paper's 3dAE, with two departures from SpiralNet++: the loss is the squared error
    of Eq. 2, not L1, and a linear path starts it from PCA.

    Parameters
    ----------
    latent_dim : int, default=32
        The size of the code.
    {training}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris().data
    >>> model = Autoencoder(latent_dim=2, max_epochs=2, random_state=0).fit(X)
    >>> model.transform(X).shape, model.reconstruct(X).shape
    ((150, 2), (150, 4))
    """

    _model_class = _AutoencoderModel

    def fit(self, X: Any, y: Any = None, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the autoencoder to X, drawing each row by its `sample_weight`. `y` is ignored."""
        with unchanged_on_failure(self):
            self._not_features: list[Any] = []
            X, labels = read_weights_alone(self._accept(X), sample_weight)
            self._train(self._training_data(X, labels), labels.weights, None)
        return self
