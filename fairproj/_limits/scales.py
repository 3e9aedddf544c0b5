"""How a regressor's scores become its predictions, so that an amount stays an amount."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fairproj._data.moments import mean

_LARGEST_EXPONENT = 100  # an optimiser's wild step must not overflow


class Scale(NamedTuple):
    """Scores are the predictions themselves, cut off at zero, or else their logarithms.

    Each is the canonical link of a loss: the squared error, or Poisson's deviance. So that loss
    has the slope ``outputs(scores) - outputs(target)``.
    """

    zero: float = -np.inf  # in y's standardised units
    unit: float = 0.0  # if not 0, scores are ``unit * log(amount / unit)``

    def outputs(self, scores: np.ndarray) -> np.ndarray:
        if not self.unit:
            return np.maximum(scores, self.zero)
        return self.zero + self.unit * np.exp((scores / self.unit).clip(max=_LARGEST_EXPONENT))

    def slopes(self, scores: np.ndarray) -> np.ndarray:
        if not self.unit:
            return (scores > self.zero) * 1.0
        return (self.outputs(scores) - self.zero) / self.unit

    def losses(self, scores: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return how far each row's prediction is from that of the `target` scores."""
        outputs, wanted = self.outputs(scores), self.outputs(target)
        if not self.unit:
            return (outputs - wanted) ** 2 / 2 + (wanted - outputs) * (outputs - scores)
        log_ratio = ((scores - target) / self.unit).clip(max=_LARGEST_EXPONENT)
        return self.unit * (wanted - self.zero) * (np.expm1(log_ratio) - log_ratio)

    def is_linear_at(self, scores: np.ndarray) -> bool:
        return not self.unit and bool(scores.min() >= self.zero)

    def with_mean(
        self, affine: np.ndarray, scores: np.ndarray, weights: np.ndarray, wanted: float
    ) -> np.ndarray:
        """Change the map that gave these scores by the factor that gives the `wanted` mean.

        No limit minds a factor.
        """
        found = mean(self.outputs(scores), weights).item() - self.zero
        factor = (wanted - self.zero) / found if found > 0 else 1.0
        changed = affine * (1 if self.unit else factor)
        changed[-1] += self.unit * np.log(factor) if self.unit else self.zero * (1 - factor)
        return changed
