"""Reading one column of a table, as numbers or as levels."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from fairproj._data.frames import has_missing, preview
from fairproj._data.text import check_text

_MAX_LEVELS = 1000
_NUMERIC = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}


def learn_levels(name: Hashable, column: pd.Series) -> list[Any] | None:
    """Return a categorical column's levels, with None for missing, or None if it holds numbers."""
    if _holds_numbers(name, column):
        return None
    check_text(name, column)
    missing = has_missing(column.to_frame())
    counts = column[~missing].astype(object).value_counts()
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if len(counts) > _MAX_LEVELS or (not declared and len(counts) > max(len(column) / 2, 50)):
        raise ValueError(
            f"Column {name!r} has {len(counts)} distinct values in {len(column)} rows, such as "
            f"{preview(counts.index)}, like an ID or free text. Drop it, or merge its values into "
            f'at most {_MAX_LEVELS} levels and mark them with .astype("category").'
        )
    # The commonest spelling stands for those that look like it.
    spellings: dict[str, list[Any]] = {}
    for level in counts.index.tolist():
        spellings.setdefault(_exact(level) if declared else _loose(level), []).append(level)
    if alike := [group for group in spellings.values() if len(group) > 1]:
        warnings.warn(
            f"Column {name!r} has levels that look alike and are read as one: {preview(alike[0])}. "
            'To keep them apart, use .astype("category").',
            stacklevel=2,
        )
    levels = [spellings[key][0] for key in sorted(spellings)]
    if declared:
        levels.sort(key=column.cat.categories.get_loc)
    return [*map(_plain, levels)] + [None] * bool(missing.any())


def read_levels(column: pd.Series, levels: list[Any]) -> np.ndarray:
    """Return each row's position among the levels; -1 for a level that is new."""
    known = [(position, level) for position, level in enumerate(levels) if level is not None]
    exact = {_exact(level): position for position, level in known}
    loose = {_loose(level): position for position, level in known}
    codes, values = column.factorize()
    found = [exact.get(_exact(value), loose.get(_loose(value), -1)) for value in values]
    positions = np.array([*found, -1])[codes]
    positions[has_missing(column.to_frame())] = len(known) if len(levels) > len(known) else -1
    return positions


def read_numbers(name: Hashable, column: pd.Series) -> np.ndarray:
    """Return floats, with NaN for what is missing."""
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
        column = column.mask(has_missing(column.to_frame()))
        if not _holds_numbers(name, column):
            check_text(name, column)
        numbers = pd.to_numeric(column, errors="coerce")
        if (unread := numbers.isna() & column.notna()).any():
            raise ValueError(
                f"Column {name!r} held numbers in fit, but now holds "
                f"{preview(column[unread].unique())}. Convert it with pd.to_numeric."
            )
        column = numbers
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"Column {name!r} holds infinity, first in row {infinite.argmax()}. "
            "Replace it with NaN or a finite number."
        )
    return values


def _holds_numbers(name: Hashable, column: pd.Series) -> bool:
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: split column {name!r} into its parts.")
    if column.dtype != object:
        return column.dtype.kind in "iuf" or bool(column.isna().all())
    for value in column:
        if isinstance(value, np.ndarray | list):
            raise ValueError(
                f"Column {name!r} holds arrays. Say what they are, as in "
                f"inputs=Combined({{{name!r}: Mesh(faces)}}), or drop it."
            )
        if not pd.api.types.is_hashable(value):
            raise TypeError(
                f"Column {name!r}: each argument must be a string or a number, "
                f"not {type(value).__name__}."
            )
    return pd.api.types.infer_dtype(column[~has_missing(column.to_frame())]) in _NUMERIC


def _plain(level: Any) -> Any:
    level = level.item() if isinstance(level, np.number | np.bool_ | np.str_) else level
    return level if isinstance(level, str | int | float) else str(level)


def _exact(level: Any) -> str:
    # A code is the same level as 1, 1.0 or True: one missing value changes a column's type.
    level = _plain(level)
    return str(int(level)) if not isinstance(level, str) and level % 1 == 0 else str(level)


def _loose(level: Any) -> str:
    text = " ".join(_exact(level).casefold().split())
    return {"false": "0", "true": "1"}.get(text, text)
