"""Features in a basis where ridge regression is a plain product."""

from __future__ import annotations

import numpy as np

from fairproj._data.moments import mean, principal_axes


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
        self.weights = np.ones(len(features)) if weights is None else weights
        self.centre = mean(features, weights)
        self._roots = np.sqrt(self.weights, dtype=self.centre.dtype)[:, None]
        self._rooted = features - self.centre
        self._rooted *= self._roots
        axes, squares = principal_axes(self._rooted)
        self.basis = axes * np.sqrt(len(features) / (squares + 1))
        self.axes, self.variances = axes, squares / (squares + 1)

    def covariance(self, values: np.ndarray) -> np.ndarray:
        return self.basis.T @ (self._rooted.T @ (values * self._roots)) / len(values)

    def affine(self, u: np.ndarray) -> np.ndarray:
        """Return coefficients in this basis as a map of the features, with the offset last."""
        slopes = self.basis @ u
        return np.vstack([slopes, -self.centre @ slopes])

    def regress(self, values: np.ndarray) -> np.ndarray:
        """Return the affine map that predicts the centred values."""
        return self.affine(self.covariance(values))


def apply(affine: np.ndarray, features: np.ndarray) -> np.ndarray:
    return features @ affine[:-1] + affine[-1]


def constant(values: np.ndarray, n_features: int) -> np.ndarray:
    """Return the affine map that ignores the features."""
    return np.vstack([np.zeros((n_features, len(values))), values])
