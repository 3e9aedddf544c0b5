"""Which rows train and which validate each member, and batches of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Generator, Tensor

from fairproj._training.rows import Rows
from fairproj.nn.model import Batch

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


class Folds(TypedDict):
    """How a split was drawn, from which it can be drawn again."""

    generator: dict[str, Any]
    validation_fraction: float
    cross_fit: bool


def draw_split(
    folds: Folds, y: np.ndarray, labelled: np.ndarray
) -> tuple[Split, np.random.Generator]:
    """Return the split, and the generator as drawing it has left it."""
    rng = np.random.Generator(np.random.PCG64())
    rng.bit_generator.state = folds["generator"]
    fraction = folds["validation_fraction"]
    return split_rows(y, labelled, fraction, rng, cross_fit=folds["cross_fit"]), rng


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
    """Every row, and the generators that draw batches of them."""

    x: Rows
    y: Tensor
    s: Tensor
    weights: np.ndarray | None  # how often each row is drawn; None is once an epoch
    split: Split
    shuffler: np.random.Generator
    noise: Generator
    vary: Callable[[Tensor, Generator], tuple[Tensor, Tensor]] | None  # a batch's x, and obscured
    by_member: bool = False  # x has every row once for each member, member after member

    @torch.no_grad()
    def encoded(self, encode: Callable[[Tensor], Tensor]) -> Data:
        """Return this data with each member's code in place of the inputs."""
        members = self.split.members
        codes = None
        for rows in self.x.blocks(members):
            block = encode(self.x.take(rows).repeat(members, 1)).unflatten(0, (members, -1))
            if codes is None:
                codes = block.new_empty(members, self.x.n_rows, block.shape[2])
            codes[:, rows[0] : rows[-1] + 1] = block
        held = torch.as_tensor(codes).flatten(0, 1)
        x = replace(self.x, held=held, expand=torch.nn.Identity(), width=held.shape[1])
        return replace(self, x=x, vary=None, by_member=True)

    def training_batches(self, size: int) -> Iterator[tuple[Batch | None, Batch]]:
        """Yield one epoch of labelled batches, some with an unlabelled one to go first.

        As in Algorithm 1, an epoch draws no more unlabelled rows than labelled ones.
        """
        labelled = self._draw(self.split.train, self.shuffler)
        unlabelled = self._draw(self.split.unlabelled, self.shuffler)[:, : labelled.shape[1]]
        others = map(self._varied, self._batches(unlabelled, size))
        for batch in map(self._varied, self._batches(labelled, size)):
            yield next(others, None), batch

    def validation_batches(self, size: int) -> Iterator[Batch]:
        # The lines are sorted by y, and a loss that compares rows needs mixed batches.
        return self._batches(self._draw(self.split.valid, np.random.default_rng(0)), size)

    def state(self) -> dict[str, Any]:
        return {"shuffler": self.shuffler.bit_generator.state, "noise": self.noise.get_state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.shuffler.bit_generator.state = state["shuffler"]
        self.noise.set_state(state["noise"])

    def _varied(self, batch: Batch) -> Batch:
        if self.vary is None:
            return batch
        x, obscured = self.vary(batch.x, self.noise)
        return replace(batch, x=x, obscured=obscured)

    def _draw(self, lines: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Shuffle each line. With weights, sample it systematically in proportion to them.

        That weighs every loss, also those that compare rows, with no method knowing of it.
        """
        lines = rng.permuted(lines, axis=1)
        if self.weights is None or not lines.size:
            return lines
        points = (np.arange(lines.shape[1]) + rng.random()) / lines.shape[1]
        ends = self.weights[lines].cumsum(1)
        places = np.array([end.searchsorted(points * end[-1]) for end in ends])
        return rng.permuted(np.take_along_axis(lines, places, 1), axis=1)

    def _batches(self, lines: np.ndarray, size: int) -> Iterator[Batch]:
        if not lines.size:
            return
        # Near-equal sizes: a last batch of a row or two would make correlations meaningless.
        count = n_batches(lines.shape[1], size)
        starts = torch.arange(len(lines), device=self.x.device)[:, None] * len(self.y)
        sent = torch.as_tensor(lines, device=self.x.device).tensor_split(count, dim=1)
        for on_host, block in zip(np.array_split(lines, count, axis=1), sent, strict=True):
            rows = block.flatten()
            x = self.x.take(on_host.ravel(), (block + starts).flatten() if self.by_member else rows)
            yield Batch(x, self.y.index_select(0, rows), self.s.index_select(0, rows), self.noise)


def n_batches(n_rows: int, size: int) -> int:
    return -(-n_rows // size)
