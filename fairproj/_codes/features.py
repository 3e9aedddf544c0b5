"""What a code is made from: the predicted y, X's content, and each group's probability."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.special import logit, softmax
from sklearn.linear_model import LogisticRegression

from fairproj._checks import Check
from fairproj._data.moments import mean, principal_axes
from fairproj._limits.estimates import Estimates
from fairproj._limits.ridge import apply

_COMPONENTS = 64  # of the content, or twice the code's width if that is more
_SUREST = 0.02  # a linear guess is no surer of a level than this
_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)


class Guesser(TypedDict):
    """One attribute: an affine guess at its columns, and the groups' logits given that guess."""

    columns: np.ndarray
    logits: np.ndarray
    shares: np.ndarray


class Recipe(TypedDict):
    """Affine maps from the learners' outputs and the content. `scale` is of the predicted y."""

    target: np.ndarray
    scale: np.ndarray
    content: np.ndarray
    guessers: list[Guesser]


class Features(NamedTuple):
    """The first two each have a total variance of 1, so y counts as much as all of X."""

    target: np.ndarray
    content: np.ndarray
    chances: np.ndarray  # each group's probability less its share, over the root of its share

    @property
    def values(self) -> np.ndarray:
        """What the code should keep."""
        return np.hstack([self.target, self.content])

    @property
    def stacked(self) -> np.ndarray:
        return np.hstack(self)


def find_features(recipe: Recipe, outputs: np.ndarray, content: np.ndarray) -> Features:
    guesses = [apply(guesser["columns"], outputs) for guesser in recipe["guessers"]]
    return _features(recipe, apply(recipe["target"], outputs), content, guesses)


def learn_features(
    estimates: Estimates,
    content: np.ndarray,
    parts: Sequence[int],
    checks: Sequence[Check],
    width: int,
) -> tuple[Recipe, Features]:
    """Return the recipe, and the features that these rows would have if they were new.

    The content may have several `parts`, such as a face and a table, which then count alike.
    """
    weights, guessers, guesses = estimates.weights, [], []
    for check in checks:
        own = np.equal(estimates.labels.attributes.owners, check.attribute)
        fit = estimates.regress(estimates.labels.s[:, own], check.rows)
        guesses.append(fit.values(True))
        guessers.append(_learn_guesser(fit.affine, guesses[-1], check))
    eta = estimates.eta.values(True)
    target = _from_logits(eta)
    recipe = Recipe(
        target=estimates.eta.affine,
        scale=_components(target, [], weights, target.shape[1]),
        content=_components(content, parts, weights, max(_COMPONENTS, 2 * width)),
        guessers=guessers,
    )
    return recipe, _features(recipe, eta, content, guesses)


def contrasts_of(members: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Scale the groups' indicators or probabilities, so that squared means add up to a χ²."""
    return (members - shares) / np.sqrt(shares)


def _features(
    recipe: Recipe, eta: np.ndarray, content: np.ndarray, guesses: list[np.ndarray]
) -> Features:
    chances = [
        contrasts_of(softmax(apply(own["logits"], _bent(guess)), axis=1), own["shares"])
        for own, guess in zip(recipe["guessers"], guesses, strict=True)
    ]
    return Features(
        apply(recipe["scale"], _from_logits(eta)),
        apply(recipe["content"], content),
        np.hstack([np.empty((len(eta), 0)), *chances]),
    )


def _learn_guesser(columns: np.ndarray, guess: np.ndarray, check: Check) -> Guesser:
    members, weights = check.columns[check.rows], check.weights[check.rows] * check.rows.sum()
    model = LogisticRegression(tol=1e-3, max_iter=1000)
    model.fit(_bent(guess[check.rows]), members.argmax(1), sample_weight=weights)
    logits = np.vstack([model.coef_.T, model.intercept_])
    logits = np.pad(logits, [(0, 0), (members.shape[1] - logits.shape[1], 0)])
    return Guesser(columns=columns, logits=logits, shares=mean(members, weights))


def _bent(guess: np.ndarray) -> np.ndarray:
    """Return a guess with its log-odds and some ramps, to be calibrated.

    It is linear in the true log-odds where X itself makes it, and a chance where a head does.
    """
    ramps = [4 * np.maximum(guess - knot, 0) for knot in _KNOTS]
    return np.hstack([guess, logit(guess.clip(_SUREST, 1 - _SUREST)), *ramps])


def _from_logits(eta: np.ndarray) -> np.ndarray:
    return eta if eta.shape[1] == 1 else softmax(eta, axis=1)


def _components(
    values: np.ndarray, parts: Sequence[int], weights: np.ndarray, count: int
) -> np.ndarray:
    """Return the affine map to the leading principal scores, at a total variance of 1."""
    centre, scale = mean(values, weights), np.ones(values.shape[1])
    if len(parts) > 1:
        variances = np.split(mean((values - centre) ** 2, weights), np.cumsum(parts)[:-1])
        scale = np.repeat([(own.sum() or 1) ** -0.5 for own in variances], parts)
    axes, squares = leading_axes((values - centre) * scale, weights, count)
    axes = scale[:, None] * axes / np.sqrt(squares.sum())
    return np.vstack([axes, -centre @ axes])


def leading_axes(
    centred: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` principal axes as columns, the widest first, and their variances."""
    axes, squares = principal_axes(centred * np.sqrt(weights / weights.sum())[:, None])
    order = np.argsort(-squares)[:count]
    order = order[squares[order] > 1e-20]  # a constant, up to rounding
    # Each sign is fixed by the axis itself, so that it does not depend on the library.
    axes = axes[:, order]
    return axes * np.sign(axes.max(0, initial=0) + axes.min(0, initial=0) + 1e-12), squares[order]
