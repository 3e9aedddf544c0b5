"""A representation for the middle of a Pipeline, which no later model can misuse."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import mse_loss

from fairproj._base import reading, reprojection
from fairproj._base.bounding import Bounding
from fairproj._base.docstrings import shared_docs
from fairproj._base.estimator import Estimator, design_task
from fairproj._base.predictor import fit_learners
from fairproj._data.frames import as_frame, count_rows
from fairproj._data.labels import Labels, read_labels
from fairproj._data.targets import holds_classes
from fairproj._learners import HeldOut, TrainingData
from fairproj._limits.binding import read_limits
from fairproj._training.network import Network, NetworkOutputs
from fairproj.limits import Leakage, Limit
from fairproj.nn.heads import HEAD_WEIGHTS, Heads
from fairproj.nn.model import Batch, Networks, Predictor, Stage, Task, Terms, Update

__all__ = ["FairTransformer"]

_DEFAULT = Leakage(0.1)


class _HeadedAutoencoder(Predictor):
    """It learns where X shows y and the attributes, which the bounded code must know."""

    def __init__(self, networks: Networks, *, latent_dim: int, task: dict[str, Any]) -> None:
        super().__init__()
        self.task = Task(**task)
        self.encoder = networks.encoder(latent_dim)
        self.decoder = networks.decoder(latent_dim)
        self.heads = Heads(latent_dim, self.task, networks)
        self.weights = {"reconstruction": networks.precision, **HEAD_WEIGHTS}
        self.monitor = [*HEAD_WEIGHTS, *["reconstruction"] * (not networks.cross_fitted)]

    def score(self, code: Tensor) -> Tensor:
        return self.heads.score(code)

    def stages(self) -> list[Stage]:
        return [Stage([Update(self._terms, self.weights, [self])], self.monitor)]

    def _terms(self, batch: Batch) -> Terms:
        code = self.encoder(batch.seen)
        batch.kept["score"] = self.score(code).detach()
        error = mse_loss(self.decoder(code), batch.x)
        return {"reconstruction": error, **self.heads.terms(code, batch)}


@shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class FairTransformer(Bounding):
    """Encode X so that no model of the code, for any target, can favour a group.

    The code is a new set of features. It keeps as much of X as its limits allow and, if y is given,
    gives priority to whatever predicts y.
    ``transform`` returns it, and needs no attributes. ``inverse_transform`` decodes it to the data
    with the attributes removed. ``encode`` returns the network's own code, which is not bounded.

    Parameters
    ----------
    limits : Leakage or list of Leakage, default=None
        From `fairproj.limits`. They hold together. None is ``Leakage(0.1)``.
    sensitive_columns : list of str, default=None
        Columns or index levels of X that hold the attributes, in place of ``sensitive_features``.
        They are never features, and ``transform`` does not need them.
    latent_dim : int, default=32
        The size of the network's code, and the most columns that the bounded code may have. It
        gets fewer if there are too few rows to check the limit on that many.
    {training}

    Attributes
    ----------
    limits_ : DataFrame
        For each limit and attribute: the largest parity gap ``achieved`` on held-out rows by
        models that try to tell the groups apart, whether the limit is ``met``, and a ``note`` on
        whatever fell short. With a ``confidence``, ``upper`` is a proven bound on any model's gap.
    {fitted}
    {fitted_attributes}

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from fairproj.datasets import make_applicants
    >>> from fairproj.limits import Leakage
    >>> frame, repaid = make_applicants(4000, random_state=0)
    >>> limit = Leakage(0.15, attributes="sex", confidence=0.9)
    >>> fair = FairTransformer(limits=limit, sensitive_columns=["sex", "race"], random_state=0)
    >>> pipeline = make_pipeline(fair, LogisticRegression()).fit(frame, repaid)
    >>> fair.limits_[["attribute", "bound", "met"]]
      attribute  bound   met
    0       sex   0.15  True
    """

    limits: Limit | Sequence[Limit] | None = None
    sensitive_columns: Sequence[str] | None = None

    _model_class = _HeadedAutoencoder
    _fields = (*Estimator._fields, "sensitive_kinds_", "_learners", "_code", "_report")
    __metadata_request__fit: ClassVar = {"sensitive_features": True, "groups": True}

    limits_ = property(reprojection.limits_)

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        sensitive_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the code, and judge it on rows that are set aside.

        Parameters
        ----------
        X : array-like or DataFrame
            The inputs, as the ``inputs`` kind describes them.
        y : array-like of shape (n_samples,), default=None
            A target that the code should predict. Text, categories and up to 20 distinct whole
            numbers are read as classes.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
            Continuous, binary and categorical attributes in any mix. Leave it out if
            ``sensitive_columns`` is set. A row that lacks an attribute still trains the code.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in the training and in the limit. Only the ratios matter,
            and a row of weight zero is left out.
        groups : array-like of shape (n_samples,), default=None
            Each row's person or family. The rows of one group are set aside together, and the
            bound under a ``confidence`` counts them as one observation.
        """
        with reading.unchanged_on_failure(self):
            attributes, self._not_features = reading.take_attributes(
                X, sensitive_features, self.sensitive_columns
            )
            X, limits = self._accept(X), self._limits()
            # A constant stands in for no target: nothing predicts it, so the code keeps X alone.
            y = np.zeros(count_rows("X", X)) if y is None else y
            options: Any = {"classes": holds_classes(as_frame(y, "y")), "gaps": "keep"}
            data = self._training_data(
                *read_labels(X, y, attributes, sample_weight, groups, **options)
            )
            self.sensitive_kinds_ = data.labels.attributes.kinds
            reading.warn_of_attributes(self, X, data.labels)
            candidates = [*self._candidates(data), NetworkOutputs(True, train=self._train_beside)]
            *_, self._report = self._bound(fit_learners(self, data, candidates, limits))
        return self

    def _limits(self) -> list[Limit]:
        limits = read_limits(_DEFAULT if self.limits is None else self.limits)
        if others := [limit for limit in limits if not limit._bounds_code]:
            raise ValueError(
                f"{others[0]!r} bounds predictions, and FairTransformer makes none. Pass Leakage, "
                "which bounds the parity gap of any model that is trained on its output."
            )
        return limits

    def _bounds(self) -> list[Limit]:
        return [_DEFAULT] if self.limits is None else super()._bounds()

    def _design(self, labels: Labels) -> dict[str, Any]:
        return {**super()._design(labels), "task": design_task(labels, within_target=False)}

    def _train_beside(self, data: TrainingData, known: HeldOut) -> Network:
        return self._train(data, data.labels.weights, known)
