"""The last step, solved under the limits on rows that the network has not memorised."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from fairproj._projection.decisions import solve_class_prices
from fairproj._projection.probabilities import solve_prices
from fairproj._projection.readout import Readout, read_out
from fairproj._projection.regression import solve_regression
from fairproj._projection.ridge import Ridge, apply, constant, inverse_spread

__all__ = ["Readout", "calibrate", "from_logits", "read_out", "solve"]


def solve(
    learned: np.ndarray,
    linear: np.ndarray,
    y: np.ndarray,
    s: np.ndarray,
    limits: np.ndarray,
    *,
    within_target: bool,
) -> Readout:
    """Fit the readout of the network's outputs `learned` beside the inputs' `linear` view.

    Both get a unit ridge penalty: `learned` once it is standardised, `linear` as it is scaled.
    `y` is a column of numbers or an indicator a class; `limits` has one for each column of `s`.
    """
    scale = np.append(inverse_spread(learned), np.ones(linear.shape[1]))
    features = np.hstack([learned, linear])
    features *= scale
    binding = (limits < 1) & (inverse_spread(s) > 0)
    s, limits = s[:, binding], limits[binding]

    unscale = np.append(scale, 1)[:, None]
    if y.shape[1] == 1:
        target = solve_regression(features, y, s, limits, within_target=within_target)
        return Readout(link="identity", target=target * unscale)

    target = _logistic(features, y)
    if not limits.size:
        return Readout(link="softmax", target=target * unscale)
    eta, target = softmax(apply(target, features), axis=1), target * unscale
    if within_target:
        if (prices := solve_class_prices(features, eta, y, s, limits)) is not None:
            return Readout(link="decide", target=target, prices=prices * unscale)
    elif found := solve_prices(features, eta, y, s, limits):
        return Readout(link="tilt", target=target, prices=found[0] * unscale, floor=found[1])
    return Readout(link="softmax", target=constant(np.log(y.mean(0)), features.shape[1]))


def calibrate(scores: np.ndarray, y: np.ndarray) -> Readout:
    """Fit a plain linear or logistic regression on the scores."""
    nothing = np.empty((len(y), 0))
    return solve(scores, nothing, y, nothing, np.empty(0), within_target=False)


def from_logits(n_scores: int) -> Readout:
    """Take the scores as they are: each class's logit, or the second's against the first."""
    target = np.eye(n_scores + 1, n_scores) if n_scores > 1 else np.array([[0.0, 1], [0, 0]])
    return Readout(link="softmax", target=target)


def _logistic(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    ridge = Ridge(features)
    axes = ridge.basis / np.linalg.norm(ridge.basis, axis=0)
    if not axes.size:
        return constant(np.log(y.mean(0)), features.shape[1])
    model = LogisticRegression(solver="newton-cholesky").fit(ridge.centred @ axes, y.argmax(1))
    weights = axes @ model.coef_.T
    affine = np.vstack([weights, model.intercept_ - ridge.centre @ weights])
    return np.pad(affine, [(0, 0), (y.shape[1] - affine.shape[1], 0)])
