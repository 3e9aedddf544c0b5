"""Which rows train and which validate each member, and batches of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Generator, Tensor

from fairproj.nn.model import Batch

BATCH_CELLS = 2**21  # input values in a batch that is not trained on
_MIN_ROWS_TO_SPLIT = 20
_MAX_MEMBERS = 10


@dataclass(frozen=True)
class Split:
    """Row numbers, with a line for each member of the encoder.

    Lines are made equally long by repeating a row, so that members run as one computation.
    """

    train: np.ndarray
    valid: np.ndarray
    unlabelled: np.ndarray

    @property
    def members(self) -> int:
        return len(self.train)


def split_rows(
    y: np.ndarray,
    labelled: np.ndarray,
    validation_fraction: float,
    rng: np.random.Generator,
    *,
    cross_fit: bool,
) -> Split:
    """Hold rows out, stratified by y. With `cross_fit`, every row is held out from one member."""
    rows = rng.permutation(np.flatnonzero(labelled))
    if y.shape[1]:
        rows = rows[np.lexsort(y[rows].T)]
    if validation_fraction == 0 or len(rows) < _MIN_ROWS_TO_SPLIT:
        folds = [rows[:0]]
    elif cross_fit:
        members = int(np.clip(round(1 / validation_fraction), 2, _MAX_MEMBERS))
        folds = [rows[start::members] for start in range(members)]
    else:
        size = int(np.clip(round(validation_fraction * len(rows)), 2, len(rows) - 2))
        folds = [rows[((np.arange(size) + 0.5) * len(rows) / size).astype(int)]]
    return Split(
        train=_lines([np.setdiff1d(rows, fold) for fold in folds]),
        valid=_lines(folds),
        unlabelled=_lines([np.flatnonzero(~labelled)] * len(folds)),
    )


def _lines(groups: list[np.ndarray]) -> np.ndarray:
    longest = max(map(len, groups))
    return np.stack([np.resize(group, longest) for group in groups])


@dataclass(frozen=True)
class Data:
    """Every row, on the training device."""

    x: Tensor  # as compact as the input kind can keep it
    expand: Callable[[Tensor], Tensor]  # from rows of x to what a network takes
    y: Tensor
    s: Tensor
    split: Split
    shuffler: np.random.Generator
    noise: Generator
    by_member: bool = False  # x has every row once for each member, member after member

    @torch.no_grad()
    def encoded(self, encode: Callable[[Tensor], Tensor]) -> Data:
        """Return this data with each member's code in place of the inputs."""
        members = self.split.members
        codes = [
            encode(self.expand(x).repeat(members, 1)).unflatten(0, (members, -1))
            for x in self.x.split(max(1, BATCH_CELLS // (members * self.x.shape[1])))
        ]
        return replace(
            self, x=torch.cat(codes, 1).flatten(0, 1), expand=torch.nn.Identity(), by_member=True
        )

    def training_batches(self, size: int) -> Iterator[tuple[Batch | None, Batch]]:
        """Yield one epoch of labelled batches, some with an unlabelled one to go first.

        As in Algorithm 1, an epoch draws no more unlabelled rows than labelled ones.
        """
        labelled = self.shuffler.permuted(self.split.train, axis=1)
        unlabelled = self.shuffler.permuted(self.split.unlabelled, axis=1)[:, : labelled.shape[1]]
        others = self._batches(unlabelled, size)
        for batch in self._batches(labelled, size):
            yield next(others, None), batch

    def validation_batches(self, size: int) -> Iterator[Batch]:
        # The lines are sorted by y, and a loss that compares rows needs mixed batches.
        mixed = np.random.default_rng(0).permuted(self.split.valid, axis=1)
        return self._batches(mixed, size)

    def _batches(self, lines: np.ndarray, size: int) -> Iterator[Batch]:
        if not lines.size:
            return
        # Near-equal sizes: a last batch of a row or two would make correlations meaningless.
        count = n_batches(lines.shape[1], size)
        starts = torch.arange(len(lines), device=self.x.device)[:, None] * len(self.y)
        for block in torch.as_tensor(lines, device=self.x.device).tensor_split(count, dim=1):
            rows = block.flatten()
            x = self.x.index_select(0, (block + starts).flatten() if self.by_member else rows)
            y, s = self.y.index_select(0, rows), self.s.index_select(0, rows)
            yield Batch(self.expand(x), y, s, self.noise)


def n_batches(n_rows: int, size: int) -> int:
    return -(-n_rows // size)
