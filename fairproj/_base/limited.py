"""Estimators whose last step is solved under `max_correlation`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from fairproj._arguments import check_choice, check_number
from fairproj._base.labels import Labels, unconfound
from fairproj._base.supervised import Outputs, Supervised
from fairproj._data.frames import preview
from fairproj._data.moments import inverse_spread
from fairproj._projection import Readout, Solver, bounded_correlations, check_size
from fairproj._projection.trust import can_trust
from fairproj._training.batches import Split
from fairproj.exceptions import FairnessWarning
from fairproj.inputs._kind import Reader

Criterion = Literal["independence", "separation"]

_NOTABLE_EXCESS = 0.1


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

    def _check_problem(self, labels: Labels, split: Split) -> None:
        n_limited, n_classes = int((self._limits(labels) < 1).sum()), labels.y.shape[1]
        if not self._solves or n_classes == 1:
            return
        check_size(n_classes, n_limited, within_target=self.criterion == "separation")
        absent = labels.y[split.valid[0]].sum(0) == 0
        if split.valid.size and absent.any() and not self.inputs_._has_linear_view:
            raise ValueError(
                f"Class {preview(vars(self)['classes_'][absent])} has too few rows to appear among "
                "the held-out ones, on which the limit is solved. Merge or drop it, or raise "
                "validation_fraction."
            )

    def _training_weights(self, labels: Labels) -> np.ndarray:
        # From raw pixels a network learns the easiest cue first, and under a skew that is the
        # attribute. Where there is a linear view, the solve has all of X to undo that with.
        limited = self._limits(labels) < 1
        by_class = self._solves and self.criterion == "separation" and labels.y.shape[1] > 1
        if by_class and limited.any() and not self.inputs_._has_linear_view:
            return unconfound(labels, limited)
        return labels.weights

    def _design(self, labels: Labels) -> dict[str, Any]:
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
        if not self._is_solved:
            return score
        # A model that was trained by its paper's method, and solved afterwards, has no heads.
        return torch.cat([code if heads is None else heads(code), score], 1)

    def _linear(self, x: np.ndarray) -> np.ndarray:
        return self.inputs_._linear_view(x) if self._is_solved else x[:, :0]

    def _conclude(self, labels: Labels, split: Split, read: Reader) -> None:
        self._is_solved = self._solves
        super()._conclude(labels, split, read)

    def _fit_readout(self, outputs: Outputs, labels: Labels, split: Split, read: Reader) -> Readout:
        if not self._solves:
            return super()._fit_readout(outputs, labels, split, read)
        learned, rows = self._unmemorised(outputs, labels, split, read)
        return self._solve(solver_on(learned, outputs.linear, labels, rows), labels, rows)

    def _unmemorised(
        self, outputs: Outputs, labels: Labels, split: Split, read: Reader
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the training rows' learned outputs as new rows would have them, and which rows."""
        learned, rows = outputs.learned, labels.labelled
        if self._members > 1:
            return self._out_of_fold(learned, split.valid, read), rows
        if not split.valid.size:
            return learned, rows
        train, valid = split.train[0], split.valid[0]
        if not self.inputs_._has_linear_view:
            return learned, valid
        weights = labels.weights / labels.weights[rows].mean()
        trusted = can_trust(
            learned, outputs.linear, labels.y, labels.s, train, valid, weights=weights
        )
        return learned * trusted, rows

    def _solve(self, solver: Solver, labels: Labels, rows: np.ndarray) -> Readout:
        within_target = self.criterion == "separation"
        readout = solver.solve(labels.s[rows], self._limits(labels), within_target=within_target)
        if shortfall := self._shortfall(solver.outputs(readout), labels, rows):
            warnings.warn(shortfall, FairnessWarning, stacklevel=2)
        return readout

    def _shortfall(self, outputs: np.ndarray, labels: Labels, rows: np.ndarray) -> str | None:
        """Say how the solved outputs fall short of what was asked, if they do."""
        if not inverse_spread(outputs).any():
            return (
                "The model predicts a constant: within max_correlation, X was found to tell "
                "nothing of y. Check that both vary, raise the limit, or add features."
            )
        if self.criterion != "separation" or outputs.shape[1] == 1 or not labels.s.size:
            return None
        r, counts = bounded_correlations(
            outputs,
            labels.y[rows],
            labels.s[rows],
            within_target=True,
            weights=labels.weights_of(rows),
        )
        excess = r - self._limits(labels)
        if excess.max() <= _NOTABLE_EXCESS:
            return None
        worst, column = np.unravel_index(excess.argmax(), excess.shape)
        return (
            f"Among the {counts[worst]:.0f} rows of class "
            f"{preview(vars(self)['classes_'][[worst]])}, the decisions correlate with "
            f"{labels.attributes.columns[column]!r} by {r[worst, column]:.2f}. So few rows cannot "
            "be held to max_correlation. Add rows, or merge small classes or levels."
        )

    def _out_of_fold(self, learned: np.ndarray, folds: np.ndarray, read: Reader) -> np.ndarray:
        """Replace each labelled row's outputs by those of the member that did not train on it."""
        learned = learned.copy()
        for block in self._blocks(folds.shape[1]):
            rows = folds[:, block].ravel()
            learned[rows] = self._run(lambda x: self._learned(self._model.encode(x)), read(rows))
        return learned


def solver_on(learned: np.ndarray, linear: np.ndarray, labels: Labels, rows: np.ndarray) -> Solver:
    return Solver(learned[rows], linear[rows], labels.y[rows], labels.weights_of(rows))
