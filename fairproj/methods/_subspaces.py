"""Estimators whose code is made of named subspaces."""

from __future__ import annotations

from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fairproj._base.estimator import Estimator

_NAMES = ("target", "protected", "mutual")


class Subspaces:
    """The model is a `TwoStageVAE`, whose blocks are the subspaces."""

    @property
    def subspaces_(self: Any) -> dict[str, slice]:
        edges = pairwise(accumulate(self._network.model.blocks, initial=0))
        return dict(zip(_NAMES, starmap(slice, edges), strict=False))

    def encode(self: Any, X: Any, *, subspace: str | None = None) -> np.ndarray:
        """Return the whole latent code, or the subspace that has this name in ``subspaces_``."""
        check_is_fitted(self)
        if subspace not in [None, *(names := list(self.subspaces_))]:
            raise ValueError(f"subspace must be None or one of {names}; got {subspace!r}.")
        return Estimator.encode(self, X)[:, self.subspaces_.get(subspace, slice(None))]
