"""Models whose papers have no decoder."""

from __future__ import annotations

from torch import Tensor
from torch.nn.functional import mse_loss

from fairproj.nn.bias import BIAS_WEIGHT, score_terms
from fairproj.nn.model import Batch, Networks, Predictor, Task, Terms
from fairproj.nn.variational import small_network

_DECODED_ROWS = 16  # of each batch: on images and meshes the decoder is most of a step's cost


class Discriminative(Predictor):
    """An encoder and a target head. A decoder looks on, and sends the encoder no gradient."""

    def __init__(self, networks: Networks, width: int, task: Task, fairness_weight: float) -> None:
        super().__init__()
        self.is_fair = bool(fairness_weight and task.indicators)
        self.encoder = networks.encoder(width)
        self.decoder = networks.decoder(width)
        self.target_head = small_network(width, task.n_scores, networks.generator)
        self.weights = {
            "reconstruction": networks.precision,
            "target": 1.0,
            "score_bias": BIAS_WEIGHT * self.is_fair,
        }

    def score(self, code: Tensor) -> Tensor:
        return self.target_head(code)

    def supervised(self, code: Tensor, batch: Batch, rows: Tensor | None = None) -> Terms:
        return self._illustrate(code, batch.x) | score_terms(self.score(code), batch, rows)

    def unlabelled(self, batch: Batch) -> Terms:
        return self._illustrate(self.encoder(batch.x[:_DECODED_ROWS]), batch.x)

    def _illustrate(self, code: Tensor, x: Tensor) -> Terms:
        decoded = self.decoder(code[:_DECODED_ROWS].detach())
        return {"reconstruction": mse_loss(decoded, x[:_DECODED_ROWS])}
