"""Features in a basis where ridge regression is a plain product."""

from __future__ import annotations

import numpy as np

from fairproj._projection.weights import effective_size, mean, or_equal


def standardise(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Centre and scale each column. One that is constant up to rounding becomes zero."""
    return (values - mean(values, weights)) * inverse_spread(values, weights)


def inverse_spread(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    spread = np.sqrt(mean((values - mean(values, weights)) ** 2, weights))
    varies = spread > 1e-10 * np.abs(values).max(0, initial=0)
    return np.divide(1, spread, out=np.zeros_like(spread), where=varies)


def correlations(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return r for each column of `a` with each column of `b`; zero where one is constant."""
    return (standardise(a, weights).T * weights) @ standardise(b, weights) / weights.sum()


def principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the axes that carry any variance, as columns, and their sums of squares."""
    if centred.shape[1] <= len(centred):
        squares, axes = np.linalg.eigh(centred.T @ centred)
    else:
        _, singular, rows = np.linalg.svd(centred, full_matrices=False)
        squares, axes = singular**2, rows.T
    kept = squares > 1e-11 * squares.max(initial=0)
    return axes[:, kept], squares[kept]


def whiten(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the matrix that makes the centred columns uncorrelated, with unit variance."""
    axes, squares = principal_axes((values - mean(values, weights)) * np.sqrt(weights)[:, None])
    return axes * np.sqrt(len(values) / squares)


class Ridge:
    """The features, whitened together with a unit ridge penalty.

    In this basis the penalised squared error of coefficients u is |u - b|² plus a constant, where
    b is `covariance(target)`.
    """

    def __init__(self, features: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.weights = or_equal(weights, len(features))
        self.centre = mean(features, weights)
        self._roots = np.sqrt(self.weights, dtype=self.centre.dtype)[:, None]
        self._rooted = features - self.centre
        self._rooted *= self._roots
        axes, squares = principal_axes(self._rooted)
        self.basis = axes * np.sqrt(len(features) / (squares + 1))
        self.variances = squares / (squares + 1)

    def covariance(self, values: np.ndarray) -> np.ndarray:
        return self.basis.T @ (self._rooted.T @ (values * self._roots)) / len(values)

    def affine(self, u: np.ndarray) -> np.ndarray:
        """Return coefficients in this basis as a map of the features, with the offset last."""
        slopes = self.basis @ u
        return np.vstack([slopes, -self.centre @ slopes])

    def significance(self, standardised: np.ndarray) -> np.ndarray:
        """Return by how many standard errors the features explain more than chance would."""
        explained = effective_size(self.weights) * (self.covariance(standardised) ** 2).sum(0)
        return (explained - self.variances.sum()) / np.sqrt(2 * (self.variances**2).sum())

    def regress(self, values: np.ndarray) -> np.ndarray:
        """Return the affine map that predicts the centred values."""
        return self.affine(self.covariance(values))


def apply(affine: np.ndarray, features: np.ndarray) -> np.ndarray:
    return features @ affine[:-1] + affine[-1]


def constant(values: np.ndarray, n_features: int) -> np.ndarray:
    """Return the affine map that ignores the features."""
    return np.vstack([np.zeros((n_features, len(values))), values])
