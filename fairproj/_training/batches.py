"""Batches of the rows that train and that validate each member."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Generator, Tensor

from fairproj._data.folds import Fold, as_lines
from fairproj._training.rows import Rows
from fairproj.nn.model import Batch


@dataclass(frozen=True)
class Split:
    """Folds as equally long lines of row numbers, so that members run as one computation."""

    train: np.ndarray
    valid: np.ndarray
    unlabelled: np.ndarray

    @classmethod
    def of(cls, folds: list[Fold], is_unlabelled: np.ndarray) -> Self:
        others = [np.flatnonzero(is_unlabelled)] * len(folds)
        return cls(*map(as_lines, (*zip(*folds, strict=True), others)))

    @property
    def members(self) -> int:
        return len(self.train)


@dataclass(frozen=True)
class Data:
    """Every row, and the generators that draw batches of them."""

    x: Rows
    y: Tensor
    s: Tensor
    known: Tensor | None  # where s is, if a labelled row lacks some of it
    weights: np.ndarray | None  # how often each row is drawn; None is once an epoch
    split: Split
    shuffler: np.random.Generator
    noise: Generator
    vary: Callable[[Tensor, Generator], tuple[Tensor, Tensor]] | None  # a batch's x, and obscured
    restored: Tensor | None = None  # the columns of x that a decoder gives, unless it gives all
    by_member: bool = False  # x has every row once for each member, member after member

    @classmethod
    def in_memory(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        s: np.ndarray,
        weights: np.ndarray,
        split: Split,
        shuffler: np.random.Generator,
        noise: Generator,
    ) -> Self:
        """Hold a few features of each row on the CPU, for a small model of them."""
        held, *known = (torch.from_numpy(values).float() for values in (x, y, s))
        rows = Rows(x.__getitem__, torch.nn.Identity(), len(x), x.shape[1], held.device, held)
        drawn = weights if np.ptp(weights) else None
        return cls(rows, known[0], known[1], None, drawn, split, shuffler, noise, None)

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
        return replace(self, x=x, vary=None, restored=None, by_member=True)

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
        lines = self._draw(self.split.valid, np.random.default_rng(0))
        return map(self._to_restore, self._batches(lines, size))

    def state(self) -> dict[str, Any]:
        return {"shuffler": self.shuffler.bit_generator.state, "noise": self.noise.get_state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.shuffler.bit_generator.state = state["shuffler"]
        self.noise.set_state(state["noise"])

    def _varied(self, batch: Batch) -> Batch:
        if self.vary:
            x, obscured = self.vary(batch.x, self.noise)
            batch = replace(batch, x=x, obscured=obscured)
        return self._to_restore(batch)

    def _to_restore(self, batch: Batch) -> Batch:
        if self.restored is None:
            return batch
        return replace(batch, x=batch.x.index_select(1, self.restored), obscured=batch.seen)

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
            y, s = self.y.index_select(0, rows), self.s.index_select(0, rows)
            known = None if self.known is None else self.known.index_select(0, rows)
            yield Batch(x, y, s, self.noise, known=known)


def n_batches(n_rows: int, size: int) -> int:
    return -(-n_rows // size)
