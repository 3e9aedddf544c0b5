"""The last step, solved under the limits on rows that the network has not memorised."""

from __future__ import annotations

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score

from fairproj._data.moments import correlations, inverse_spread, standardise
from fairproj._projection.decisions import solve_class_prices
from fairproj._projection.probabilities import solve_prices
from fairproj._projection.readout import Readout, read_out
from fairproj._projection.regression import solve_regression
from fairproj._projection.ridge import Ridge, constant
from fairproj._projection.weights import effective_size, mean, or_equal

_CHANCE = 3  # standard errors, within which a correlation cannot be told from none
_RUINOUS = 0.1  # a loss of R² or of accuracy
_MAX_UNKNOWNS = 500  # the classifiers' solves take time that grows as the cube of this


def check_size(n_classes: int, n_columns: int, *, within_target: bool) -> None:
    """Refuse a problem that `solve` would take hours over."""
    unknowns = (n_classes - 1) * (n_columns * (n_classes if within_target else 1) + 1)
    if unknowns > _MAX_UNKNOWNS:
        raise ValueError(
            f"{n_classes} classes and {n_columns} attribute columns make {unknowns} unknowns, and "
            f"the solve takes at most {_MAX_UNKNOWNS}. Merge classes or levels, or limit fewer "
            "attributes with a dict as max_correlation."
        )


class Solver:
    """The readout of the network's outputs `learned` beside the inputs' `linear` view.

    Both get a unit ridge penalty: `learned` once it is standardised, `linear` as it is scaled.
    `y` is a column of numbers or an indicator a class, each of which must occur. The rows'
    `weights` are positive, with a mean of 1. What all limits share is done once, here.
    """

    def __init__(
        self,
        learned: np.ndarray,
        linear: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        self.y, weights = y, or_equal(weights, len(y))
        self.scale = np.append(inverse_spread(learned, weights), np.ones(linear.shape[1]))
        self.features = np.hstack([learned, linear])
        self.features *= self.scale
        self.ridge = Ridge(self.features, weights)
        if y.shape[1] == 1:
            target = solve_regression(self.ridge, y, y[:, :0], np.empty(0), within_target=False)
            self.free = Readout(link="identity", target=target)
        else:
            self.free = Readout(link="softmax", target=_logistic(self.features, self.ridge, y))

    def solve(self, s: np.ndarray, limits: np.ndarray, *, within_target: bool) -> Readout:
        """Return the readout within `limits`, of which there is one for each column of `s`."""
        binding, readout = (limits < 1) & (inverse_spread(s) > 0), self.free.copy()
        if binding.any():
            problem = self.features, self.ridge, self.y, s[:, binding], limits[binding]
            readout = _limit(readout, *problem, within_target)
        for name in ("target", "prices"):
            if name in readout:
                readout[name] = readout[name] * np.append(self.scale, 1)[:, None]
        return readout

    def outputs(self, readout: Readout) -> np.ndarray:
        """Return what a solved readout gives on these rows."""
        return read_out(readout, self.features / np.where(self.scale > 0, self.scale, 1))


def _limit(
    free: Readout,
    features: np.ndarray,
    ridge: Ridge,
    y: np.ndarray,
    s: np.ndarray,
    limits: np.ndarray,
    within_target: bool,
) -> Readout:
    """Bring an unconstrained readout within the limits, unless that is to chase noise.

    An attribute that X does not show still correlates with the outputs by chance. Only more noise
    can cancel that, at a ruinous price, and new rows gain nothing from it.
    """
    outputs, weights = read_out(free, features), ridge.weights
    by_class = within_target and y.shape[1] > 1

    def within(limits: np.ndarray) -> Readout:
        if y.shape[1] == 1:
            target = solve_regression(ridge, y, s, limits[0], within_target=within_target)
            return Readout(link="identity", target=target)
        if by_class:
            if (prices := solve_class_prices(features, outputs, y, s, weights, limits)) is not None:
                return Readout(link="decide", target=free["target"], prices=prices)
        elif found := solve_prices(features, outputs, y, s, weights, limits[0]):
            return Readout(link="tilt", target=free["target"], prices=found[0], floor=found[1])
        return Readout(link="softmax", target=constant(np.log(mean(y, weights)), features.shape[1]))

    def quality(readout: Readout) -> float:
        predicted = read_out(readout, features)
        if by_class:
            return float(mean(predicted.argmax(1) == y.argmax(1), weights))
        return r2_score(y, predicted, sample_weight=weights, multioutput="variance_weighted")

    r, sizes = bounded_correlations(outputs, y, s, within_target=within_target, weights=weights)
    strict = within(np.broadcast_to(limits, r.shape))
    by_chance = r < _CHANCE / np.sqrt(sizes)[:, None]
    if not (by_chance & (r > limits)).any() or quality(strict) > quality(free) - _RUINOUS:
        return strict
    by_chance &= ridge.significance(standardise(s, weights)) < _CHANCE
    if not (by_chance & (r > limits)).any():
        return strict
    lenient = within(np.where(by_chance, np.maximum(limits, r), limits))
    return lenient if quality(strict) < quality(lenient) - _RUINOUS else strict


def bounded_correlations(
    outputs: np.ndarray,
    y: np.ndarray,
    s: np.ndarray,
    *,
    within_target: bool,
    weights: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest |r| that a limit bounds, by group of rows and attribute column.

    The groups are the classes under equalized odds. Otherwise there is one. Their effective sizes
    are also returned, in whole rows.
    """
    weights, groups = or_equal(weights, len(y)), np.ones((1, len(y)), dtype=bool)
    if within_target and y.shape[1] > 1:
        outputs, groups = np.eye(y.shape[1])[outputs.argmax(1)], y.T > 0
    elif within_target:
        target = standardise(y, weights)
        outputs, s = (a - target * mean(target * a, weights) for a in (outputs, s))
    r = [np.abs(correlations(outputs[g], s[g], weights[g])).max(0) for g in groups]
    return np.array(r), np.array([round(effective_size(weights[g])) for g in groups])


def calibrate(scores: np.ndarray, y: np.ndarray, *, weights: np.ndarray | None = None) -> Readout:
    """Fit a plain linear or logistic regression on the scores."""
    nothing = np.empty((len(y), 0))
    return Solver(scores, nothing, y, weights).solve(nothing, np.empty(0), within_target=False)


def from_logits(n_scores: int) -> Readout:
    """Take the scores as they are: each class's logit, or the second's against the first."""
    target = np.eye(n_scores + 1, n_scores) if n_scores > 1 else np.array([[0.0, 1], [0, 0]])
    return Readout(link="softmax", target=target)


def _logistic(features: np.ndarray, ridge: Ridge, y: np.ndarray) -> np.ndarray:
    axes = ridge.basis / np.linalg.norm(ridge.basis, axis=0)
    if not axes.size:
        return constant(np.log(mean(y, ridge.weights)), features.shape[1])
    model = LogisticRegression(solver="newton-cholesky")
    model.fit((features - ridge.centre) @ axes, y.argmax(1), sample_weight=ridge.weights)
    slopes = axes @ model.coef_.T
    affine = np.vstack([slopes, model.intercept_ - ridge.centre @ slopes])
    return np.pad(affine, [(0, 0), (y.shape[1] - affine.shape[1], 0)])
