"""PCA of rows that are read block by block, and never all held at once."""

from __future__ import annotations

import numpy as np
from scipy.linalg import qr
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import PolynomialFeatures

from fairproj._data.blocks import blocks
from fairproj._data.table import Reader

COMPONENTS = 128

_OVERSAMPLING = 10
_BLOCKS_AT_ONCE = 2
_BENDING_COMPONENTS = 6
_BENDING_ROWS = 4000


def leading_components(
    read: Reader, n_rows: int, n_values: int, count: int, rng: np.random.Generator, passes: int = 5
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` components of centred rows, and the rows' scores on them.

    Randomised subspace iteration (Halko, Martinsson and Tropp, 2011).
    """
    size = min(count + _OVERSAMPLING, n_rows, n_values)
    basis = np.random.default_rng(rng.integers(2**31)).standard_normal((n_values, size))
    for left in reversed(range(passes)):
        # The last pass mends the rounding of the others, which single precision makes much faster.
        basis = basis.astype(np.float32 if left else np.float64)
        product = np.zeros_like(basis)
        for rows in blocks(n_rows, n_values // _BLOCKS_AT_ONCE):
            x = read(rows).astype(basis.dtype, copy=False)
            product += x.T @ (x @ basis)
        basis = qr(product, mode="economic", overwrite_a=True, check_finite=False)[0]
    scores = np.vstack([read(rows) @ basis for rows in blocks(n_rows, n_values)])
    _, singular, turn = np.linalg.svd(scores, full_matrices=False)
    turn = turn[:count][singular[:count] > 1e-4 * singular[0]]  # the rest is rounding
    scores = scores @ turn.T
    # The rows decide each sign, so that it does not depend on rounding or on their pose.
    signs = np.sign(np.take_along_axis(scores, np.abs(scores).argmax(0)[None], 0))
    return signs.T * turn @ basis.T, scores * signs


def bent_shares(scores: np.ndarray) -> np.ndarray:
    """Return the share of each score's variance that products of the leading scores predict.

    It is measured on rows left out one at a time, so it is near zero where the rows lie flat.
    """
    scores = scores[:: max(1, len(scores) // _BENDING_ROWS)]
    shares = np.zeros(scores.shape[1])
    for count in range(1, min(_BENDING_COMPONENTS + 1, len(shares))):
        leading = scores[:, :count] / np.sqrt((scores[:, :count] ** 2).mean(0))
        products = PolynomialFeatures((2, 2), include_bias=False).fit_transform(leading)
        later = slice(count, count + 1 if count < _BENDING_COMPONENTS else None)
        ridge = RidgeCV(np.logspace(0, 5, 6), store_cv_results=True).fit(products, scores[:, later])
        errors = ridge.cv_results_.reshape(len(scores), -1, 6).mean(0).min(1)
        shares[later] = 1 - errors / (scores[:, later] ** 2).mean(0)
    return shares
