"""Missing values in meshes: which vertices to leave out, which rows to refuse, and the filling."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fairproj._data.blocks import blocks

# Below these shares a vertex, or a row, would be mostly invention.
_LEAST_SHARE_OF_ROWS = 0.1
_LEAST_SHARE_OF_VERTICES = 0.25
# Keeps the solve regular where a gap hides all of an axis, given axes rounded to float32.
_MOST_CERTAIN = 1 - 1e-5


def well_observed(X: np.ndarray, n_channels: int, *, coordinates: bool) -> np.ndarray:
    """Return whether enough rows have each value, as (vertices, channels)."""
    missing = np.zeros((X[0].size // n_channels, n_channels), dtype=np.int64)
    for _, gaps in _gaps(X, n_channels, coordinates):
        missing += gaps.sum(axis=0)
    observed = len(X) - missing >= _LEAST_SHARE_OF_ROWS * len(X)
    # With nothing to keep, it is for `check_rows` to name a row at fault.
    return observed if observed.any() else ~observed


def check_rows(X: np.ndarray, used: np.ndarray, *, coordinates: bool, aligned: bool) -> bool:
    """Refuse a row that has too few of the `used` values, and say whether any row lacks one."""
    n_channels, n_vertices = used.shape[1], used.any(axis=1).sum()
    least = int(np.ceil(_LEAST_SHARE_OF_VERTICES * n_vertices))
    if aligned:  # fewer points than dimensions do not fix a rotation
        least = min(max(least, n_channels), n_vertices)
    has_gaps = False
    for start, gaps in _gaps(X, n_channels, coordinates):
        counts = (used & ~gaps).any(axis=2).sum(axis=1)
        if (short := np.flatnonzero(counts < least)).size:
            raise ValueError(
                f"Row {start + short[0]} of X is NaN at all but {counts[short[0]]} of its "
                f"{n_vertices} vertices, and it takes {least} to fill in the rest. "
                "Repair that mesh, or drop it."
            )
        has_gaps = has_gaps or bool((used & gaps).any())
    return has_gaps


def _gaps(X: np.ndarray, n_channels: int, coordinates: bool) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the first row and the gaps of each block that has any. Infinity is refused."""
    for rows in blocks(len(X), X[0].size):
        block = X[rows]
        if np.isfinite(block).all():
            continue
        block = block.reshape(len(block), -1, n_channels)
        if (infinite := np.isinf(block)).any():
            row, vertex, _ = np.unravel_index(infinite.argmax(), block.shape)
            raise ValueError(
                f"Row {rows.start + row} of X has infinity at vertex {vertex}. "
                "Repair that mesh, or mark the vertex as missing with NaN."
            )
        gaps = np.isnan(block)
        if coordinates:
            gaps |= gaps.any(axis=2, keepdims=True)
        yield rows.start, gaps


def filling_axes(components: np.ndarray, spreads: np.ndarray, motions: np.ndarray) -> np.ndarray:
    """Return A, such that I - AᵀA is in proportion to the precision of standardised rows.

    The model is probabilistic PCA (Tipping and Bishop, 1999). Along `motions`, which must be
    orthogonal to the components, a row may lie anywhere.
    """
    # The later components are mostly the training rows' own noise, and their own fillings.
    rank, variances = len(components) // 2, spreads.astype(np.float64) ** 2
    n_values = components.shape[1]
    noise = (n_values - variances[:rank].sum()) / (n_values - rank)
    # A new row leaves more unexplained than those from which the components came.
    noise = 2 * min([noise, *variances[rank : rank + 1]])
    certainty = (1 - noise / variances[:rank]).clip(0, _MOST_CERTAIN)
    return np.vstack(
        [components[:rank] * np.sqrt(certainty)[:, None], motions * _MOST_CERTAIN**0.5]
    )


def fill(x: np.ndarray, axes: np.ndarray) -> None:
    """Replace each NaN in standardised rows by its expectation, given the rest of its row."""
    gaps = np.isnan(x)
    x[gaps] = 0
    for gap, row, scores in zip(gaps, x, x @ axes.T, strict=True):
        hidden = axes[:, gap]
        # One solution in two forms (Woodbury), of which the smaller system is solved.
        if hidden.shape[1] > len(axes):
            row[gap] = np.linalg.solve(np.eye(len(axes)) - hidden @ hidden.T, scores) @ hidden
        elif hidden.size:
            row[gap] = np.linalg.solve(np.eye(gap.sum()) - hidden.T @ hidden, scores @ hidden)
