"""People whose group is known to the test, and to the product only by probabilities."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

NAMES = ["a", "b", "c"]


class People(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    P: pd.DataFrame
    group: np.ndarray
    address: np.ndarray  # what the probabilities were made from


def people(n, seed, separation=2.0, shares=(0.5, 0.3, 0.2)):
    """The probabilities are calibrated, and tell nothing of X or y beyond the group."""
    rng = np.random.default_rng(seed)
    group = rng.choice(len(shares), n, p=shares)
    members = np.eye(3)[group]
    address = (separation * members + rng.standard_normal((n, 3)))[:, : len(shares)]
    P = softmax(separation * address + np.log(shares), axis=1)
    X = rng.standard_normal((n, 3)) + members @ [[0, 0, 0], [-0.5, 2.5, 0], [-0.3, 0, 2.5]]
    worth = 1.5 * X[:, 0] + members @ [0.5, -1.5, -1] + rng.logistic(size=n)
    return People(X, (worth > 0) * 1, pd.DataFrame(P, columns=NAMES[: len(shares)]), group, address)


def rates(chosen, group, rows=slice(None)):
    return pd.Series(chosen[rows]).groupby(group[rows]).mean().to_numpy()
