"""The last step, solved under the limits on rows that the network has not memorised."""

from __future__ import annotations

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score

from fairproj._projection.decisions import solve_class_prices
from fairproj._projection.probabilities import solve_prices
from fairproj._projection.readout import Readout, read_out
from fairproj._projection.regression import solve_regression
from fairproj._projection.ridge import Ridge, constant, inverse_spread, standardise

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
    `y` is a column of numbers or an indicator a class, each of which must occur;
    `limits` has one for each column of `s`.
    """
    scale = np.append(inverse_spread(learned), np.ones(linear.shape[1]))
    features = np.hstack([learned, linear])
    features *= scale
    binding = (limits < 1) & (inverse_spread(s) > 0)
    s, limits = s[:, binding], limits[binding]
    if y.shape[1] == 1:
        free = Readout(
            link="identity",
            target=solve_regression(features, y, s[:, :0], limits[:0], within_target=False),
        )
    else:
        free = Readout(link="softmax", target=_logistic(features, y))
    readout = _limit(free, features, y, s, limits, within_target) if limits.size else free
    for name in ("target", "prices"):
        if name in readout:
            readout[name] *= np.append(scale, 1)[:, None]
    return readout


def _limit(
    free: Readout,
    features: np.ndarray,
    y: np.ndarray,
    s: np.ndarray,
    limits: np.ndarray,
    within_target: bool,
) -> Readout:
    """Bring an unconstrained readout within the limits, unless that is to chase noise.

    An attribute that X does not show still correlates with the outputs by chance. Only more noise
    can cancel that, at a ruinous price, and new rows gain nothing from it.
    """
    outputs = read_out(free, features)
    by_class = within_target and y.shape[1] > 1

    def within(limits: np.ndarray) -> Readout:
        if y.shape[1] == 1:
            target = solve_regression(features, y, s, limits[0], within_target=within_target)
            return Readout(link="identity", target=target)
        if by_class:
            if (prices := solve_class_prices(features, outputs, y, s, limits)) is not None:
                return Readout(link="decide", target=free["target"], prices=prices)
        elif found := solve_prices(features, outputs, y, s, limits[0]):
            return Readout(link="tilt", target=free["target"], prices=found[0], floor=found[1])
        return Readout(link="softmax", target=constant(np.log(y.mean(0)), features.shape[1]))

    def quality(readout: Readout) -> float:
        predicted = read_out(readout, features)
        if by_class:
            return np.mean(predicted.argmax(1) == y.argmax(1))
        return r2_score(y, predicted, multioutput="variance_weighted")

    r, counts = bounded_correlations(outputs, y, s, within_target=within_target)
    strict = within(np.broadcast_to(limits, r.shape))
    by_chance = r < _CHANCE / np.sqrt(counts)[:, None]
    if not (by_chance & (r > limits)).any() or quality(strict) > quality(free) - _RUINOUS:
        return strict
    by_chance &= Ridge(features).significance(standardise(s)) < _CHANCE
    if not (by_chance & (r > limits)).any():
        return strict
    lenient = within(np.where(by_chance, np.maximum(limits, r), limits))
    return lenient if quality(strict) < quality(lenient) - _RUINOUS else strict


def bounded_correlations(
    outputs: np.ndarray, y: np.ndarray, s: np.ndarray, *, within_target: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest |r| that a limit bounds, by group of rows and attribute column.

    The groups, whose sizes are also returned, are the classes under equalized odds. Otherwise
    there is one.
    """
    groups = np.ones((1, len(y)), dtype=bool)
    if within_target and y.shape[1] > 1:
        outputs, groups = np.eye(y.shape[1])[outputs.argmax(1)], y.T > 0
    elif within_target:
        target = standardise(y)
        outputs, s = (a - target @ (target.T @ a) / len(y) for a in (outputs, s))
    r = [np.abs(standardise(outputs[g]).T @ standardise(s[g])).max(0) / g.sum() for g in groups]
    return np.array(r), groups.sum(1)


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
