"""Held-out outputs that stand for the function that predicts.

A new row gets the mean of the folds' models, but a held-out row gets one model's output. So equal
rows differ out of fold, and a solve could put a cut-off between them that `predict` cannot.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fairproj._data.labels import Labels
from fairproj._data.moments import HARMLESS, effective_size, inverse_spread, standardise
from fairproj._data.ties import tied_blocks
from fairproj._limits.estimates import Estimates


class FoldOutputs(NamedTuple):
    """What each fold's model gives every training row, and the fold that held each row out."""

    each: np.ndarray  # (folds, rows, outputs)
    numbers: np.ndarray  # -1 where none did

    def held_out(self) -> np.ndarray:
        own = self.each[self.numbers, np.arange(len(self.numbers))]
        return np.where(self.numbers[:, None] >= 0, own, np.nan)

    def judged(
        self, labels: Labels, barred: np.ndarray | bool = False, *, first_alone: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the outputs to solve on, and the `Nudges` to them.

        They are `predict`'s own wherever its having trained on the row cannot matter, and out of
        fold elsewhere. In the `barred` columns it is known to matter.
        """
        count, rows = len(self.each), np.flatnonzero(labels.labelled & (self.numbers >= 0))
        folds, own = self.numbers[rows], labels.take(rows)
        turned = self.each[(folds + np.arange(count)[:, None]) % count, rows]
        honest, seen, average = turned[0], turned[1:], turned.mean(0)
        deployed = self.each[0, rows] if first_alone else average
        is_safe = safe_to_judge(self.each[:, rows], honest, deployed, own, barred)

        outputs = np.full(self.each.shape[1:], np.nan)
        outputs[rows] = np.where(is_safe, deployed, honest)
        nudges = np.zeros((count * (count > 1), *outputs.shape))
        if len(nudges):
            like_predict = deployed if first_alone else seen.mean(0)
            moves = ~is_safe & ((folds > 0) | (not first_alone))[:, None]
            nudges[:, rows] = (np.vstack([seen, like_predict[None]]) - honest) * moves
        return outputs, nudges


def safe_to_judge(
    each: np.ndarray,
    honest: np.ndarray,
    deployed: np.ndarray,
    labels: Labels,
    barred: np.ndarray | bool = False,
) -> np.ndarray:
    """Mark the `deployed` outputs that owe next to nothing to the model's having seen their row."""
    is_harmless = _is_harmless(honest, deployed, labels) & np.logical_not(barred)
    is_safe = np.tile(is_harmless, (len(honest), 1))
    for k in np.flatnonzero(~is_harmless):
        is_safe[:, k] = _is_tied(each[:, :, k], labels)
    return is_safe


def misleads(estimates: Estimates, columns: slice, recalled: np.ndarray) -> np.ndarray:
    """Mark the columns in which a regression on all the features magnifies what is `recalled`.

    A little memory is all that tells a column from others that are nearly the same.
    """
    labels = estimates.labels
    truth = _truth(labels.y, labels)
    fit = estimates.regress(truth, np.ones(len(truth), dtype=bool))
    pulls = fit.affine[columns].T * inverse_spread(fit.values(False), labels.weights)[:, None]
    return ~_is_small(truth, recalled, pulls, labels)


def _is_harmless(honest: np.ndarray, deployed: np.ndarray, labels: Labels) -> np.ndarray:
    """Mark the columns whose correlations with the labels owe next to nothing to their own rows."""
    scale = inverse_spread(honest, labels.weights)
    # Where little of y is left to explain, a little memory of that would mislead the solve.
    x, y = (standardise(values, labels.weights) for values in (honest, labels.y))
    truth = _truth(y - x @ np.linalg.lstsq(x, y, rcond=1e-6)[0], labels)
    return _is_small(truth, deployed - honest, scale, labels) & (scale > 0)


def _is_small(
    truth: np.ndarray, recalled: np.ndarray, scale: np.ndarray, labels: Labels
) -> np.ndarray:
    gained = (truth.T * labels.weights) @ recalled * scale / labels.weights.sum()
    return np.abs(gained).max(0) * np.sqrt(effective_size(labels.weights, labels.groups)) < HARMLESS


def _truth(y: np.ndarray, labels: Labels) -> np.ndarray:
    known = labels.s[:, ~np.isnan(labels.s).all(0)]
    filled = np.where(np.isnan(known), np.nanmean(known, axis=0), known)
    return standardise(np.hstack([y, filled]), labels.weights)


def _is_tied(each: np.ndarray, labels: Labels) -> np.ndarray:
    """Mark the rows of large blocks that no fold's model tells apart."""
    blocks = tied_blocks(each.mean(0)[:, None], labels.groups)
    # A model that recalls its labels ties rows too, but each fold errs on other rows of a block.
    _, first, places = np.unique(blocks, return_index=True, return_inverse=True)
    differs = ~np.isclose(each, each[:, first[places]]).all(0)
    return (blocks >= 0) & ~np.isin(blocks, blocks[differs])
