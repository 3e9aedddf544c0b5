"""Cross-fitted regressions of y and the attributes on the textures of images.

A convolutional network is too costly to cross-fit, which leaves its solve the held-out rows alone.
These give it every row.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypedDict

import numpy as np
from sklearn.linear_model import ridge_regression

from fairproj._data.folds import Split
from fairproj._data.labels import Labels
from fairproj._data.moments import mean, standardise
from fairproj._data.table import best_penalty

_MOST_ROWS = 20_000  # bounds the memory, which the images themselves may not take
_PENALTIES = np.logspace(-3, 3, 19)  # for each unit of the textures' total variance


class TextureHeads(TypedDict):
    centre: np.ndarray
    slopes: np.ndarray  # (members, textures, outputs)


def fit_heads(
    textures: Callable[[np.ndarray], np.ndarray], labels: Labels, split: Split
) -> TextureHeads:
    """Fit a member on each line of the split. `textures` reads the rows that it is given."""
    rows = np.flatnonzero(labels.labelled)
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    x, weights = textures(rows), labels.weights[rows] / labels.weights[rows].mean()
    known = standardise(np.hstack([labels.y, labels.filled_s])[rows], weights)
    # One centre for all: a member's own would make its guess of pure noise oppose the truth.
    centre = mean(x, weights)
    x -= centre
    penalties = _PENALTIES * (x.var(0).sum() + 1)
    penalty = best_penalty(x.astype(np.float32), labels.y[rows], penalties)
    slopes = [
        ridge_regression(x[own], known[own], penalty, sample_weight=weights[own])
        for own in (np.isin(rows, line) for line in split.train)
    ]
    return TextureHeads(centre=centre, slopes=np.stack([np.atleast_2d(b).T for b in slopes]))


def side_by_side(heads: TextureHeads, textures: np.ndarray) -> np.ndarray:
    """Return each member's outputs in turn, in one row for each image."""
    return np.hstack((textures - heads["centre"]) @ heads["slopes"])


def n_outputs(heads: TextureHeads | None) -> int:
    return heads["slopes"][:, 0].size if heads else 0


def out_of_fold(outputs: np.ndarray, split: Split) -> np.ndarray:
    """Give each training row the outputs of the member that never saw it, in every member's place.

    A regression weighs such copies alike, and so takes the members' mean on new rows.
    """
    outputs = outputs.reshape(len(outputs), split.members, -1)
    result = outputs.copy()
    for member, rows in enumerate(split.valid):
        result[rows] = outputs[rows, member, None]
    return result.reshape(len(outputs), -1)
