"""y as one standardised column of numbers, or as an indicator a class."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from fairproj._data.default_class import highest_class
from fairproj._data.frames import as_frame, has_missing, holds_numbers, preview, without_decimals
from fairproj._data.moments import standardise
from fairproj._data.text import MAX_NUMERIC_LEVELS

_MAX_CLASSES = 100


@dataclass(frozen=True)
class Target:
    """The way back from an encoded y: its classes, or else its mean and standard deviation."""

    classes: np.ndarray | None = None
    mean: float = 0.0
    scale: float = 1.0
    highest: Any = None  # see `highest_class`

    def column_of(self, label: object, name: str) -> int:
        """Return the position of a class, which the user gave as the argument `name`."""
        classes = [] if self.classes is None else self.classes.tolist()
        if label not in classes:
            raise ValueError(f"{name}={label!r} is not one of the classes {preview(classes)}.")
        return classes.index(label)


def read_target(y: ArrayLike) -> pd.DataFrame:
    """Return y as a frame of one column. A structured array has a column for each field."""
    frame = as_frame(y, "y")
    if frame.shape[1] != 1:
        fields = getattr(getattr(y, "dtype", None), "names", None)
        got = f"the fields {preview(fields)}" if fields else f"shape {frame.shape}"
        raise ValueError(
            f"y should be a 1d array, but it has {got}. Several targets, and survival targets "
            "of an event and a time, are not supported. Pass one value for each row, such as "
            "whether the event had happened by a fixed date."
        )
    return frame


def encode_target(
    y: pd.Series, *, classes: bool, some_unlabelled: bool = False
) -> tuple[np.ndarray, Target]:
    """Check and encode a y that has no missing values."""
    values = pd.Series(without_decimals(y).to_numpy()).infer_objects().to_numpy()
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold real numbers or classes.")
    if classes:
        encoded, target = _encode_classes(values, some_unlabelled=some_unlabelled)
        return encoded, replace(target, highest=highest_class(y))
    return _encode_numbers(values)


def holds_classes(y: pd.DataFrame) -> bool:
    """Whether a target that could be either is classes, and not a number."""
    present = y.iloc[:, :1].dropna().squeeze(axis=1)
    if not y.shape[1] or present.nunique() < 2:
        return False
    if not holds_numbers(present):
        return True
    return present.nunique() <= MAX_NUMERIC_LEVELS and bool((present.astype(float) % 1 == 0).all())


def is_unlabelled(y: ArrayLike, *, classes: bool) -> NDArray[np.bool_]:
    """Mark the rows whose target is missing or, for class labels, is -1."""
    frame = as_frame(y, "y")
    unlabelled = has_missing(frame)
    if classes:
        # NumPy turns the -1 among string labels into "-1".
        unlabelled |= frame.astype(object).isin([-1, "-1"]).any(axis=1).to_numpy()
    return unlabelled


def _encode_numbers(y: np.ndarray) -> tuple[np.ndarray, Target]:
    if y.dtype.kind not in "biuf":
        raise ValueError(
            f"y must hold numbers, but holds {preview(pd.unique(y))}. Convert it with "
            "pd.to_numeric, or use a classifier."
        )
    column = check_array(y[:, None], dtype=np.float64, input_name="y")
    return standardise(column), Target(None, float(column.mean()), float(column.std()))


def _encode_classes(y: np.ndarray, *, some_unlabelled: bool) -> tuple[np.ndarray, Target]:
    if y.dtype == object and not all(isinstance(label, str) for label in y):
        raise ValueError(
            f"Unknown label type: classes must be all numbers or all strings, but y holds "
            f"{preview(pd.unique(y))}. Convert it, for instance with .astype(str)."
        )
    if y.dtype.kind == "f":
        check_array(y, ensure_2d=False, input_name="y")
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) == 1:
        why = (
            " With semi_supervised=True, -1 and missing values mark unlabelled rows; if -1 is a "
            "class, recode it."
        )
        raise ValueError(
            f"y has 1 class, {preview(classes)}, and a classifier needs two.{why * some_unlabelled}"
        )
    if len(classes) > _MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, more than the {_MAX_CLASSES} that are supported. "
            "Merge them, or use a regressor."
        )
    spellings = pd.Index([str(label).strip().casefold() for label in classes])
    if spellings.has_duplicates:
        raise ValueError(
            f"y has classes that look alike: {preview(classes[spellings.duplicated(keep=False)])}. "
            "Merge them, for instance with .str.strip().str.lower(), or give them distinct names."
        )
    return np.eye(len(classes))[codes], Target(classes)
