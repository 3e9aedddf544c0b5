"""One row from each of many files, read in parallel."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import NDArray
from tqdm import tqdm

# Starting a worker takes about as long as reading this many scans.
_FILES_PER_WORKER = 250
_BATCH_PER_WORKER = 32


def stack_rows(
    first_row: NDArray,
    other_files: list[Path],
    read_row: Callable[[Path], NDArray],
    n_jobs: int | None,
    verbose: bool,
) -> NDArray[np.float32]:
    rows = np.empty((1 + len(other_files), *first_row.shape), dtype=np.float32)
    rows[0] = first_row
    n_workers = min(effective_n_jobs(n_jobs), 1 + len(other_files) // _FILES_PER_WORKER)
    # Batches bound the memory on every backend; only some of them can return a generator.
    size = _BATCH_PER_WORKER * n_workers
    progress = tqdm(
        None, "Reading", len(rows), initial=1, unit="file", delay=1, disable=not verbose
    )
    with Parallel(n_workers) as parallel, progress:
        for start in range(0, len(other_files), size):
            batch = parallel(delayed(read_row)(file) for file in other_files[start : start + size])
            rows[1 + start : 1 + start + size] = batch
            progress.update(len(batch))
    return rows
