"""X's rows for training: held on the device if they fit there, and otherwise read as needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

BATCH_CELLS = 2**21  # input values in a batch that is not trained on
_DEVICE_SHARE = 0.5  # of a GPU's free memory; the rest is for the networks


@dataclass(frozen=True)
class Rows:
    """Rows as compact as the input kind can keep them, and the way to what a network takes."""

    read: Callable[[np.ndarray], np.ndarray]
    expand: Callable[[Tensor], Tensor]
    n_rows: int
    width: int
    device: torch.device
    held: Tensor | None = None

    def take(self, rows: np.ndarray, on_device: Tensor | None = None) -> Tensor:
        """Return a batch. Given the same row numbers `on_device`, none have to be sent there."""
        if self.held is None:
            return self.expand(self._send(rows))
        index = torch.as_tensor(rows, device=self.device) if on_device is None else on_device
        return self.expand(self.held.index_select(0, index))

    def blocks(self, copies: int = 1) -> list[np.ndarray]:
        """Cut the row numbers into blocks that are small enough to copy that many times."""
        size = max(1, BATCH_CELLS // (copies * self.width))
        return np.split(np.arange(self.n_rows), range(size, self.n_rows, size))

    def resident_if_possible(self) -> Rows:
        first = self._send(np.arange(1))
        if self.device.type == "cuda":
            free = torch.cuda.mem_get_info(self.device)[0]
            if first.nbytes * self.n_rows > _DEVICE_SHARE * free:
                return self
        held = first.new_empty(self.n_rows, self.width)
        for rows in self.blocks():
            held[rows[0] : rows[-1] + 1] = self._send(rows)
        return replace(self, held=held)

    def _send(self, rows: np.ndarray) -> Tensor:
        values = torch.from_numpy(self.read(rows))
        if self.device.type == "cuda":  # pinned memory lets the copy overlap the previous step
            return values.pin_memory().to(self.device, non_blocking=True)
        return values.to(self.device)
