"""A discrete code: k-means whose cells each hold the groups in the same proportions."""

from __future__ import annotations

from typing import TypedDict

import numpy as np
from scipy.optimize import minimize
from sklearn.cluster import kmeans_plusplus

from fairproj._codes.features import Features, leading_axes
from fairproj._limits.ridge import apply

_ROUNDS, _STEPS = 12, 30  # of moving the centres, and of the dual's solve in each
_SOFTNESS = (0.2, 0.005)  # of the mean squared distance to a centre, in the first and last round
_MOST_ROWS = 30_000
_DECIMALS = 5  # of a total variance of 1 or 2


class Cells(TypedDict):
    """A row joins the cell of least cost, which is affine in its features."""

    costs: np.ndarray
    centres: np.ndarray


def encode_cells(cells: Cells, features: Features) -> np.ndarray:
    return cells["centres"][apply(cells["costs"], features.stacked).argmin(1)]


def fit_cells(
    features: Features,
    weights: np.ndarray,
    prices: np.ndarray,
    count: int,
    width: int,
    rng: np.random.Generator,
) -> Cells:
    """Minimise the squared distance to the centres, plus each group's price times its χ².

    By duality a row then joins the cell with the least distance plus λ · its chances, where the
    cell's λ makes it the dearer for the groups that it has too many of.
    """
    if not features.values.size:
        return one_cell(features)
    rows = rng.permutation(len(weights))[:_MOST_ROWS]
    values, weights = features.values[rows], weights[rows] / weights[rows].sum()
    chances = features.chances[rows] * (prices > 0)
    seed = int(rng.integers(2**31))
    centres, _ = kmeans_plusplus(
        values, min(count, len(rows)), sample_weight=weights, random_state=seed
    )
    multipliers = np.zeros((chances.shape[1], len(centres)))
    masses = np.full(len(centres), 1 / count)
    for softness in np.geomspace(*_SOFTNESS, _ROUNDS):
        distances = (centres**2).sum(1) - 2 * values @ centres.T
        error = weights @ (distances.min(1) + (values**2).sum(1))
        temperature = softness * max(error, 1 / count)
        stiffness = masses / (2 * prices.clip(1e-9)[:, None])
        multipliers, joined = _balance(
            distances, chances, weights, temperature, stiffness, multipliers
        )
        costs = np.vstack([-2 * centres.T, multipliers, (centres**2).sum(1)])
        masses = (weights @ joined).clip(1e-12)
        centres = (joined.T * weights) @ values / masses[:, None]
    axes, _ = leading_axes(centres - masses @ centres, masses, width)
    # Cells that differ by rounding alone are one, or a tree could still tell them apart.
    centres = (centres @ axes).round(_DECIMALS) + 0.0
    return Cells(costs=costs, centres=centres) if centres.any() else one_cell(features)


def one_cell(features: Features) -> Cells:
    return Cells(costs=np.zeros((features.stacked.shape[1] + 1, 1)), centres=np.zeros((1, 1)))


def _balance(
    distances: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray,
    temperature: float,
    stiffness: np.ndarray,
    start: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the multipliers that maximise the smoothed dual, and each row's share in each cell."""
    # The cells run down the rows, in single precision, which makes this several times as fast.
    scaled = np.ascontiguousarray(distances.T / temperature, np.float32)
    pulls = np.ascontiguousarray(chances.T, np.float32)
    weighted = (chances * weights[:, None]).astype(np.float32)

    def join(multipliers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        costs = scaled + (multipliers.T / temperature).astype(np.float32) @ pulls
        least = costs.min(0)
        shares = np.exp(np.maximum(least - costs, -40))  # lower values would be slow denormals
        totals = shares.sum(0)
        return shares / totals, temperature * (least - np.log(totals))

    def negated_dual(flat: np.ndarray) -> tuple[float, np.ndarray]:
        multipliers = flat.reshape(start.shape)
        shares, costs = join(multipliers)
        value = (stiffness * multipliers**2).sum() / 2 - weights @ costs
        return value, (stiffness * multipliers - (shares @ weighted).T).ravel()

    if start.size:
        options = {"maxiter": _STEPS, "gtol": 0, "ftol": 1e-7}
        found = minimize(negated_dual, start.ravel(), jac=True, method="L-BFGS-B", options=options)
        start = found.x.reshape(start.shape)
    return start, join(start)[0].T
