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
from fairproj._base.parameters import check_choice, check_number
from fairproj._base.supervised import Supervised
from fairproj._projection import Readout, solve
from fairproj._projection.trust import can_trust
from fairproj._training.batches import Data
from fairproj._validation import preview
from fairproj.exceptions import FairnessWarning

Criterion = Literal["independence", "separation"]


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
        check_choice("criterion", self.criterion, Criterion)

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
        elif data.split.valid.size:
            train, valid = data.split.train[0], data.split.valid[0]
            if not self.inputs_._has_linear_view:
                rows = valid
            elif not can_trust(learned, linear, np.hstack([labels.y, labels.s]), train, valid):
                learned = np.zeros_like(learned)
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
