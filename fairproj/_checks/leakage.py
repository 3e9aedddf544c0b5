"""The check of a limit on what any model could make of a code."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fairproj._checks import Prediction, Reading, rows_it_takes
from fairproj._checks.probes import Coded, probe_gaps
from fairproj._checks.shares import CHANCE_DRAWS, ShareCheck
from fairproj._data.moments import tidy

# Two like groups in k equal cells show a total variation of this times √(k (1/n + 1/m)).
CELL_NOISE = 1 / np.sqrt(2 * np.pi)
_FEW_CELLS = 8  # the coarsest code that is worth collecting rows for


@dataclass(frozen=True, eq=False)
class LeakageCheck(ShareCheck):
    """Its output is the whole code, which a `Prediction` holds as its scores.

    Its measure is the total variation between two groups' codes. Probes bound that from below,
    and a count of the code's values from above.
    """

    practice: Coded | None = None  # other rows, for the probes to train on
    share: float = 1.0  # of the rows that the user gave

    def output_of(self, prediction: Prediction) -> np.ndarray:
        return prediction.scores

    @cached_property
    def variances(self) -> np.ndarray:
        """For each pair of groups, 1/n + 1/m, with each of `groups` as one heavy row."""
        levels = self.levels
        masses = csr_array((levels.masses, (levels.cell_groups, levels.cell_levels)))
        products = (masses.T @ masses).toarray()
        one, other = np.triu_indices(len(products), 1)
        return products[one, one] + products[other, other] + 2 * products[one, other]

    def reaches(self, risk: float) -> np.ndarray:
        """Return by how much a fixed rule's gap may exceed what the rows show (Hoeffding, 1963)."""
        return np.sqrt(-np.log(risk) * self.variances / 2)

    def counted(self, output: np.ndarray) -> np.ndarray:
        """Return each pair's total variation on these rows, value by value."""
        cells = np.unique(output[self.rows], axis=0, return_inverse=True)[1].ravel()
        shares = csr_array((self.levels.parts, (self.levels.codes, cells))).toarray()
        gaps = [np.abs(own - shares[place + 1 :]).sum(1) / 2 for place, own in enumerate(shares)]
        return np.concatenate(gaps)

    def proven(self, output: np.ndarray) -> float:
        """Return a bound on every model's gap, which fails with a chance of at most `risk`.

        Take the pair of groups and the set of values that have the largest gap in the population.
        These rows had no part in choosing them, so they show that gap to within `reaches`. And no
        set shows more than `counted`. So neither pairs nor sets need share the risk.
        """
        return min(float((self.counted(output) + self.reaches(self.risk)).max()), 1)

    def measure(self, output: np.ndarray) -> float:
        return self.read(output).value

    def read(self, output: np.ndarray) -> Reading:
        rows = Coded(output, self.columns, self.weights).take(self.rows)
        gaps = probe_gaps(rows, self.row_groups, self.practice)
        upper = self.proven(output) if self.has_margin else (gaps + self.reaches(self.risk)).max()
        lower = (gaps - self.reaches(self.refuting_risk)).max()
        return Reading(tidy(gaps.max()), max(lower, 0), min(upper, 1))

    def judge(self, output: np.ndarray, crossed: np.ndarray) -> tuple[Reading, float, float]:
        draws = np.random.default_rng(0).standard_normal((CHANCE_DRAWS, len(self.names)))
        chance = np.ptp(draws / np.sqrt(4 * self.levels.sizes), axis=1).mean()
        return (reading := self.read(output)), reading.value, min(chance, 1)

    def obstacle(self, overall: float, chance: float) -> str:
        # Probes that have too few rows to find a leak would pass any code.
        if self.has_margin or self.limit._is_idle or self.noise.max() <= self.limit._bound:
            return ""
        return self._too_few("for a probe model to detect a leak", self.noise.max())

    def why_unmet(self, output: np.ndarray, value: float) -> str:
        if not self.has_margin:
            return (
                "probes, which are models trained to predict the attribute from the code, still "
                "tell the groups apart by more than the bound"
            )
        if (noise := self._noise_of_proof(output)) > self.limit._bound:
            wanted = f"to prove it at a confidence of {self.limit.confidence}"
            return self._too_few(wanted, noise)
        return (
            "the measured gap between the groups' codes, plus the margin for sampling noise, is "
            "more than the bound"
        )

    def scarcest(self, output: np.ndarray) -> tuple[str, float, float]:
        return self.names[self.levels.sizes.argmin()], self.levels.sizes.min(), np.nan

    def _noise_of_proof(self, output: np.ndarray) -> float:
        """Return the bound that a code with as many values, and no leak, would seldom exceed."""
        count = max(len(np.unique(output[self.rows], axis=0)), _FEW_CELLS)
        counted = CELL_NOISE * np.sqrt(count * self.variances.max())
        return float(counted + 1.5 * self.reaches(self.risk).max())

    def _too_few(self, purpose: str, noise: float) -> str:
        name, size = self.names[self.levels.sizes.argmin()], self.levels.sizes.min()
        given, these = len(self.rows) / self.share, self.rows_in_words(size, name)
        needed = rows_it_takes(
            given * (noise / max(self.limit._bound, 1e-9)) ** 2, given, "rows in all"
        )
        return f"{these}{' that were set aside' * (self.share < 1)} are too few {purpose}{needed}"
