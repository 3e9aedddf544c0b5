"""A rate by group, its ratio to the highest, and the gap between the groups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from fairproj._data.intervals import Levels, Shares
from fairproj._data.mixtures import Mixture
from fairproj._data.moments import tidy
from fairproj._data.weights import renumber
from fairproj.audit._groupings import Grouping
from fairproj.audit._inference import Inference, Row, with_ends
from fairproj.audit._sample import Sample
from fairproj.audit._significance import RateTable, equal_rates_test
from fairproj.limits import ParityGap


class Rates:
    """The share that is chosen in each group, for the groups whose `counts` are not zero.

    They are as noisy as those of independent groups of these `sizes`, if all are at `pooled`.
    """

    def __init__(
        self,
        shares: Shares,
        sizes: np.ndarray,
        counts: np.ndarray,
        pooled: float,
        inference: Inference,
    ) -> None:
        self.shares, self.sizes, self.counts, self.tail = shares, sizes, counts, inference.tail
        self.values, whole = np.array([*map(tidy, shares.values.flat)]), sizes.round().astype(int)
        shape = 10 * inference.n_draws, len(whole)  # these draws cost nothing by row
        self.null = inference.rng.binomial(whole, min(pooled, 1), shape) / whole

    @classmethod
    def among(
        cls,
        rows: np.ndarray,
        chosen: np.ndarray,
        grouping: Grouping,
        sample: Sample,
        inference: Inference,
    ) -> Rates:
        """Return the rates among these rows, less those whose group is unknown."""
        rows = rows & (grouping.codes >= 0)
        weights, chosen, counts = sample.weights[rows], chosen[rows], grouping.headcounts(rows)
        if not rows.any():
            shares, sizes = Shares(np.empty((0, 1)), np.empty((0, 1))), np.empty(0)
        elif grouping.probabilities is None:
            levels = Levels(renumber(grouping.codes[rows], 0), weights, sample.groups_of(rows))
            shares = levels.shares(chosen[:, None])
            sizes = shares.sizes[:, 0]
        else:
            mixture = Mixture(grouping.probabilities, sample.weights, sample.groups, rows)
            shares, sizes = mixture.shares(chosen[:, None]), mixture.worth(chosen)
            counts = counts.clip(1) * mixture.present
        return cls(shares, sizes, counts, weights @ chosen / (weights.sum() or 1), inference)

    def rows(self) -> Iterator[Row]:
        down, up = (reach[:, 0] for reach in self.shares.reaches(-ndtri(self.tail)))
        ends = np.clip([self.values - down, self.values + up], 0, 1)
        intervals = iter(with_ends(self.values, *ends))
        return ({"rows": count, **(next(intervals) if count else {})} for count in self.counts)

    def ratios(self) -> list[Row]:
        """Return each rate over the highest. Every code must have rows."""
        if (count := len(self.values)) < 2 or not self.values.any():
            return [{"rows": rows} for rows in self.counts]
        # Any of the other groups might have come out on top by luck, so they share the risk.
        ends = (
            self.shares.ratios(-ndtri(self.tail))[0],
            self.shares.ratios(-ndtri(self.tail / (count - 1)))[1],
        )
        by_group = self.shares.pairs[1].argsort()
        lows, highs = (end[by_group].reshape(count, -1).min(1).clip(0, 1) for end in ends)
        intervals = with_ends([*map(tidy, self.values / self.values.max())], lows, highs)
        return [{"rows": rows, **own} for rows, own in zip(self.counts, intervals, strict=True)]


def gap(parts: Sequence[Rates], inference: Inference) -> Row:
    """Return the largest difference between two groups, in any of the parts."""
    row: Row = {"rows": sum(part.counts.sum() for part in parts)}
    if any(len(part.values) < 2 for part in parts):
        return row
    # Noise in any pair can widen the gap, but only that in the widest pair can hide it.
    n_pairs = sum(len(part.shares.pairs[0]) for part in parts)
    low, high = (
        max(ParityGap._interval(part.shares, -ndtri(risk))[end] for part in parts)
        for end, risk in enumerate([2 * inference.tail / n_pairs, inference.tail])
    )
    estimate = max(ParityGap._measure(part.values) for part in parts)
    return row | {
        **with_ends([estimate], [low], [high])[0],
        "chance": inference.chance(np.max([np.ptp(part.null, axis=1) for part in parts], axis=0)),
        # The test weighs groups by size. The gap itself would let one tiny group hide the others.
        "p_value": equal_rates_test([RateTable(p.values, p.sizes, p.null) for p in parts]),
    }
