"""Groups that are known only by each row's probability of being in them, as BISG gives.

Suppose that the probabilities P are calibrated, and tell nothing of a value v beyond the group.
Then E[v | P] is P times the groups' means of v, so a regression of v on P estimates those means.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fairproj._data.frames import preview
from fairproj._data.intervals import USUAL_TAIL, Noise, Shares, by_group, pairs_of
from fairproj._data.moments import principal_axes
from fairproj._data.weights import renumber

_ROUNDING = 0.005  # of a probability that a file gives to two decimals
_TINY = 1e-9  # far above the rounding of a regression, and far below one row's part in it


def name_mixture(columns: Sequence[str]) -> str:
    """Return the name of the attribute whose groups have these columns."""
    return " / ".join(columns)


def read_probabilities(frame: pd.DataFrame) -> np.ndarray:
    """Return rows that sum to 1 or, where the probabilities are unknown, to 0."""
    these = f"The probabilities {preview(frame.columns, limit=10)}"
    if text := [name for name, column in frame.items() if column.dtype != np.float64]:
        raise ValueError(
            f"{these} must be numbers, but {preview(text)} holds levels or text. Convert it with "
            "pd.to_numeric, or name a known attribute in the limit's attributes instead."
        )
    blank, values = frame.isna().to_numpy(), frame.fillna(0).to_numpy()
    known, sums = ~blank.all(1), values.sum(1)
    if count := (known & blank.any(1)).sum():
        raise ValueError(
            f"{these} are partly missing in {count:,} rows. If a blank means a probability of "
            "zero, fill in 0. If a row's probabilities are unknown, leave all of them missing."
        )
    if count := (values < -_TINY).any(1).sum():
        raise ValueError(
            f"{these} are negative in {count:,} rows. If that is a code for unknown, set all of "
            "them to NaN in those rows."
        )
    slack = _ROUNDING * values.shape[1] + _TINY
    if (off := sums[known & (np.abs(sums - 1) > slack)]).size:
        remedy = "Name a column for every group, with one for all the others if need be"
        if abs(off[0] / 100 - 1) <= slack:
            remedy = "Divide percentages by 100"
        elif not off[0]:
            remedy = "Set them to NaN in a row for which they are unknown"
        raise ValueError(
            f"{these} must sum to 1, but in {len(off):,} rows they do not: the first sums to "
            f"{off[0]:.4g}. {remedy}."
        )
    values = values.clip(0) / np.where(known, sums, 1)[:, None]
    used = values[:, values.any(0)]
    if len(principal_axes(used)[1]) < used.shape[1]:
        raise ValueError(
            f"{these} cannot tell the groups apart: they are the same in every row, or one column "
            "is a linear combination of the others. Add together the columns of the groups that "
            "cannot be told apart, or estimate the probabilities from more information about each "
            "person."
        )
    return values


class Mixture:
    """Weighted rows with a probability of each level. It serves where `Levels` would.

    Shares are among the `rows`, such as those of one class. The regression still takes every row,
    since the probabilities are not calibrated within a class: a share is the regression of "among
    the rows and chosen" over that of "among the rows".
    """

    def __init__(
        self,
        probabilities: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None,
        rows: np.ndarray | None = None,
    ) -> None:
        known = np.asarray(probabilities.any(1))
        rows = known if rows is None else rows & known
        self.rows, self.weights = rows[known], weights[known] / weights[known].sum()
        self.groups = None if groups is None else groups[known]
        self.probabilities = probabilities[known]
        weighted = self.probabilities.T * self.weights
        self._inverse = np.linalg.pinv(weighted @ self.probabilities, hermitian=True)
        # In a mean, these stand for the levels' indicators. They sum to 1, but may be negative.
        self.indicators = probabilities @ self._inverse * weighted.sum(1)
        parts = self.indicators[known] * self.weights[:, None]
        totals = self.rows @ parts
        self.present = (totals > _TINY) & probabilities[rows].any(0)
        self._totals = totals[self.present]
        self._parts = parts[:, self.present] / self._totals
        self.counts = self.indicators[rows][:, self.present].sum(0).clip(1)

    def estimate(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each level's mean of a value on the `rows`, and the known rows' influences."""
        values = chosen @ self._parts[self.rows]
        left = np.zeros_like(self._parts)
        left[self.rows] = chosen[:, None] - values
        left -= self.probabilities @ (self._inverse @ (self.probabilities.T * self.weights @ left))
        return values, self._parts * left

    def shares(self, chosen: np.ndarray) -> Shares:
        """Return the shares for one column. A fraction is a chance of being chosen."""
        [chosen] = chosen.T.astype(np.float64)
        values, influence = self.estimate(chosen)
        p, sums = values.clip(0, 1), by_group(influence, self.groups)
        unsure = (chosen * (1 - chosen)).clip(0) @ self._parts[self.rows] ** 2
        errors = Noise.of(sums, None).reach(1 - USUAL_TAIL) / ndtri(USUAL_TAIL)
        variances = errors**2 + unsure
        # The noise that known levels would have is binomial, and what guessing adds is normal.
        # As in `Levels`, a made-up group on each side keeps a few groups from looking certain.
        made_up = (p**2 + (1 - p) ** 2) / self._known_sizes**2
        sizes = np.maximum(self._known_sizes, p * (1 - p) / (variances + made_up))
        blur = np.sqrt((variances - p * (1 - p) / sizes).clip(0))
        scaled = sums / np.sqrt((sums**2).sum(0) + unsure + made_up)
        correlations = (scaled.T @ scaled)[pairs_of(len(p))]
        return Shares(p[:, None], sizes[:, None], correlations[:, None], blur[:, None])

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many plain rows of a known level each level's are worth, if all shares are equal.

        What one level gains by a wrong guess, another loses. No comparison's variance grows by
        more than the largest eigenvalue of those correlations.
        """
        parts = self._parts[self.rows]
        scaled = parts / (norms := np.linalg.norm(parts, axis=0))
        return (1 / norms**2 / np.linalg.eigvalsh(scaled.T @ scaled)[-1]).clip(1)

    def worth(self, chosen: np.ndarray) -> np.ndarray:
        """Return the `sizes`, less what is lost where the rows of a group are chosen alike."""
        influence = self.estimate(chosen)[1]
        apart, together = ((own**2).sum(0) for own in (influence, by_group(influence, self.groups)))
        return (self.sizes / (together / apart.clip(_TINY**2)).clip(1)).clip(1)

    @cached_property
    def _known_sizes(self) -> np.ndarray:
        """Kish's sizes if the levels were known, which count a group as one heavy row."""
        weights, codes = self.weights * self.rows, renumber(self.groups, len(self.rows))
        masses = self.probabilities[:, self.present] * weights[:, None]
        heaviness = np.bincount(codes, weights)[codes] @ masses / masses.sum(0)
        return (self._totals / heaviness).clip(1)
