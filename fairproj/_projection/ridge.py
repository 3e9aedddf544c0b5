"""Features in a basis where ridge regression is a plain product."""

from __future__ import annotations

import numpy as np


def standardise(values: np.ndarray) -> np.ndarray:
    """Centre and scale each column. One that is constant up to rounding becomes zero."""
    return (values - values.mean(0)) * inverse_spread(values)


def inverse_spread(values: np.ndarray) -> np.ndarray:
    spread = values.std(0)
    varies = spread > 1e-10 * np.abs(values).max(0, initial=0)
    return np.divide(1, spread, out=np.zeros_like(spread), where=varies)


def principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the axes that carry any variance, as columns, and their sums of squares."""
    if centred.shape[1] <= len(centred):
        squares, axes = np.linalg.eigh(centred.T @ centred)
    else:
        _, singular, rows = np.linalg.svd(centred, full_matrices=False)
        squares, axes = singular**2, rows.T
    kept = squares > 1e-11 * squares.max(initial=0)
    return axes[:, kept], squares[kept]


def whiten(values: np.ndarray) -> np.ndarray:
    """Return the matrix that makes the centred columns uncorrelated, with unit variance."""
    axes, squares = principal_axes(values - values.mean(0))
    return axes * np.sqrt(len(values) / squares)


class Ridge:
    """The features, whitened together with a unit ridge penalty.

    In this basis the penalised squared error of weights u is |u - b|² plus a constant, where
    b is `covariance(target)`.
    """

    def __init__(self, features: np.ndarray) -> None:
        self.centre = features.mean(0)
        self.centred = features - self.centre
        axes, squares = principal_axes(self.centred)
        self.basis = axes * np.sqrt(len(features) / (squares + 1))
        self.variances = squares / (squares + 1)

    def covariance(self, values: np.ndarray) -> np.ndarray:
        return self.basis.T @ (self.centred.T @ values) / len(values)

    def affine(self, u: np.ndarray) -> np.ndarray:
        """Return weights in this basis as a map of the features, with the offset as last row."""
        weights = self.basis @ u
        return np.vstack([weights, -self.centre @ weights])

    def significance(self, standardised: np.ndarray) -> np.ndarray:
        """Return by how many standard errors the features explain more than chance would."""
        explained = len(standardised) * (self.covariance(standardised) ** 2).sum(0)
        return (explained - self.variances.sum()) / np.sqrt(2 * (self.variances**2).sum())

    def regress(self, values: np.ndarray) -> np.ndarray:
        """Return the affine map that predicts the centred values."""
        return self.affine(self.covariance(values))


def apply(affine: np.ndarray, features: np.ndarray) -> np.ndarray:
    return features @ affine[:-1] + affine[-1]


def constant(values: np.ndarray, n_features: int) -> np.ndarray:
    """Return the affine map that ignores the features."""
    return np.vstack([np.zeros((n_features, len(values))), values])
