"""The noise in a rate by group, in its ratio to the highest, and in the gap between the groups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fairproj._data.moments import effective_size
from fairproj.audit._resampling import Resampler, Row
from fairproj.audit._significance import RateTable, equal_rates_test


class Rates:
    """The share that is `chosen` of the rows with each code, over the codes that have any weight.

    Rows of one of the `groups`, such as a person's, count as one heavy row, as they do in a limit.
    """

    def __init__(
        self,
        chosen: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None,
        resampler: Resampler,
    ) -> None:
        self.resampler, self.counts = resampler, np.bincount(codes, weights > 0).astype(int)
        present = np.flatnonzero(self.counts)
        totals, hits = (np.bincount(codes, w)[present] for w in (weights, weights * chosen))
        self.values = (hits / totals).clip(0, 1)
        self.sizes = np.array([effective_size(weights * (codes == k), groups) for k in present])
        shape = 10 * resampler.n_draws, len(totals)  # these draws cost nothing by row
        # The Bayesian bootstrap of a share, in closed form. Half a row on each side keeps a rate
        # of 0 or 1 from looking certain.
        self.draws = resampler.rng.beta(
            self.values * self.sizes + 0.5, (1 - self.values) * self.sizes + 0.5, shape
        )
        whole, pooled = self.sizes.round().astype(int), hits.sum() / (totals.sum() or 1)
        self.null = resampler.rng.binomial(whole, min(pooled, 1), shape) / whole

    def rows(self) -> Iterator[Row]:
        intervals = iter(self.resampler.intervals(self.values, self.draws))
        return ({"rows": count, **(next(intervals) if count else {})} for count in self.counts)

    def ratios(self) -> list[Row]:
        """Return each rate over the highest. Every code must have rows."""
        if len(self.values) < 2 or not self.values.any():
            return [{"rows": count} for count in self.counts]
        top, tail = self.values.argmax(), self.resampler.tail
        lows = np.quantile(self.draws / self.draws.max(1, keepdims=True), tail, axis=0)
        # Any of the other groups might have come out on top by luck, so they share the risk.
        level = 1 - tail / (len(self.values) - 1)
        highs = np.quantile(self.draws / self.draws[:, [top]], level, axis=0).clip(max=1)
        figures = zip(self.counts, self.values / self.values[top], lows, highs, strict=True)
        return [
            {"rows": count, "estimate": ratio, "low": min(low, ratio), "high": max(high, ratio)}
            for count, ratio, low, high in figures
        ]


def gap(parts: Sequence[Rates], resampler: Resampler) -> Row:
    """Return the mean, over the parts, of the largest difference between two groups."""
    row: Row = {"rows": sum(part.counts.sum() for part in parts)}
    if any(len(part.values) < 2 for part in parts):
        return row
    estimate = float(np.mean([np.ptp(part.values) for part in parts]))
    errors = [part.draws - part.values for part in parts]
    # Noise can have added the errors' own range, and hidden only the extreme pair's difference.
    added = np.mean([np.ptp(error, axis=1) for error in errors], axis=0)
    extremes = [part.values.argsort()[[0, -1]] for part in parts]
    hidden = np.mean([np.diff(e[:, pair]) for e, pair in zip(errors, extremes, strict=True)], 0)
    return row | {
        "estimate": estimate,
        **resampler.distance_interval(estimate, added, hidden),
        "chance": resampler.chance(np.mean([np.ptp(part.null, axis=1) for part in parts], axis=0)),
        # The test weighs groups by size. The gap itself would let one tiny group hide the others.
        "p_value": equal_rates_test([RateTable(p.values, p.sizes, p.null) for p in parts]),
    }
