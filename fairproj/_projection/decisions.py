"""Decisions under limits on their correlations within each class: equalized odds.

The most accurate such rule takes the class k with the largest η_k − Σ_y η_y a_yk, where η are
the class probabilities and the prices a_y are affine in E[s|x, y]. The prices are found on
softened decisions, and then settled on the real ones, whose correlations move in jumps.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from fairproj._data.moments import principal_axes, standardise
from fairproj._projection.optimise import Evaluation, minimise
from fairproj._projection.ridge import Ridge, apply
from fairproj._projection.weights import effective_size

# The best rule often puts a whole group near the threshold, so only the coldest is near a real one.
_TEMPERATURES = (0.2, 0.07, 0.025, 0.01, 0.004, 0.0015, 0.0006)
_REACH = 10  # temperatures
_MAGNIFIED = 300  # so that SLSQP's first step, which is the gradient, is not tiny
_STANDARD_ERRORS = (0, 0.5, 1, 2, 3)  # by which limits that cannot be hit are loosened, in turn
_FEW_SWEEPS, _SWEEPS = 40, 300
_SWEEP_CELLS = 2**15
_GENTLE_COST, _LAST_COST = 0.05, 2.5  # of a unit of violation, in accuracy
_SMALL_LOSS = 0.002  # of accuracy


def decide(eta: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Return probabilities whose largest is the decision. They are near η where prices are nil."""
    cost = np.einsum("ny,nyk->nk", eta, prices.reshape(len(eta), eta.shape[1], -1))
    margin = eta - cost + cost.mean(1, keepdims=True)
    # A smooth positive part, which keeps the classes' order.
    positive = margin + np.hypot(margin, 0.01)
    return positive / positive.sum(1, keepdims=True)


def solve_class_prices(
    features: np.ndarray,
    eta: np.ndarray,
    y: np.ndarray,
    s: np.ndarray,
    weights: np.ndarray,
    limits: np.ndarray,
) -> np.ndarray | None:
    """Return the affine map to the prices a_yk, or None if none were found to keep the limits.

    `limits` has a row for each class.
    """
    n_classes, one = y.shape[1], np.eye(features.shape[1] + 1)[:, -1:]
    within, guesses = np.zeros_like(s), []
    for rows in y.T > 0:
        within[rows] = standardise(s[rows], weights[rows])
        guesses.append(np.hstack([Ridge(features[rows], weights[rows]).regress(within[rows]), one]))
    levers = np.hstack([eta[:, [c]] * apply(guess, features) for c, guess in enumerate(guesses)])
    # The classes' offsets move together, as a threshold. Apart, they could also erase η.
    offsets = np.tile(np.eye(s.shape[1] + 1)[-1], n_classes)
    tied = np.column_stack([np.eye(len(offsets))[:, offsets == 0], offsets])
    axes, squares = principal_axes(levers @ tied * np.sqrt(weights)[:, None])
    mixing = tied @ axes * np.sqrt(len(y) / squares)

    sizes = np.array([effective_size(weights[rows]) for rows in y.T > 0])
    for standard_errors in _STANDARD_ERRORS:
        loosened = limits + standard_errors / np.sqrt(sizes)[:, None]
        if (
            theta := _Problem(levers @ mixing, eta, y, within, weights, loosened).solve()
        ) is not None:
            break
    else:
        return None
    by_class = np.split(mixing @ theta, n_classes)
    return np.hstack([guess @ part for guess, part in zip(guesses, by_class, strict=True)])


class _Problem:
    """Maximise the expected accuracy of argmax(η − levers θ), within the limits."""

    def __init__(
        self,
        levers: np.ndarray,
        eta: np.ndarray,
        y: np.ndarray,
        s: np.ndarray,
        weights: np.ndarray,
        limits: np.ndarray,
    ) -> None:
        self.levers, self.eta, self.limits = levers, eta, limits
        self.worth, self.n_classes = eta * weights[:, None], y.shape[1]
        # Summed over the rows given one decision, these are its rate in each class, and then its
        # covariances there with the attributes.
        moments = np.column_stack([np.ones(len(s)), s])
        self.shares = (y * weights[:, None] / (weights @ y))[:, :, None] * moments[:, None, :]
        # No covariance can be steered more finely than by one row's decision.
        self.grain = np.abs(self.shares[..., 1:]).max(0)

    def solve(self) -> np.ndarray | None:
        """Return θ, or None if the limits were not met."""
        starts = [np.zeros((self.levers.shape[1], self.n_classes))]
        if not self.assess(starts[0])[1]:
            return starts[0]  # no rule is more accurate than the free one
        for temperature in _TEMPERATURES:
            starts.append(self.relax(starts[-1], temperature))
        start = max(starts, key=lambda start: np.subtract(*self.assess(start)))
        found = [start, self.settle(start, _LAST_COST)]
        accuracy, violation = self.assess(found[-1])
        # A high cost keeps a good start, but from a bad one it takes the first feasible rule.
        if violation or accuracy < self.assess(start)[0] - _SMALL_LOSS:
            found.append(self.settle(start, _GENTLE_COST))
        feasible = [theta for theta in found if not self.assess(theta)[1]]
        return max(feasible, key=self.assess, default=None)

    def assess(self, theta: np.ndarray) -> tuple[float, float]:
        """Return the expected accuracy and the violation."""
        decisions = self.decisions(theta)
        return (decisions * self.worth).sum(1).mean(), float(self.violation(self.tally(decisions)))

    def decisions(self, theta: np.ndarray) -> np.ndarray:
        return np.eye(self.n_classes)[(self.eta - self.levers @ theta).argmax(1)]

    def tally(self, decisions: np.ndarray) -> np.ndarray:
        """Return the sums of `shares`, by decision, class and moment."""
        return np.tensordot(decisions, self.shares, axes=(0, 0))

    def violation(self, tallies: np.ndarray) -> np.ndarray:
        rates, covariances = tallies[..., :1], tallies[..., 1:]
        allowed = np.maximum(self.limits * np.sqrt(np.abs(rates * (1 - rates))), self.grain)
        return np.maximum(np.abs(covariances) - allowed, 0).sum((-3, -2, -1))

    def relax(self, start: np.ndarray, temperature: float) -> np.ndarray:
        """Solve for decisions that are softened by a temperature."""
        n, free = len(self.eta), self.n_classes - 1
        bounded = [1] if free == 1 else range(self.n_classes)
        shares = self.shares.reshape(n, -1)

        # Steps are measured in temperatures, the scale on which soft decisions change.
        def unpack(flat: np.ndarray) -> np.ndarray:
            return start + temperature * np.pad(flat.reshape(free, -1).T, [(0, 0), (1, 0)])

        def evaluate(flat: np.ndarray) -> Evaluation:
            margins = self.eta - self.levers @ unpack(flat)
            p = softmax(np.ascontiguousarray(margins.T) / temperature, axis=0)
            gain = (p * self.worth.T).sum(0)
            gradient = (p * (self.worth.T - gain))[1:] @ self.levers / n
            rooms, slopes = [], []
            for k in bounded:
                by_margin = p[k] * (p - np.eye(self.n_classes)[:, [k]])
                moved = np.hstack([shares.T @ (self.levers * d[:, None]) for d in by_margin[1:]])
                moved = moved.reshape(*self.shares.shape[1:], -1)
                tally = (p[k] @ shares).reshape(self.shares.shape[1:])
                rate = tally[:, :1]
                spread = np.sqrt(np.abs(rate * (1 - rate)) + 1e-8)
                # Half of the grain is kept for the jump from soft decisions to real ones.
                allowed = np.maximum(self.limits * spread, self.grain / 2 + 1e-9)
                growth = (allowed == self.limits * spread) * self.limits * (0.5 - rate) / spread
                widening = growth[..., None] * moved[:, :1]
                for sign in (1, -1):
                    rooms.append(allowed - sign * tally[:, 1:])
                    slopes.append((widening - sign * moved[:, 1:]).reshape(-1, gradient.size))
            arrays = gradient.ravel(), np.ravel(rooms), np.vstack(slopes)
            return Evaluation(-_MAGNIFIED * gain.mean(), *(_MAGNIFIED * a for a in arrays))

        nowhere = np.zeros(start[:, 1:].size)
        return unpack(minimise(evaluate, nowhere, reach=_REACH, tolerance=1e-4, penalty=1))

    def settle(self, theta: np.ndarray, first_cost: float) -> np.ndarray:
        """Improve the real decisions by exact searches along lines, each for one class's prices."""
        rng, theta = np.random.default_rng(0), theta.copy()
        margins = self.eta - self.levers @ theta
        tally = self.tally(self.decisions(theta))
        sweeps = _SWEEPS if first_cost < _LAST_COST else _FEW_SWEEPS
        for sweep in range(2 * _SWEEPS):
            if sweep >= sweeps and self.violation(tally) == 0:
                break
            k, direction = int(rng.integers(self.n_classes)), rng.standard_normal(len(theta))
            speed = self.levers @ direction
            cost = first_cost * (_LAST_COST / first_cost) ** min(sweep / _SWEEPS, 1)
            step, tally = self._sweep(margins, tally, k, speed, cost)
            theta[:, k] -= step * direction
            margins[:, k] += step * speed
        return theta

    def _sweep(
        self, margins: np.ndarray, tally: np.ndarray, k: int, speed: np.ndarray, cost: float
    ) -> tuple[float, np.ndarray]:
        """Return the best step for class k's margins along `speed`, and the tally after it."""
        others = np.delete(np.arange(self.n_classes), k)
        with np.errstate(divide="ignore", invalid="ignore"):
            crossing = (margins.T[others].max(0) - margins[:, k]) / speed
        rows = np.flatnonzero((crossing > 0) & (speed != 0))
        if len(rows) > (reach := max(_SWEEP_CELLS // tally.size, 32)):
            rows = rows[np.argpartition(crossing[rows], reach)[:reach]]
        rows = rows[np.argsort(crossing[rows])]
        classes = np.eye(self.n_classes)
        rivals = others[margins[rows][:, others].argmax(1)]
        change = (classes[k] - classes[rivals]) * np.sign(speed[rows, None])

        tallies = tally + np.cumsum(change[:, :, None, None] * self.shares[rows, None], axis=0)
        gains = np.cumsum((change * self.worth[rows]).sum(1)) / len(self.eta)
        merits = gains - cost * (self.violation(tallies) - self.violation(tally))
        # Rows that are alike cross together, so stop only in a real gap between two crossings.
        stops = np.flatnonzero(np.diff(crossing[rows]) > 1e-9)
        if not stops.size or merits[stops].max() <= 0:
            return 0.0, tally
        best = stops[merits[stops].argmax()]
        return crossing[rows[best : best + 2]].mean(), tallies[best]
