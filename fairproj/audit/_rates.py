"""The noise in a rate by group, and in the gap between the groups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fairproj.audit._resampling import Resampler, Row, p_value


class Rates:
    """The share of each group that is `chosen`, over the groups that have any weight."""

    def __init__(
        self, chosen: np.ndarray, groups: np.ndarray, weights: np.ndarray, resampler: Resampler
    ) -> None:
        self.resampler, self.counts = resampler, np.bincount(groups, weights > 0).astype(int)
        totals, hits, squares = (
            np.bincount(groups, values)[self.counts > 0]
            for values in (weights, weights * chosen, weights**2)
        )
        self.values, self.sizes = (hits / totals).clip(0, 1), totals**2 / squares  # Kish's sizes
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

    def chi_squared(self, rates: np.ndarray) -> np.ndarray:
        pooled = np.average(rates, axis=-1, weights=self.sizes)
        variance = np.maximum(pooled * (1 - pooled), 1e-12)
        return (rates - pooled[..., None]) ** 2 @ self.sizes / variance


def gap(parts: Sequence[Rates], resampler: Resampler) -> Row:
    """Return the mean, over the parts, of the largest difference between two groups."""
    row: Row = {"rows": sum(part.counts.sum() for part in parts)}
    if any(len(part.values) < 2 for part in parts):
        return row
    estimate = np.mean([np.ptp(part.values) for part in parts])
    errors = [part.draws - part.values for part in parts]
    # Noise only widens a gap of zero, so percentiles would never reach the truth there. It can
    # have added at most the errors' own range, and hidden only the extreme pair's difference.
    added = np.mean([np.ptp(error, axis=1) for error in errors], axis=0)
    extremes = [part.values.argsort()[[0, -1]] for part in parts]
    hidden = np.mean([np.diff(e[:, pair]) for e, pair in zip(errors, extremes, strict=True)], 0)
    # The test weighs groups by size. The gap itself would let one tiny group hide the others.
    observed = sum(part.chi_squared(part.values) for part in parts)
    null = np.sum([part.chi_squared(part.null) for part in parts], axis=0)
    return row | {
        "estimate": estimate,
        "low": max(estimate - resampler.chance(added), 0),
        "high": min(estimate + max(np.quantile(hidden, (1 + resampler.confidence) / 2), 0), 1),
        "chance": resampler.chance(np.mean([np.ptp(part.null, axis=1) for part in parts], axis=0)),
        "p_value": p_value(float(observed), null),
    }
