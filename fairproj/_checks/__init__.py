"""A limit, bound to some rows: what it measures there, and the constraints that it makes.

Whatever a limit bounds is linear in a *response* h, which is a decision, a score, or a score's
being above a cut-off. A check has `contrasts` C, so that Cᵀh are its statistics, and gives A and b
such that the limit holds, with its margin, where A Cᵀh ≤ b.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from fairproj._data.frames import preview
from fairproj._data.moments import effective_size, inverse_spread, principal_axes, standardise


class Prediction(NamedTuple):
    """A standardised number or each class's probability, and an indicator of the decision."""

    scores: np.ndarray
    decisions: np.ndarray


class Reading(NamedTuple):
    """A limit's measure on some rows, and its range in their population."""

    value: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Check(ABC):
    """One limit on one attribute, among one set of rows, for one column of the output."""

    compares_groups: ClassVar = False  # whether whole numbers are read as codes
    span: ClassVar = (-np.inf, np.inf)  # of what is predicted of the columns

    limit: Any  # the `Limit` that this is a part of
    attribute: str
    factors: tuple[str, ...]  # the attributes that it is made of: several for intersections
    names: list[str]  # of the `columns`
    columns: np.ndarray  # groups' indicators, or an attribute's encoded values
    absent: list[str]  # the groups that have none of these rows
    example: str  # one row's levels, in words
    rows: np.ndarray  # true where y is `among` these classes and the attribute is known
    among: np.ndarray  # 0/1 for each column of y
    where: str  # those rows in words; empty for all of them
    output: int
    on_decisions: bool
    beside: np.ndarray | None  # columns that are regressed out first, such as a numeric y
    all_weights: np.ndarray
    groups: np.ndarray | None
    risk: float  # the chance allowed for each comparison, that the margin is too small
    refuting_risk: float  # and that noise alone puts it beyond the bound

    @cached_property
    def weights(self) -> np.ndarray:
        """They sum to 1 over the `rows`, and are 0 elsewhere."""
        return self.all_weights * self.rows / (self.all_weights @ self.rows)

    @cached_property
    def size(self) -> float:
        return effective_size(self.weights, self.groups)

    @property
    def row_groups(self) -> np.ndarray | None:
        return None if self.groups is None else self.groups[self.rows]

    @property
    def has_margin(self) -> bool:
        return self.limit.confidence is not None

    @property
    def form(self) -> Literal["decisions", "correlations", "cutoffs"]:
        """What the constraints are on, which decides the solve that can hold them."""
        return "decisions" if self.on_decisions else "correlations"

    @property
    def is_intersection(self) -> bool:
        """Whether each column is the product of one level of each of the `factors`."""
        return len(self.factors) > 1

    @property
    def is_promise(self) -> bool:
        """Whether it must be solved on values that hold nothing of their own rows."""
        return self.has_margin

    @property
    def is_comparable(self) -> bool:
        """Whether the rows have anything to measure."""
        return bool(inverse_spread(self.columns[self.rows]).any())

    @property
    def is_held(self) -> bool:
        """Whether a fit has anything to do for it."""
        return not self.limit._is_idle and self.is_comparable

    @property
    def present(self) -> np.ndarray:
        """Mark the columns that can be measured on these rows."""
        return np.ones(len(self.names), dtype=bool)

    def without_absent(self) -> Self:
        if (present := self.present).all():
            return self
        names, absent = (np.compress(own, self.names).tolist() for own in (present, ~present))
        return replace(self, names=names, columns=self.columns[:, present], absent=absent)

    def rows_in_words(self, size: float, name: str = "") -> str:
        """Count the rows, or those of one of `names`, with their effective `size` if it is less."""
        count = (self.rows & (self.columns[:, self.names.index(name)] > 0 if name else True)).sum()
        worth = f" (worth {size:,.0f} independent ones)" * bool(round(size) < count)
        return f"the {count:,} rows{self.where}" + f" with {name}" * bool(name) + worth

    def output_of(self, prediction: Prediction) -> np.ndarray:
        return (prediction.decisions if self.on_decisions else prediction.scores)[:, self.output]

    @cached_property
    def _removed(self) -> np.ndarray:
        """What is `beside`, as uncorrelated columns with unit variance."""
        assert self.beside is not None
        columns = standardise(self.beside, self.weights)
        axes, squares = principal_axes(columns * np.sqrt(self.weights)[:, None])
        return columns @ axes / np.sqrt(squares)

    def residual(self, values: np.ndarray) -> np.ndarray:
        """Return columns with whatever is `beside` regressed out of them."""
        if self.beside is None:
            return values
        left = values - self._removed @ (self._removed.T * self.weights @ values)
        return left * (inverse_spread(left, self.weights) < 1e6 * inverse_spread(values))

    def transposed_residual(self, columns: np.ndarray) -> np.ndarray:
        """Return what gives, with any values, the products of `columns` with their `residual`."""
        if self.beside is None:
            return columns
        return columns - self._removed * self.weights[:, None] @ (self._removed.T @ columns)

    def given(self, others: Sequence[Check]) -> Self | None:
        """Return this check at fixed values of the others' attributes, if it has such a form."""
        return None

    @property
    def n_comparisons(self) -> int:
        """How many ways there are for noise to break the limit."""
        return len(self.names)

    @property
    def is_loosened(self) -> bool:
        """Whether the solve leaves more than the bound allows, as noise."""
        return False

    def unseen(self, output: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Return by how much each constraint's worst cut-off exceeds the worst of those `seen`."""
        return np.zeros(len(seen))

    def obstacle(self, overall: float, chance: float) -> str:
        """Say why no rule could be shown to be within the limit on these rows, if none could."""
        return ""

    def why_absent(self) -> str:
        return (
            f"there are no rows{self.where} in {preview(self.absent)}, so not every group can be "
            "compared. Add such rows, or merge small groups"
        )

    def refutation(self, output: np.ndarray, features: np.ndarray) -> str:
        """Say how these rows contradict what the measure assumes, if they do."""
        return ""

    def lacks_rows(self, output: np.ndarray) -> bool:
        """Whether some group is too small for the margin, whatever the model."""
        _, rows, needed = self.scarcest(output)
        return needed > rows and self.has_margin

    def why_unmet(self, output: np.ndarray, value: float) -> str:
        group, rows, needed = self.scarcest(output)
        these = self.rows_in_words(rows, group)
        if self.lacks_rows(output):
            confidence, count = self.limit.confidence, rows_it_takes(needed, rows)
            return (
                f"{these} are too few to show that the limit holds at a confidence of "
                f"{confidence}{count}"
            )
        if coarse := self._coarseness(output, value):
            return f"{these} are so few that {coarse}"
        margin = " by the margin that its confidence needs" * self.limit._is_within(value)
        return (
            f"no model was found that meets the limit{margin}. X may predict the attribute too "
            f"poorly to correct for it, other limits may conflict with this one, or {these} may be "
            "too few"
        )

    def judge(self, output: np.ndarray, crossed: np.ndarray) -> tuple[Reading, float, float]:
        """Return `read` and `overall`. `crossed` is the output, less a solve's optimism."""
        return self.read(output), *self.overall(output)

    @property
    @abstractmethod
    def contrasts(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns to predict from X, and each one's deviation for a unit of contrast."""

    @abstractmethod
    def constraints(self, response: np.ndarray, cushion: float) -> tuple[csr_array, np.ndarray]:
        """Return A, and b with a column for each of the response's, as they are near it.

        They keep `cushion` standard errors more than they need to, where there is room.
        """

    @abstractmethod
    def measure(self, output: np.ndarray) -> float: ...

    @abstractmethod
    def read(self, output: np.ndarray) -> Reading: ...

    @abstractmethod
    def overall(self, output: np.ndarray) -> tuple[float, float]:
        """Return the measure of the attribute as a whole, and what a fair model would show."""

    @abstractmethod
    def scarcest(self, output: np.ndarray) -> tuple[str, float, float]:
        """Return the group that has the fewest rows, their number, and how many it would take."""

    @abstractmethod
    def _coarseness(self, output: np.ndarray, value: float) -> str:
        """Say what few rows do to the measure, if that is why it is not met."""


def rows_it_takes(needed: float, rows: float, what: str = "independent rows") -> str:
    if needed > 1e6 * rows:
        return (
            "; a bound this strict leaves no room for sampling noise, so more rows would not help"
        )
    return f"; it would take about {float(f'{needed:.2g}'):,.0f} {what}"
