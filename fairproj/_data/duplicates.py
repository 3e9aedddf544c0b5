"""Noticing rows that repeat, which leak from training into what should be held out."""

from __future__ import annotations

import warnings

import numpy as np
from sklearn.neighbors import NearestNeighbors

from fairproj.exceptions import FairnessWarning

_SAMPLE, _NEIGHBOURS = 200, 6
_MUCH_NEARER = 0.4  # among rows of k free dimensions, chance gives this to the power of k
_LEAST_DIMENSIONS = 8  # for that to be rare
_COPIED, _NEAR = 0.02, 0.3  # shares of the rows that it takes to warn


def warn_of_duplicates(features: np.ndarray) -> None:
    if found := find_duplicates(features):
        warnings.warn(
            f"About {found}, and no groups were given. Copies then land on both sides of a "
            "train/test split, so the model and its limits look better than they will on new "
            "rows. Pass groups, such as an ID for each person, or drop the duplicates.",
            FairnessWarning,
            stacklevel=3,
        )


def find_duplicates(features: np.ndarray) -> str:
    """Say if rows repeat, exactly or nearly, more often than their columns explain."""
    if len(features) < 4 * _NEIGHBOURS or not features.shape[1]:
        return ""
    # Rounded, since a product need not give the same bits for the same row twice.
    key = (features * np.cos(np.arange(features.shape[1]) + 1)).sum(1)
    _, firsts, copies = np.unique(key.round(11), return_index=True, return_counts=True)
    chances = np.array([_chance_of_a_tie(column) for column in features.T])
    # Coarse columns repeat by themselves. Indicators of one column's levels are not independent.
    is_fine = len(firsts) ** 2 * chances[chances < 0.5].prod() < 0.1
    if is_fine and np.mean(copies > 1) > _COPIED and (copies > 1).sum() >= 5:
        share, how = copies[copies > 1].sum() / len(features), "copies"
    elif np.mean(copies == 1) < 0.01 and len(firsts) >= len(features) / 10:
        share, how = 1.0, "copies"
    elif (chances < 0.05).sum() >= _LEAST_DIMENSIONS and (share := _near(features)) > _NEAR:
        how = "near copies"
    else:
        return ""
    return f"{share:.0%} of X's rows are {how} of others"


def _chance_of_a_tie(column: np.ndarray) -> float:
    counts = np.unique(column[:5000], return_counts=True)[1]
    return float(counts @ (counts - 1)) / max(counts.sum() * (counts.sum() - 1), 1)


def _near(features: np.ndarray) -> float:
    """Return the share of rows with some neighbours that are much nearer than the next."""
    search = NearestNeighbors(n_neighbors=_NEIGHBOURS + 1, algorithm="brute").fit(features)
    distances = search.kneighbors(features[:: max(len(features) // _SAMPLE, 1)])[0][:, 1:]
    return float(np.mean((distances[:, :-1] < _MUCH_NEARER * distances[:, 1:]).any(1)))
