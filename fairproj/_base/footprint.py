"""Telling a fit's own rows from new ones, with nothing kept by row."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Callable, Iterable
from typing import TypedDict, TypeVar

import numpy as np

from fairproj.exceptions import FairnessWarning

Drawn = TypeVar("Drawn")

MEMORISED = "it was solved on rows that the model has trained on, so new rows may show more"


class Footprint(TypedDict):
    sketch: np.ndarray
    folds: str  # a hash of which rows were held out


def leave_footprint(outputs: np.ndarray, held_out: np.ndarray) -> Footprint:
    # The outputs' own mean is near zero on any rows. One sum ignores their order, and one does not.
    bounded = np.cos(outputs)
    sums = bounded.mean(0), np.cos(np.arange(len(outputs))) @ bounded / len(outputs)
    return Footprint(sketch=np.stack(sums), folds=digest([held_out.astype("<i8")]))


def recognise(
    footprint: Footprint, outputs: np.ndarray, redraw: Callable[[], tuple[Drawn, np.ndarray]]
) -> tuple[Drawn | None, str]:
    """Return the folds if these are the rows of the fit, and a note if they cannot be found.

    `redraw` returns folds drawn as in the fit, and the array that the footprint was left with.
    """
    sketch = leave_footprint(outputs, np.empty(0))["sketch"]
    same_rows, same_order = np.isclose(sketch, footprint["sketch"], rtol=0, atol=1e-6).all(1)
    if not same_rows:
        return None, ""
    folds, held_out = redraw()
    if same_order and digest([held_out.astype("<i8")]) == footprint["folds"]:
        return folds, ""
    return None, warn_of_unknown_folds()


def warn_of_unknown_folds() -> str:
    """Warn, and return the note for `limits_`."""
    warnings.warn(
        "These are rows that the model was trained on, but not all of them, in another order, or "
        "with other labels or groups. So it cannot tell which were held out, and what it memorised "
        "may loosen the limit. Pass them as in fit, or pass new rows.",
        FairnessWarning,
        stacklevel=6,
    )
    return MEMORISED


def digest(arrays: Iterable[np.ndarray]) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(array.tobytes())
    return total.hexdigest()
