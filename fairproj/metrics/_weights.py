"""Sample weights, as counts of how often each row occurs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairproj._validation import as_frame, check_aligned, read_weights


def weighted_rows(
    sample_weight: ArrayLike | None, **named: Any
) -> tuple[NDArray[np.float64] | None, list[Any]]:
    """Return the positive weights, and their rows of each argument that is not None.

    Rows are dropped before anything reads them, so that a weightless row cannot add a class or a
    group, or change an attribute's kind.
    """
    if sample_weight is None:
        return None, list(named.values())
    check_aligned(**named)
    frames = [None if data is None else as_frame(data, name) for name, data in named.items()]
    weights = read_weights(sample_weight, max(len(f) for f in frames if f is not None))
    assert weights is not None
    check_aligned(**named, sample_weight=sample_weight)
    kept = weights > 0
    # Only ratios matter, and this scale keeps sums from overflowing.
    return weights[kept] / weights.max(), [None if f is None else f.iloc[kept] for f in frames]
