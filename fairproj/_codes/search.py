"""Choosing the richest code that is within its limits.

Without a proof, probes judge each candidate on the rows that were set aside. With one, those rows
may be looked at only once, so each candidate rehearses the proof on the rows that made it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fairproj._checks import Prediction
from fairproj._checks.leakage import CELL_NOISE, LeakageCheck
from fairproj._checks.probes import Coded
from fairproj._codes import Coder, run
from fairproj._codes.cells import fit_cells, one_cell
from fairproj._codes.continuous import fit_continuous
from fairproj._codes.features import Features, contrasts_of
from fairproj._data.moments import mean
from fairproj._limits.report import Finding, examine

# These set where the search starts, and no verdict rests on them. An error is √(1/n + 1/m).
_DIMENSION_ROOM = 0.54  # of the bound may go on the errors in the means of a code's dimensions
_CELL_ROOM = 0.9  # or on those in its cells' shares
_ERRORS_OF_FITTING = 2.5  # of the bound are left for all that finite rows get wrong
_ERRORS_OF_PROVING = 4.0  # and of a proof's room, for that and for counting
_LEAST_AIM, _LEAST_WIDTH, _MOST_CELLS = 0.005, 4, 256
_COUNTING_SHARE = 0.5  # of a proof's room may go on the noise of counting the cells
_PLAIN_MISS = 2.0  # times the bound; a narrower continuous code would miss it too


@dataclass(frozen=True)
class Search:
    """`checks` are on the rows that make the code, and `judges` the same on those set aside."""

    features: Features
    weights: np.ndarray
    checks: Sequence[LeakageCheck]
    judges: Sequence[LeakageCheck]
    width: int

    def run(self, aside: Features) -> tuple[Coder, list[Finding]]:
        """Return the code, and what the rows that were set `aside` show of it."""
        if any(check.has_margin and not check.limit._is_idle for check in self.checks):
            coder = self._provable()
            return coder, self._judge(coder, aside)
        missed = []
        for family in (self._narrowing(), self._coarsening(_CELL_ROOM * self._room(), step=2)):
            for coder in family:
                if (excess := _excess(findings := self._judge(coder, aside))) <= 1:
                    return coder, findings
                missed.append((excess, coder, findings))
                if excess > _PLAIN_MISS and "encoder" in coder:
                    break
        _, coder, findings = min(missed, key=lambda tried: tried[0])
        if any(f.check.is_held and f.reading.lower > f.check.limit._bound for f in findings):
            coder = Coder(cells=one_cell(self.features))
            findings = self._judge(coder, aside)
        return coder, findings

    @property
    def _held(self) -> list[LeakageCheck]:
        return [check for check in self.checks if check.is_held]

    def _room(self) -> float:
        """Return the tightest bound, in errors of the rows that make the code."""
        rooms = (check.limit._bound / np.sqrt(check.variances.max()) for check in self._held)
        return min(rooms, default=np.inf)

    def _provable(self) -> Coder:
        pairs = [*zip(self.checks, self.judges, strict=True)]
        pairs = [(check, judge) for check, judge in pairs if check.is_held and judge.is_held]
        rooms = [_room_of_proof(judge) / np.sqrt(judge.variances.max()) for _, judge in pairs]
        for coder in self._coarsening(_COUNTING_SHARE * min(rooms, default=0), step=1.25):
            code = run(coder, self.features)
            count = len(coder["cells"]["centres"])
            if all(self._forecast(*pair, code, count) <= _room_of_proof(pair[1]) for pair in pairs):
                return coder
        # Two cells that are only short of rows are kept, but not two that plainly leak.
        leaks = ((c.counted(code) - c.reaches(c.risk)).max() > c.limit._bound for c, _ in pairs)
        return Coder(cells=one_cell(self.features)) if any(leaks) else coder

    def _forecast(
        self, check: LeakageCheck, judge: LeakageCheck, code: np.ndarray, count: int
    ) -> float:
        """Return a total variation that the rows set aside will seldom exceed.

        The cells have balanced the part of these rows' noise that X explains. New rows lack that
        noise and bring their own, so they show it twice.
        """
        owners = np.concatenate([[own is check] * len(own.names) for own in self._held])
        explained = mean(self.features.chances[:, owners] ** 2, self.weights).sum()
        own, other = check.variances.max(), judge.variances.max()
        more = other - own + 2 * own * explained / (len(check.names) - 1)
        square = check.counted(code).max() ** 2 + CELL_NOISE**2 * count * more
        # Each count has a standard deviation of about 0.4 errors. This is two of their difference.
        return float(np.sqrt(max(square, 0)) + 0.8 * np.sqrt(own + other))

    def _coarsening(self, room: float, step: float) -> Iterator[Coder]:
        """Yield ever fewer and stricter cells, from as many as have `room` errors of noise."""
        count, strictness = min((max(room, 0) / CELL_NOISE) ** 2, _MOST_CELLS), 2.0
        while True:
            prices, rng = self._prices(strictness), np.random.default_rng(0)
            cells = max(round(count), 2)
            found = fit_cells(self.features, self.weights, prices, cells, self.width, rng)
            yield Coder(cells=found)
            if cells == 2:
                return
            count, strictness = count / step, strictness * step

    def _narrowing(self) -> Iterator[Coder]:
        """Yield a few continuous codes, each narrower and stricter than the last."""
        truth = [np.empty((len(self.weights), 0))]
        for check in self._held:
            own = contrasts_of(check.columns, mean(check.columns, check.weights))
            truth.append(np.where(check.rows[:, None], own, np.nan))
        # The truth shows what the probabilities miss, and they have less noise.
        blend = np.nanmean([np.hstack(truth), self.features.chances], axis=0)
        width = max((_DIMENSION_ROOM * self._room() / CELL_NOISE) ** 2, _LEAST_WIDTH)
        width = min(width, self.width)
        for strictness in (1, 2, 3):
            contrasts, rng = blend * np.sqrt(self._prices(strictness)), np.random.default_rng(0)
            given = self.features, self.weights, contrasts, max(round(width), 1), rng
            if not (encoder := fit_continuous(*given, is_retry=strictness > 1)):
                return
            yield Coder(encoder=encoder)
            width *= 0.75

    def _prices(self, strictness: float) -> np.ndarray:
        """Return what a unit of χ² costs for each group, in explained variance.

        Letting two groups' codes differ by δ standard deviations explains at most δ / 2 more, and
        makes a χ² of δ² / 4. So a price of 1 / δ keeps the shift under δ.
        """
        prices = []
        for check in self._held:
            bound, error = check.limit._bound, np.sqrt(check.variances.max())
            aim = max(bound - _ERRORS_OF_FITTING * error, bound / 4)
            if check.has_margin:
                aim = _room_of_proof(check) - _ERRORS_OF_PROVING * error
            shift = 2 * ndtri((1 + max(aim, _LEAST_AIM)) / 2)
            prices += [strictness / shift] * len(check.names)
        return np.array(prices)

    def _judge(self, coder: Coder, aside: Features) -> list[Finding]:
        own, code, judges = run(coder, self.features), run(coder, aside), []
        for check, judge in zip(self.checks, self.judges, strict=True):
            practice = Coded(own, check.columns, check.weights).take(check.rows)
            is_alike = len(check.names) == len(judge.names)
            judges.append(replace(judge, practice=practice if is_alike else None))
        return examine(judges, Prediction(code, code))


def _excess(findings: Sequence[Finding]) -> float:
    """Return the worst leak over its bound. Of rows too few to tell, only a sure leak counts."""
    held = [(f.check, f.reading) for f in findings if f.check.is_held]
    leaks = ((own.lower if c.obstacle(0, 0) else own.value, c.limit._bound) for c, own in held)
    return max((leak / max(bound, _LEAST_AIM) for leak, bound in leaks), default=0)


def _room_of_proof(check: LeakageCheck) -> float:
    return float(check.limit._bound - check.reaches(check.risk).max())
