"""An encoder's first layers, which are learned with no labels, and so serve every fold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import nn

from fairproj._training.global_state import plain_torch
from fairproj.nn.layers import SideBySide


@dataclass(eq=False)
class FixedLayers:
    """They run once for each row. What trains between them sees a few features, and is cheap.

    The features that are `restored` are scores on orthonormal components, so their squared error
    is the row's, less a constant.
    """

    first: nn.Module  # from a standardised row to the features
    last: nn.Module  # from the restored features to a standardised row
    restored: np.ndarray  # for each feature, whether a decoder is to give it

    def __post_init__(self) -> None:
        self.first, self.last = self.first.double(), self.last.double()

    @classmethod
    def none(cls, n_values: int) -> Self:
        return cls(nn.Identity(), nn.Identity(), np.ones(n_values, dtype=bool))

    @classmethod
    def side_by_side(
        cls, parts: Sequence[FixedLayers], n_values: Sequence[int], scales: Sequence[float]
    ) -> Self:
        """Join the layers for the parts of a row, each of which has been multiplied by a scale."""
        both = [(1 / scale, scale) for scale in scales]
        return cls(
            SideBySide([part.first for part in parts], n_values, both),
            SideBySide([part.last for part in parts], [part.n_restored for part in parts], both),
            np.concatenate([part.restored for part in parts]),
        )

    @property
    def n_restored(self) -> int:
        return int(self.restored.sum())

    def features(self, x: np.ndarray) -> np.ndarray:
        return run(self.first, x).astype(np.float32)  # all the training rows' are held

    def rows(self, restored: np.ndarray) -> np.ndarray:
        return run(self.last, restored)


@plain_torch(gradients=False)
def run(layer: nn.Module, x: np.ndarray) -> np.ndarray:
    return layer(torch.from_numpy(np.require(x, np.float64, "W"))).numpy()
