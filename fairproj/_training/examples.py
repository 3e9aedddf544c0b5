"""The rows from which filters are learned, with no labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fairproj._data.blocks import blocks, by_blocks
from fairproj._data.table import Reader
from fairproj._data.weights import renumber
from fairproj._learners import OfRows, TrainingData


@dataclass(frozen=True)
class Examples:
    """They are read as they are needed, and never all held at once."""

    source: Reader
    width: int  # of a row of the source
    rows: np.ndarray  # their numbers there
    groups: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        sample, rng = data.sample, np.random.default_rng(data.seed)
        groups = renumber(data.labels.groups, sample.n_rows)
        return cls(sample.read, sample.width, np.arange(sample.n_rows), groups, rng)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Tensor]:
        """Yield the rows in blocks."""
        return (torch.from_numpy(self.read(some)) for some in blocks(len(self), self.width))

    def read(self, some: np.ndarray | slice) -> np.ndarray:
        rows = self.rows[some]
        return by_blocks(lambda block: self.source(rows[block]), len(rows), self.width)

    def only(self, some: np.ndarray) -> Self:
        return replace(self, rows=self.rows[some], groups=self.groups[some])

    def at_most(self, count: int) -> Self:
        return self.only(np.sort(self.rng.permutation(len(self))[:count]))

    def through(self, function: OfRows) -> Self:
        return replace(self, source=lambda rows: function(self.source(rows)))
