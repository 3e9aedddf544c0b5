"""Working through rows a block at a time."""

from collections.abc import Callable, Iterator

import numpy as np

_BLOCK_CELLS = 2**21


def blocks(n_rows: int, n_values: int) -> Iterator[slice]:
    """Cut the rows into blocks that are small enough to copy."""
    size = max(1, min(_BLOCK_CELLS // max(n_values, 1), 4096))
    return (slice(start, start + size) for start in range(0, n_rows, size))


def by_blocks(function: Callable[[slice], np.ndarray], n_rows: int, n_values: int) -> np.ndarray:
    """Stack what a function gives for each block, so that only the result takes memory."""
    result = None
    for rows in blocks(n_rows, n_values):
        block = function(rows)
        if result is None:
            result = np.empty((n_rows, block.shape[1]), np.result_type(block, np.float32))
        result[rows] = block
    return np.asarray(result)
