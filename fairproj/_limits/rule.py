"""The last step of a fitted model, from features to predictions. It is plain arrays."""

from __future__ import annotations

from typing import Literal, NamedTuple, NotRequired, TypedDict

import numpy as np
from scipy.special import logit, softmax

from fairproj._data.moments import mean
from fairproj._limits.ridge import apply
from fairproj._limits.scales import Scale

_SUREST = 1e-15  # as near to 1 as a probability can be told from it
_LEAST = 1e-12  # of a probability, or of an amount over its mean, whose logarithm is taken
_RATE_MISS = 0.1  # as a share of the selection rate


class Recipe(TypedDict):
    """The basis, as products of affine guesses that are clipped to a range."""

    guesses: np.ndarray
    ranges: np.ndarray
    products: np.ndarray  # a row of guesses' positions for each column; -1 is the number 1


class Rule(TypedDict):
    """An affine map to the target, another to the prices, and the function that joins them."""

    link: Literal["identity", "softmax", "tilt", "decide"]
    target: np.ndarray  # of the features: the prediction, or the classes' logits
    prices: NotRequired[np.ndarray]  # of the basis or, with no recipe, of the features
    recipe: NotRequired[Recipe]
    floor: NotRequired[np.ndarray]
    offsets: NotRequired[np.ndarray]  # added to the log-probabilities before a decision
    logs: NotRequired[np.ndarray]  # of the features: values whose logarithms are further features
    scale: NotRequired[tuple[float, float]]  # a regressor's `Scale`


def read_out(rule: Rule, features: np.ndarray, as_given: np.ndarray | None = None) -> np.ndarray:
    """Return the standardised prediction as a column, or each class's probability.

    The first features may differ `as_given`. That moves the target, and never the prices.
    """
    basis = own = with_logs(rule, features)
    if as_given is not None:
        own = with_logs(rule, np.hstack([as_given, features[:, as_given.shape[1] :]]))
    if recipe := rule.get("recipe"):
        guesses = apply(recipe["guesses"], basis).clip(*recipe["ranges"])
        basis = multiply(guesses, recipe["products"])
    return link(rule, apply(rule["target"], own), basis)


def with_logs(rule: Rule, features: np.ndarray) -> np.ndarray:
    if "logs" not in rule:
        return features
    return np.hstack([features, np.log(apply(rule["logs"], features).clip(_LEAST))])


def scale_of(rule: Rule) -> Scale:
    return Scale(*rule.get("scale", ()))


def link(rule: Rule, target: np.ndarray, basis: np.ndarray) -> np.ndarray:
    prices = apply(rule["prices"], basis) if "prices" in rule else np.zeros_like(target)
    if rule["link"] == "identity":
        return scale_of(rule).outputs(target - prices)
    if rule["link"] == "softmax":
        return softmax(target - prices, axis=1)
    eta = softmax(target, axis=1)
    if rule["link"] == "decide":
        return decide(eta, prices)
    return tilt(temper(eta, rule["floor"]), prices)


def decisions_of(merits: np.ndarray) -> np.ndarray:
    """Return an indicator of each row's decision, corrected by any further `Basis.versions`."""
    own, *others = np.eye(merits.shape[2])[merits.argmax(2)]
    return own + others[-1] - np.mean(others[:-1], axis=0) if others else own


def merits(rule: Rule, outputs: np.ndarray) -> np.ndarray:
    """Return a number for each class, of which the largest is the decision."""
    return np.log(outputs.clip(np.finfo(float).tiny)) + rule.get("offsets", 0)


def to_scores(outputs: np.ndarray) -> np.ndarray:
    """Return outputs on a scale with no bounds: as they are, or as log-odds."""
    if outputs.shape[1] == 1:
        return outputs
    if outputs.shape[1] == 2:
        return np.diff(np.log(outputs.clip(np.finfo(float).tiny)))
    return logit(outputs.clip(_SUREST, 1 - _SUREST))


def as_it_is(n_scores: int, *, classes: bool) -> Rule:
    """Take a model's scores as the prediction, or as logits: each class's or the second's."""
    if not classes:
        return Rule(link="identity", target=np.eye(2, 1))
    target = np.eye(n_scores + 1, n_scores) if n_scores > 1 else np.array([[0.0, 1], [0, 0]])
    return Rule(link="softmax", target=target)


def multiply(guesses: np.ndarray, products: np.ndarray) -> np.ndarray:
    padded = np.column_stack([guesses, np.ones(len(guesses))])
    basis = np.ones((len(guesses), len(products)))
    for positions in products.T:
        basis *= padded[:, positions]
    return basis


def decide(eta: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Return numbers like probabilities, whose largest is that of η_k − Σ_y η_y a_yk."""
    cost = np.einsum("ny,nyk->nk", eta, prices.reshape(len(eta), eta.shape[1], -1))
    margin = eta - cost + cost.mean(1, keepdims=True)
    # A smooth positive part, which keeps the classes' order.
    positive = margin + np.hypot(margin, 0.01)
    return positive / positive.sum(1, keepdims=True)


def temper(eta: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return η shrunk until each class has at least its `floor`."""
    return np.maximum((1 - floor.sum()) * eta + floor, 1e-12)


def tilt(eta: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Return η_k / (ν + a_k), for rows of η and a."""
    eta, prices = np.ascontiguousarray(eta.T), np.ascontiguousarray(prices.T)
    prices = prices - prices.min(0)
    nu = (eta - prices).max(0)
    # Newton's method on the total's reciprocal, which is concave in ν: it rises to the root.
    for _ in range(100):
        p = eta / (nu + prices)
        total = p.sum(0)
        if total.max() < 1 + 1e-13:
            break
        nu = nu + (total - 1) * total / (p * p / eta).sum(0)
    return (p / total).T


class Selection(NamedTuple):
    """The favourable class, if the user named one or there are two, and the share to give it."""

    favoured: int | None = None
    rate: float | None = None

    def is_missed_by(self, share: float) -> bool:
        """Whether a share that is selected is far enough from the rate to speak of."""
        rate = self.rate
        return rate is not None and bool(abs(share - rate) > _RATE_MISS * min(rate, 1 - rate))

    def offsets(self, merits: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return what to add to each class's merits, for the favourable one to win at the rate.

        The merits are of each of `Basis.versions`, or of just one.
        """
        return self.choices(merits, weights)[0]

    def choices(self, merits: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the offsets nearest to the rate and, if ties stand there, the next nearest."""
        if self.rate is None or self.favoured is None:
            return np.zeros((1, merits.shape[2]))
        rate = self.rate
        if len(merits) > 1:
            moved = merits + self.offsets(merits[:1], weights)
            rate -= mean(decisions_of(moved) - decisions_of(moved[:1]), weights)[self.favoured]
        merits = merits[0]
        leads = merits[:, self.favoured] - np.delete(merits, self.favoured, 1).max(1)
        order = (-leads).argsort()
        leads, shares = leads[order], weights[order].cumsum() / weights.sum()
        # Rows that are alike are selected together, so stop only in a real gap between two.
        stops = np.flatnonzero(np.diff(leads) < -1e-12)
        if not stops.size:
            return np.zeros((1, merits.shape[1]))
        after = shares[stops].searchsorted(rate)
        around = stops[max(after - 1, 0) : after + 1]
        around = around[np.abs(shares[around] - rate).argsort(kind="stable")]
        around = around[: 1 + (np.ptp(around) > 1)]
        return np.outer(
            -(leads[around] + leads[around + 1]) / 2, np.eye(merits.shape[1])[self.favoured]
        )
