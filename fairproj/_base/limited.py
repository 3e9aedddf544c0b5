"""Estimators whose last step is solved under `max_correlation`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from fairproj._base.labels import Labels
from fairproj._base.parameters import check_number
from fairproj._base.supervised import Supervised
from fairproj._projection import Readout, solve
from fairproj._projection.ridge import Ridge, apply, inverse_spread
from fairproj._training.batches import Data, Split
from fairproj._validation import preview
from fairproj.exceptions import FairnessWarning

Criterion = Literal["independence", "separation"]

_TOLERATED_OPTIMISM = 0.15  # in squared error


@dataclass(kw_only=True, repr=False, eq=False)
class Limited(Supervised):
    """The model has a `score`, and `heads` if it was designed with them."""

    max_correlation: float | Mapping[str, float] | None = 0.01
    criterion: Criterion = "independence"

    @property
    def _solves(self) -> bool:
        return self.max_correlation is not None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.criterion not in ("independence", "separation"):
            raise ValueError(
                f'criterion must be "independence" or "separation"; got {self.criterion!r}.'
            )

    def _design(self, labels: Labels) -> dict[str, Any]:
        self._limits(labels)  # refuse a bad limit before training, not after
        design = super()._design(labels)
        design["task"]["within_target"] = self.criterion == "separation"
        return {**design, "with_heads": self._solves}

    def _limits(self, labels: Labels) -> np.ndarray:
        """Return the limit of each attribute column; 1 leaves it free."""
        names, given = list(labels.attributes.kinds), self.max_correlation
        if not isinstance(given, Mapping):
            given = 0 if given is None else given
            check_number("max_correlation", given, 0)
            return np.full(labels.s.shape[1], float(given))
        for name, limit in given.items():
            check_number(f"max_correlation[{name!r}]", limit, 0)
        by_name = {str(name): limit for name, limit in given.items()}
        if unknown := [name for name in by_name if name not in names]:
            raise ValueError(
                f"max_correlation names {preview(unknown)}, but the attributes are "
                f"[{preview(names, limit=20)}]. Use those names."
            )
        return np.array([by_name.get(owner, 1) for owner in labels.attributes.owners], dtype=float)

    def _held_fixed(self, labels: Labels) -> np.ndarray:
        # Under separation the prediction may follow an attribute through y. Its frames must not.
        return labels.s[:, (self._limits(labels) < 1) & (self.criterion == "separation")]

    def _learned(self, code: Tensor) -> Tensor:
        heads, score = self._model.heads, self._model.score(code)
        return score if heads is None else torch.cat([heads(code), score], 1)

    def _linear(self, x: np.ndarray) -> np.ndarray:
        return x[:, :0] if self._model.heads is None else self.inputs_._linear_view(x)

    def _fit_readout(
        self, learned: np.ndarray, linear: np.ndarray, data: Data, labels: Labels
    ) -> Readout:
        if not self._solves:
            return super()._fit_readout(learned, linear, data, labels)
        rows = labels.labelled
        if self._members > 1:
            learned = self._out_of_fold(learned, data)
        elif data.split.valid.size and not self.inputs_._has_linear_view:
            rows = data.split.valid[0]
        elif _may_be_memorised(learned, labels, data.split):
            learned = np.zeros_like(learned)  # leaves the linear view, which saw no label
        readout = solve(
            learned[rows],
            linear[rows],
            labels.y[rows],
            labels.s[rows],
            self._limits(labels),
            within_target=self.criterion == "separation",
        )
        if not readout["target"][:-1].any():
            warnings.warn(
                "No prediction but a constant was found within max_correlation: X seems to tell "
                "nothing of y apart from the attributes. Raise the limit, or add features.",
                FairnessWarning,
                stacklevel=6,
            )
        return readout

    def _out_of_fold(self, learned: np.ndarray, data: Data) -> np.ndarray:
        """Replace each labelled row's outputs by those of the member that did not train on it."""
        learned, folds = learned.copy(), data.split.valid
        for block in self._blocks(folds.shape[1]):
            rows = folds[:, block].ravel()
            learned[rows] = self._run(
                lambda x: self._learned(self._model.encode(x)), data.expand(data.x[rows])
            )
        return learned


def _may_be_memorised(learned: np.ndarray, labels: Labels, split: Split) -> bool:
    """Whether the held-out rows fail to show that the outputs fit them as well as the others."""
    if not split.valid.size:
        return False
    train, valid = split.train[0], split.valid[0]
    truth = np.hstack([labels.y, labels.s])
    truth = (truth - truth[train].mean(0)) * inverse_spread(truth[train])
    learned = learned * inverse_spread(learned[train])
    errors = ((truth - apply(Ridge(learned[train]).regress(truth[train]), learned)) ** 2).sum(1)
    worst_case = errors[valid].mean() + 2 * errors[valid].std() / np.sqrt(len(valid))
    return worst_case > (1 + _TOLERATED_OPTIMISM) * errors[train].mean()
