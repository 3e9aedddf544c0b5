"""The check of a limit on the rates of groups that are known only by probabilities."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.linear_model import Ridge

from fairproj._checks.shares import ShareCheck
from fairproj._data.frames import preview
from fairproj._data.intervals import Noise
from fairproj._data.mixtures import Mixture
from fairproj._data.moments import standardise
from fairproj._data.weights import renumber

_RISK = 0.01  # that noise alone seems to refute what the estimate assumes


@dataclass(frozen=True, eq=False)
class MixtureCheck(ShareCheck):
    """Its columns are `Mixture.indicators`, so its contrasts give the regression's estimates."""

    probabilities: np.ndarray  # of every group, also of those that are `absent`

    @cached_property
    def levels(self) -> Mixture:  # type: ignore[override]
        return Mixture(self.probabilities, self.all_weights, self.groups, self.rows)

    @property
    def present(self) -> np.ndarray:
        return self.levels.present

    @property
    def is_intersection(self) -> bool:
        return False

    @property
    def is_comparable(self) -> bool:
        return len(self.names) > 1

    def rows_in_words(self, size: float, name: str = "") -> str:
        if not name:
            return super().rows_in_words(size)
        count = self.levels.counts[self.names.index(name)]
        return (
            f"the roughly {count:,.0f} rows{self.where} in {name!r} (as informative as {size:,.0f} "
            "rows whose group is known)"
        )

    def why_absent(self) -> str:
        return (
            f"the probabilities show no rows{self.where} in {preview(self.absent)}. Add such rows, "
            "add that group's column to another group's, or use more informative probabilities"
        )

    def obstacle(self, overall: float, chance: float) -> str:
        # With no margin, a solve could steer pure noise to within the bound.
        if np.isnan(overall) or self.limit._is_within(chance):
            return ""
        name, size = self.names[self.levels.sizes.argmin()], self.levels.sizes.min()
        return (
            "the probabilities tell too little about who is in which group: with "
            f"{self.rows_in_words(size, name)}, a fair model would show {chance:.2f} by chance, "
            "which is beyond the bound. Add rows, add together the columns of small groups, or use "
            "more informative probabilities"
        )

    def refutation(self, output: np.ndarray, features: np.ndarray) -> str:
        """Look for rows that make up a negative share of a group, by more than the limit's room."""
        room = self.limit._slack + (1 - self.limit._slope) * (self.weights @ output)
        suspects = list(self._suspects(output, features))
        for source, chosen in suspects:
            shares, influence = self.levels.estimate(chosen)
            risk = _RISK / len(suspects) / len(shares)
            most = shares + Noise.of(influence, self.levels.groups).reach(risk)
            if most.min() < -room - 1e-9:
                return (
                    f"{source} the probabilities more closely than the groups can explain, or the "
                    "probabilities are not calibrated: some rows are estimated to make up "
                    f"{shares[most.argmin()]:.0%} of {self.names[most.argmin()]!r}, and a share "
                    "cannot be negative. Keep what the probabilities were estimated from, such as "
                    "the address, out of X, or estimate them from something else"
                )
        return ""

    def _suspects(
        self, output: np.ndarray, features: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the rows on each side of the decision, and those that X puts outside each group."""
        for side in (output, 1 - output):
            yield "the decisions follow", side[self.rows]
        halves = renumber(self.row_groups, self.rows.sum()) % 2 == 0
        if not features.size or halves.all():
            return
        x, columns = standardise(features[self.rows]), self.columns[self.rows]
        guesses = np.empty_like(columns)
        for half in (halves, ~halves):
            guesses[half] = Ridge().fit(x[~half], columns[~half]).predict(x[half])
        yield from (("X follows", (guess < 0) * 1.0) for guess in guesses.T)

    def _sizes(self, output: np.ndarray) -> np.ndarray:
        return self.levels.worth(output[self.rows])
