"""PCA of rows that are read block by block, and never all held at once."""

from __future__ import annotations

import numpy as np
from scipy.linalg import qr

from fairproj._data.blocks import blocks
from fairproj._data.table import Reader

_OVERSAMPLING = 10
_PASSES = 5


def leading_components(
    read: Reader, n_rows: int, n_values: int, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` components of centred rows, and the rows' scores on them.

    Randomised subspace iteration (Halko, Martinsson and Tropp, 2011).
    """
    size = min(count + _OVERSAMPLING, n_rows, n_values)
    basis = np.random.default_rng(rng.integers(2**31)).standard_normal((n_values, size))
    for _ in range(_PASSES):
        product = np.zeros_like(basis)
        for x in map(read, blocks(n_rows, n_values)):
            product += x.T @ (x @ basis)
        basis = qr(product, mode="economic", overwrite_a=True)[0]
    scores = np.vstack([read(rows) @ basis for rows in blocks(n_rows, n_values)])
    _, singular, turn = np.linalg.svd(scores, full_matrices=False)
    turn = turn[:count][singular[:count] > 1e-4 * singular[0]]  # the rest is rounding
    scores = scores @ turn.T
    # The rows decide each sign, so that it does not depend on rounding or on their pose.
    signs = np.sign(np.take_along_axis(scores, np.abs(scores).argmax(0)[None], 0))
    return signs.T * turn @ basis.T, scores * signs
