"""Estimators whose code is made of named subspaces."""

from __future__ import annotations

from itertools import accumulate, pairwise, starmap
from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fairproj._base.estimator import Reader
from fairproj._base.labels import Labels
from fairproj._base.supervised import Supervised
from fairproj._training.batches import Split
from fairproj.nn.downstream import TwoStageVAE

_NAMES = ("target", "protected", "mutual")


class Subspaces(Supervised):
    """The model is a `TwoStageVAE`, whose blocks are the subspaces."""

    def encode(self, X: Any, *, subspace: str | None = None) -> np.ndarray:
        """Return the whole latent code, or the subspace that has this name in ``subspaces_``."""
        check_is_fitted(self)
        if subspace is None:
            return super().encode(X)
        if subspace not in (names := list(self.subspaces_)):
            raise ValueError(f"subspace must be None or one of {names}; got {subspace!r}.")
        return super().encode(X)[:, self.subspaces_[subspace]]

    def _conclude(self, labels: Labels, split: Split, read: Reader) -> None:
        super()._conclude(labels, split, read)
        edges = pairwise(accumulate(cast(TwoStageVAE, self._model).blocks, initial=0))
        self.subspaces_ = dict(zip(_NAMES, starmap(slice, edges), strict=False))
