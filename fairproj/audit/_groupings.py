"""The groups that are compared: each attribute's, and their intersections."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairproj._data.mixtures import Mixture
from fairproj._data.partitions import holds_groups
from fairproj.limits import Limit

UNKNOWN = "(unknown)"

_MAX_INTERSECTIONS = 200


class Grouping(NamedTuple):
    factors: tuple[str, ...]  # the attributes that it is made of
    codes: np.ndarray  # each row's group, or -1 where one of them is unknown
    names: list[str]
    probabilities: np.ndarray | None = None  # of each group; every known row's code is then 0

    @property
    def attribute(self) -> str:
        return " × ".join(self.factors)

    def headcounts(self, rows: np.ndarray) -> np.ndarray:
        """Return how many of these rows each group has, or is estimated to have."""
        if self.probabilities is None:
            return np.bincount(self.codes[rows & (self.codes >= 0)], minlength=len(self.names))
        indicators = Mixture(self.probabilities, np.ones(len(rows)), None).indicators
        return (rows @ indicators).clip(0, indicators.sum(0)).round().astype(int)


def find_groupings(attributes: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[Grouping]:
    """Yield each attribute's groups, then the intersections that a limit names, and those of all.

    Intersections that are too many to read are left out.
    """
    levels = pd.DataFrame(
        {name: _as_levels(column.dropna()) for name, column in attributes.items()}
    )
    levels = levels.reindex(attributes.index)
    limited = [
        tuple(limit.attributes)
        for limit in limits
        if limit.attributes and getattr(limit, "intersections", False)
    ]
    wanted: dict[frozenset, tuple[str, ...]] = {}
    for factors in [*((name,) for name in levels), *limited, tuple(levels)]:
        wanted.setdefault(frozenset(factors), factors)
    for factors in filter(None, wanted.values()):
        grouped = levels.groupby(list(factors), observed=True)
        if levels[list(factors)].notna().all(axis=1).any():
            keys = grouped.size().index.to_frame().astype(str).to_numpy()
            if len(keys) <= _MAX_INTERSECTIONS:
                codes = grouped.ngroup().fillna(-1).to_numpy(dtype=int)
                yield Grouping(factors, codes, [" × ".join(key) for key in keys])


def _as_levels(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if holds_groups(column):
        return column.astype("category").cat.rename_categories(lambda value: f"{value:.15g}")
    quartile = np.unique(column.quantile([0.25, 0.5, 0.75])).searchsorted(column)
    ends = column.groupby(quartile).agg(["min", "max"])
    digits = next(n for n in range(4, 18) if len({f"{x:.{n}g}" for x in ends["min"]}) == len(ends))
    names = [f"{low:.{digits}g} to {high:.{digits}g}" for low, high in ends.to_numpy()]
    return pd.Series(pd.Categorical(quartile).rename_categories(names), index=column.index)
