"""What a fitted network makes of some rows, and the effects that follow from a rule on them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fairproj._base.footprint import MEMORISED
from fairproj._base.reprojection import HeldOut
from fairproj._data.duplicates import warn_of_duplicates
from fairproj._data.folds import Folds, Split, crossed, draw_split
from fairproj._data.labels import Labels
from fairproj._data.moments import standardise
from fairproj._data.table import Reader
from fairproj._effects.frames import Effects
from fairproj._effects.paths import Paths, find_paths
from fairproj._effects.regression import Regression
from fairproj._limits.rule import Rule, read_out, to_scores
from fairproj._limits.trust import can_trust, tells_more
from fairproj._training import texture_heads
from fairproj._training.magnitudes import with_sizes
from fairproj._training.network import Network
from fairproj.inputs._kind import InputKind

_SOME_VALUES = 128

UNTRUSTED = (
    "the network's outputs were dropped, as the held-out rows did not show that they help and are "
    "not memorised, so the prediction is linear in X"
)
SIZES_ONLY = (
    "the convolutions' outputs were dropped, as the held-out rows did not show that they help and "
    "are not memorised, so the prediction is from X and the sizes of some deformations"
)
TEXTURES_ONLY = (
    "the convolutions' outputs were dropped, as the held-out rows did not show that they tell more "
    "than the images' textures do, so the prediction is from those"
)


@dataclass(frozen=True)
class Features:
    """What a rule reads: a model's own score or, for a solve, its heads and a linear view too."""

    network: Network
    kind: InputKind
    for_solve: bool
    magnitudes: Network | None
    textured: texture_heads.TextureHeads | None

    def learned(self, code: Tensor) -> Tensor:
        heads, score = getattr(self.network.model, "heads", None), self.network.model.score(code)
        if not self.for_solve:
            return score
        # A model that was trained by its paper's method, and solved afterwards, has no heads.
        return torch.cat([code if heads is None else heads(code), score], 1)

    def linear(self, x: np.ndarray) -> np.ndarray:
        """Return the linear view, and then whatever the sizes of its scores, or textures, add."""
        if not self.for_solve:
            return x[:, :0]
        view = self.kind._linear_view(x)
        if self.magnitudes:
            return np.hstack([view, self.magnitudes.encode(view)])
        if self.textured:
            textures = self.kind._textures(x)
            return np.hstack([view, texture_heads.side_by_side(self.textured, textures)])
        return view

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([self.network.pool(self.learned, x), self.linear(x)])

    def outputs_on(self, read: Reader, labels: Labels) -> Outputs:
        """Run rows that the network has not seen."""
        network, n_rows = self.network, len(labels.y)

        def both(x: np.ndarray) -> np.ndarray:
            return network.pool(lambda code: torch.cat([code, self.learned(code)], 1), x)

        code, learned = np.hsplit(network.map(both, read, n_rows), [network.code_width])
        linear, rows = network.map(self.linear, read, n_rows), np.flatnonzero(labels.labelled)
        return Outputs(labels, learned, linear, rows, "", self, read, code, learned)


@dataclass(frozen=True)
class Outputs(HeldOut):
    """Beside the held-out outputs, those that `predict` would use."""

    features: Features
    read: Reader
    code: np.ndarray
    pooled: np.ndarray

    def unmemorised(self, folds: Folds) -> Self:
        """Return these outputs, which are of the training rows, as new rows would have them."""
        split = draw_split(folds, self.labels)[0]
        features, labels = self.features, self.labels
        if split.members > 1:
            own = features.learned, split.valid, self.read
            return replace(self, learned=features.network.out_of_fold(*own, into=self.learned))
        if not split.valid.size:
            return replace(self, note=MEMORISED)
        train, valid = split.train[0], split.valid[0]
        if features.textured:
            return self._with_textures(crossed(folds, labels), valid)
        if not features.kind._has_linear_view:
            return replace(self, rows=valid)
        linear = self.linear
        if sizes := features.magnitudes:
            linear = with_sizes(linear[:, : sizes.n_values], sizes, crossed(folds, labels))
        weights = labels.weights / labels.weights[self.rows].mean()
        known = self.learned, linear, labels.y, labels.filled_s
        if can_trust(*known, train, valid, weights=weights):
            return replace(self, linear=linear)
        note = SIZES_ONLY if sizes else UNTRUSTED
        return replace(self, learned=0 * self.learned, linear=linear, note=note)

    def _with_textures(self, split: Split, valid: np.ndarray) -> Self:
        """Give up the rows that the network trained on only if it beats the textures."""
        view, textured = self._view, self.linear[:, self._view.shape[1] :]
        linear = np.hstack([view, texture_heads.out_of_fold(textured, split)])
        y, weights = self.labels.y[valid], self.labels.weights[valid]
        learned = np.hstack([standardise(self.learned[valid], weights), view[valid]])
        if tells_more(learned, linear[valid], y, weights):
            return replace(self, linear=linear, rows=valid)
        return replace(self, learned=0 * self.learned, linear=linear, note=TEXTURES_ONLY)

    @property
    def _view(self) -> np.ndarray:
        """`linear` without the texture heads' outputs."""
        n_textured = texture_heads.n_outputs(self.features.textured)
        return self.linear[:, : max(self.linear.shape[1] - n_textured, 0)]

    def warn_of_duplicates(self) -> None:
        network, features = self.features.network, self._view
        if not features.size:  # not the code, which may have too few dimensions to tell rows apart
            step = network.n_values // _SOME_VALUES + 1
            features = network.map(lambda x: x[:, ::step], self.read, len(features))
        warn_of_duplicates(features)

    def regression(self, held: np.ndarray) -> Regression:
        return Regression(self.read, self.features.network.n_values, self.labels, held)

    def effects(
        self, rule: Rule, held: np.ndarray, *, within_target: bool, with_map: bool = True
    ) -> Effects:
        """Return what traversals along a rule need, with the attribute columns `held` fixed."""
        labels, rows, network = self.labels, self.labels.labelled, self.features.network
        scores = to_scores(read_out(rule, np.hstack([self.pooled, self.linear])))
        # Under separation the prediction may follow an attribute through y. Its frames must not.
        fixed = labels.filled_s[rows][:, held & within_target]
        weights = labels.weights[rows] / labels.weights[rows].mean()
        paths = find_paths(self.code[rows], scores[rows], fixed, weights)
        regression = self.regression(held)
        return Effects(
            paths=_mapped(paths, lambda code: network.run(network.model.to_path, code)),
            score_range=np.stack([scores[rows].min(0), scores[rows].max(0)]),
            score_slopes=regression.slopes_of(scores),
            map=regression.map() if with_map else None,
        )


def _mapped(paths: Paths, affine: Callable[[np.ndarray], np.ndarray]) -> Paths:
    start = paths["code"]
    centre = affine(start[None])
    return Paths(
        code=centre[0],
        scores=paths["scores"],
        pattern=affine(start + paths["pattern"]) - centre,
        projection=affine(start + paths["projection"]) - centre,
    )
