"""Models that try to tell groups apart by a code. They can show a leak, but not rule one out."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.neural_network import MLPRegressor

from fairproj._data.moments import inverse_spread
from fairproj._data.ties import row_keys
from fairproj._data.weights import renumber

_FOLDS = 3
_MOST_ROWS = 10_000  # that a probe trains on
_EPOCHS, _BATCH = 15, 128
_ROWS_A_VALUE = 10

_LINEAR = RidgeCV(np.logspace(-2, 4, 7))
# Small leaves find repeated rows, which smooth probes miss.
_FOREST = ExtraTreesRegressor(30, min_samples_leaf=4, max_features=0.5, random_state=0)
_NETWORK = MLPRegressor(
    hidden_layer_sizes=(64,), alpha=0.1, learning_rate_init=5e-3, max_iter=_EPOCHS, random_state=0
)


class Coded(NamedTuple):
    """Some rows' codes, an indicator of each row's group, and the rows' weights."""

    code: np.ndarray
    members: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> Coded:
        return Coded(self.code[rows], self.members[rows], self.weights[rows])


def probe_gaps(rows: Coded, groups: np.ndarray | None, practice: Coded | None = None) -> np.ndarray:
    """Return the largest parity gap that a probe reaches, for each pair of groups.

    The probes are cross-fitted, unless there are other rows to `practice` on. A code that was
    fitted to those has their means balanced exactly, so a linear probe is always cross-fitted.
    """
    codes = np.vstack([rows.code, practice.code]) if practice else rows.code
    # A forest is then a table of the code's values, which no network beats.
    flexible = [_FOREST] if is_discrete(codes) else [_FOREST, _NETWORK]
    guesses = [_cross_fit(_LINEAR, rows, groups)]
    for probe in flexible:
        own = _guess(probe, practice, rows.code) if practice else _cross_fit(probe, rows, groups)
        guesses.append(own)
    guesses.append(np.mean(guesses, axis=0))
    return np.max([_gaps(guess, rows) for guess in guesses], axis=0)


def is_discrete(code: np.ndarray) -> bool:
    return len(np.unique(row_keys(code))) * _ROWS_A_VALUE <= len(code)


def _cross_fit(probe: Any, rows: Coded, groups: np.ndarray | None) -> np.ndarray:
    units = renumber(groups, len(rows.code))
    folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % _FOLDS
    guess = np.zeros(rows.members.shape)
    for own in (folds == fold for fold in np.unique(folds)):
        guess[own] = _guess(probe, rows.take(~own), rows.code[own])
    return guess


def _guess(probe: Any, known: Coded, code: np.ndarray) -> np.ndarray:
    """Return each group's density at these codes, over that of everyone, less 1."""
    if len(known.code) < 2:
        return np.zeros((len(code), known.members.shape[1]))
    # A systematic sample, since the network takes no weights.
    count, ends = min(len(known.code), _MOST_ROWS), known.weights.cumsum()
    x, members, _ = known.take(ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1]))
    centre, scale, shares = x.mean(0), inverse_spread(x), members.mean(0)
    inverse_roots = np.divide(1, np.sqrt(shares), out=np.zeros_like(shares), where=shares > 0)
    probe = clone(probe)
    if "batch_size" in probe.get_params():
        probe.set_params(batch_size=min(count, _BATCH))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        probe.fit((x - centre) * scale, (members - shares) * inverse_roots)
    return probe.predict((code - centre) * scale) * inverse_roots


def _gaps(guess: np.ndarray, rows: Coded) -> np.ndarray:
    """Select whoever seems likelier in one group than in another, and return the gaps in rates.

    That is the best rule if the guess is right. A cut-off tuned on these rows would add noise.
    """
    parts = rows.members * rows.weights[:, None] / (rows.weights @ rows.members)
    # leads[a, b] is the share of group a that seems likelier in a than in b; a tie is half.
    own = (guess * rows.members).sum(1, keepdims=True)
    leads = parts.T @ (np.sign(own - guess) + 1) / 2
    return (leads + leads.T - 1)[np.triu_indices(len(leads), 1)].clip(0, 1)
