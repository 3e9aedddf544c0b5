"""The groups of people that a limit or a metric compares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairproj._data.frames import preview
from fairproj._data.moments import quantiles
from fairproj._data.text import MAX_NUMERIC_LEVELS

_MOST_UNCUT = 10  # distinct numbers; an attribute with more is cut into thirds


@dataclass(frozen=True)
class Partition:
    """Each row's group, or -1 where an attribute is missing, and the groups' names."""

    codes: np.ndarray
    names: list[str]

    @property
    def members(self) -> np.ndarray:
        """An indicator a group."""
        return self.codes[:, None] == np.arange(len(self.names))


def intersect(attributes: pd.DataFrame) -> Partition:
    """Return the combinations of levels that occur. A continuous attribute is refused."""
    for name, column in attributes.select_dtypes("float").items():
        if not holds_groups(column.dropna()):
            raise ValueError(
                f"Sensitive attribute {name!r} is continuous ({column.nunique()} distinct values), "
                "but rates compare groups. Bin it with pd.cut, mark codes with "
                '.astype("category"), leave it out of the limit\'s attributes, or use '
                "max_abs_correlation. If it is the probability of a group, name it in the "
                "probabilities of each limit that covers it."
            )
    return _combinations(attributes)


def cut(column: pd.Series, weights: np.ndarray) -> Partition:
    """Return an attribute's levels or, if it is continuous, its thirds."""
    if column.dtype != np.float64 or column.nunique() <= _MOST_UNCUT:
        return _combinations(column.to_frame())
    known = column.notna().to_numpy()
    values = column.to_numpy()[known]
    ends = np.unique([*quantiles(values, weights[known], np.array([1, 2]) / 3), values.max()])
    codes = np.full(len(column), -1)
    codes[known] = ends.searchsorted(values)
    starts = [values[codes[known] == third].min() for third in range(len(ends))]
    names = [f"{column.name}={a:.4g} to {b:.4g}" for a, b in zip(starts, ends, strict=True)]
    return Partition(codes, names)


def holds_groups(numbers: pd.Series) -> bool:
    """Whether a numeric attribute is codes for groups, not measurements."""
    n_values = numbers.nunique()
    return n_values <= 2 or (n_values <= MAX_NUMERIC_LEVELS and bool((numbers % 1 == 0).all()))


def name_levels(levels: dict[str, object]) -> str:
    return ", ".join(f"{name}={preview([level])}" for name, level in levels.items())


def _combinations(attributes: pd.DataFrame) -> Partition:
    grouped = attributes.groupby(list(attributes), observed=True)
    names = [*map(name_levels, grouped.size().index.to_frame().to_dict("records"))]
    return Partition(grouped.ngroup().fillna(-1).to_numpy(dtype=int), names)
