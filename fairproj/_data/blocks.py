"""Working through rows a block at a time."""

import mmap
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_BLOCK_CELLS = 2**21


def blocks(n_rows: int, n_values: int) -> Iterator[slice]:
    """Cut the rows into blocks that are small enough to copy."""
    size = max(1, min(_BLOCK_CELLS // max(n_values, 1), 4096))
    return (slice(start, start + size) for start in range(0, n_rows, size))


def by_blocks(
    function: Callable[[slice], np.ndarray],
    n_rows: int,
    n_values: int,
    empty: Callable[..., np.ndarray] = np.empty,
) -> np.ndarray:
    """Stack what a function gives for each block, so that only the result takes memory."""
    result = None
    for rows in blocks(n_rows, n_values):
        block = function(rows)
        if result is None:
            result = empty((n_rows, block.shape[1]), np.result_type(block, np.float32))
        result[rows] = block
    return np.asarray(result)


def empty_on_disk(shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    with tempfile.TemporaryFile() as file:  # it lasts until the array is gone
        return np.memmap(file, dtype, "w+", shape=shape)


def is_file_backed(X: Any) -> bool:
    """Whether X is a memmap, or a view of one."""
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)
