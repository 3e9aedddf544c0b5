"""The bias-resilient network, BR-Net (Adeli et al., WACV 2021)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from fairproj._base.docstrings import shared_docs
from fairproj._base.predictor import Classifying, Regressing
from fairproj._base.supervised import Supervised
from fairproj._data.frames import preview
from fairproj._data.labels import Labels
from fairproj.nn.bias import MONITOR, PATIENCE, centred_on, squared_correlations
from fairproj.nn.dependence import explained
from fairproj.nn.discriminative import Discriminative
from fairproj.nn.layers import perceptron
from fairproj.nn.model import Batch, Networks, Stage, Task, Terms, Update

_HIDDEN = 16
_LINEAR_WEIGHT = 5.0
_THIRD_RATE = 0.1  # a faster third step only turns the code, and undoes the first


class _BRNetModel(Discriminative):
    def __init__(
        self,
        networks: Networks,
        *,
        latent_dim: int,
        task: dict[str, Any],
        fairness_weight: float,
        control: int | None = None,
    ) -> None:
        super().__init__(networks, latent_dim, Task(**task), fairness_weight)
        self.control, self.n_heads = control, len(task["indicators"])
        widths = [latent_dim, _HIDDEN, 1]
        self.bias_heads = perceptron(widths, networks.generator, members=self.n_heads)
        self.weights |= {
            "linear_bias": _LINEAR_WEIGHT * fairness_weight,
            "bias_heads": 1.0,
            "bias_correlation": fairness_weight,
        }

    def stages(self) -> list[Stage]:
        predictor = [self.encoder, self.target_head, self.decoder]
        updates = [Update(self._predict, self.weights, predictor, self.unlabelled)]
        if self.is_fair:
            updates += [
                Update(self._fit_heads, self.weights, [self.bias_heads]),
                Update(self._defeat_heads, self.weights, [self.encoder], rate=_THIRD_RATE),
            ]
        return [Stage(updates, MONITOR, patience=PATIENCE)]

    def _rows(self, batch: Batch) -> Tensor:
        """Return a 0/1 column that marks the rows on which bias is measured."""
        if self.control is None:
            return batch.y.new_ones(len(batch.y), 1)
        return batch.y[:, self.control, None]

    def _guess(self, code: Tensor) -> Tensor:
        return self.bias_heads(code.expand(self.n_heads, -1, -1))[:, :, 0].T

    def _predict(self, batch: Batch) -> Terms:
        code = self.encoder(batch.seen)
        batch.kept["code"] = code.detach()
        terms = self.supervised(code, batch, rows := self._rows(batch))
        if self.is_fair:
            among = centred_on(code, rows), centred_on(batch.s, rows)
            terms["linear_bias"] = explained(*among, batch.generator)
        return terms

    def _fit_heads(self, batch: Batch) -> Terms:
        rows, errors = self._rows(batch), self._guess(batch.kept["code"]) - batch.s
        return {"bias_heads": (rows * errors.square()).sum() / rows.sum().clamp(min=1)}

    def _defeat_heads(self, batch: Batch) -> Terms:
        # In training the first update has just changed the encoder, so its code is stale.
        code = self.encoder(batch.seen) if self.training else batch.kept["code"]
        squares = squared_correlations(self._guess(code), batch.s, self._rows(batch))
        return {"bias_correlation": squares.trace()}


@dataclass(kw_only=True, repr=False, eq=False)
class _BRNet(Supervised):
    """Predict {what} from a code that is trained to be uncorrelated with the attributes.

    Each batch takes three steps: the encoder and its head fit y; one head for each attribute
    column fits that column; and the encoder lowers those heads' squared correlations.
    ``transform`` and ``encode`` both return the code.

    Departures from the paper: the first step's loss includes the R² of an exact linear regression
    of the attributes on the code, because the encoder learns faster than those heads; the third
    step has a tenth of the learning rate; the steps share one batch, which is not balanced by
    class; and early stopping watches the score's correlations with the attributes beside its loss.
    The paper has no decoder. Ours learns from 16 rows of each batch and does not change the code,
    so it shows only what the code happens to keep.

    Parameters
    ----------
    {control}
    fairness_weight : float, default=1.0
        The weight of that R². Zero also leaves out the second and third steps.
    latent_dim : int, default=32
        The size of the code.
    {attributes}
    {training}

    Attributes
    ----------
    {fitted}
    {fitted_attributes}
    """

    fairness_weight: float = 1.0

    _model_class = _BRNetModel


@shared_docs
class BRNetRegressor(Regressing, _BRNet):
    """{example}"""


@shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class BRNetClassifier(Classifying, _BRNet):
    """{example}"""

    control_class: Any = None

    def _design(self, labels: Labels) -> dict[str, Any]:
        if self.control_class is None:
            return super()._design(labels)
        classes = self.classes_.tolist()
        if self.control_class not in classes:
            raise ValueError(
                f"control_class={self.control_class!r} is not one of the classes "
                f"{preview(classes)}. Name one of them, or None for all rows."
            )
        return {**super()._design(labels), "control": classes.index(self.control_class)}
