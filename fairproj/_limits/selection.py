"""Selecting a given share of the rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Selection(NamedTuple):
    """The favourable class, if the user named one or there are two, and the share to give it."""

    favoured: int | None = None
    rate: float | None = None

    def offsets(self, merits: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return what to add to each class's merits, for the favourable one to win at the rate."""
        offsets = np.zeros(merits.shape[1])
        if self.rate is None or self.favoured is None:
            return offsets
        leads = merits[:, self.favoured] - np.delete(merits, self.favoured, 1).max(1)
        order = (-leads).argsort()
        leads, shares = leads[order], weights[order].cumsum() / weights.sum()
        # Rows that are alike are selected together, so stop only in a real gap between two.
        stops = np.flatnonzero(np.diff(leads) < -1e-12)
        if stops.size:
            last = stops[np.abs(shares[stops] - self.rate).argmin()]
            offsets[self.favoured] = -leads[last : last + 2].mean()
        return offsets
