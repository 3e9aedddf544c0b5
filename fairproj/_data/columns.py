"""Reading one column of a table, as numbers or as levels."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from fairproj._data.frames import is_missing, preview
from fairproj._data.text import check_text
from fairproj._data.times import unit_of
from fairproj.exceptions import FairnessWarning

POOLED = "<rare>"  # the level that stands for the rare ones, and for new ones

_ID_SHARE = 0.9  # distinct values a row
_FEW_ROWS = 32  # looking each one up is then quicker than factorising
_NUMERIC = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?")
_READ_AS_MISSING = {"NA", "N/A", "n/a", "None", "NULL", "null"}  # by pd.read_csv


def learn_column(column: pd.Series) -> tuple[list[Any] | None, str | None]:
    """Return a column's levels, or None if it is read as numbers; and its unit, if it is time."""
    if column.dtype.kind not in "Mm" and _holds_numbers(column.name, column):
        return None, None
    if unit := unit_of(column):
        return None, unit
    return _learn_levels(column.name, column), None


def read_levels(column: pd.Series, levels: list[Any]) -> np.ndarray:
    """Return each row's position among the levels; -1 for a new level, unless some are pooled."""
    positions = dict(zip(levels, range(len(levels)), strict=True))
    if len(column) <= _FEW_ROWS:
        codes, values = np.arange(len(column)), column.tolist()
    else:
        codes, distinct = column.array.factorize()
        values = distinct.tolist()
    gap = positions.get(None, -1)
    found = np.array([*(positions.get(value, -1) for value in values), gap])
    if len(others := np.flatnonzero(found[:-1] < 0)):
        known = [(level, position) for level, position in positions.items() if level is not None]
        exact = {_exact(level): position for level, position in known}
        loose = {_loose(level): position for level, position in known}
        by_number = _by_number(known, [values[position] for position in others])
        new = positions.get(POOLED, -1)
        odd = pd.Series([values[position] for position in others], dtype=object)
        found[others] = [
            gap
            if missing
            else exact.get(_exact(value), loose.get(_loose(value), by_number.get(value, new)))
            for value, missing in zip(odd, is_missing(odd), strict=True)
        ]
    return found[codes]


def warn_of_lost_levels(
    column: pd.Series, levels: list[Any], codes: np.ndarray, shares: np.ndarray
) -> None:
    """Warn of a column that is coded otherwise than in fit, where `shares` had each level."""
    pooled = levels.index(POOLED) if POOLED in levels else -1
    if not (is_new := (codes < 0) | (codes == pooled)).any():
        return
    missing = is_missing(column)
    # A few rows may all be of new levels by chance, and more of them where most levels are rare.
    chance = max(0.5, shares[pooled] if pooled >= 0 else 0) ** (~missing).sum()
    # A single new level, however many rows have it, is only a new site or product.
    if chance < 1e-3 and is_new[~missing].all() and column[~missing].nunique() > 1:
        warnings.warn(
            f"None of the levels in column {column.name!r} is known from fit: it holds "
            f"{preview(column[~missing].unique())}, and the training data had {preview(levels)}. "
            "The column therefore adds nothing to these predictions. Code it as it was in fit.",
            FairnessWarning,
            stacklevel=2,
        )
    elif (missing & is_new).any() and (lost := _READ_AS_MISSING.intersection(levels)):
        warnings.warn(
            f"Column {column.name!r} has missing values. In fit it had none, but it had the level "
            f"{preview(sorted(lost))}, which pd.read_csv reads as missing. If that happened here, "
            "read the file with keep_default_na=False.",
            FairnessWarning,
            stacklevel=2,
        )


def warn_of_retyped(column: pd.Series, levels: list[Any]) -> None:
    """Warn of levels that have turned from text to numbers or back, for a model of the user's."""
    first = next((value for value in column.array if not pd.isna(value)), None)
    known = [level for level in levels if level not in (None, POOLED)]
    was_text = {isinstance(level, str) for level in known}
    if first is not None and was_text == {not isinstance(_plain(first), str)}:
        warnings.warn(
            f"Column {column.name!r} holds values such as {preview([first])}, but in fit its "
            f"levels were of another type: {preview(known)}. The wrapped model gets the column as "
            "it is, and may know none of its levels. Convert it to the type that it had in fit, "
            "for instance with the dtype argument of pd.read_csv.",
            FairnessWarning,
            stacklevel=2,
        )


def read_numbers(column: pd.Series) -> np.ndarray:
    """Return floats, with NaN for what is missing."""
    name = column.name
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
        if not _holds_numbers(name, column):
            if unit := unit_of(column):
                raise ValueError(
                    f"Column {name!r} held numbers in fit, but now holds {unit}. Pass it as in fit."
                )
            check_text(name, column.mask(is_missing(column)))
        column = column.mask(is_missing(column))
        numbers = pd.to_numeric(column, errors="coerce")
        if (unread := numbers.isna() & column.notna()).any():
            raise ValueError(
                f"Column {name!r} held numbers in fit, but now holds "
                f"{preview(column[unread].unique())}. Convert it with pd.to_numeric."
            )
        column = numbers
    # Naming the gap's value costs more than reading a row, and numpy's own types need none.
    gap = {} if isinstance(column.dtype, np.dtype) else {"na_value": np.nan}
    values = column.to_numpy(dtype=np.float64, **gap)
    check_finite(name, values)
    return values


def check_finite(name: Hashable, values: np.ndarray) -> None:
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"Column {name!r} holds infinity, first in row {infinite.argmax()}. "
            "Replace it with NaN or a finite number."
        )


def _learn_levels(name: Hashable, column: pd.Series) -> list[Any]:
    """Return the levels, with None for missing."""
    check_text(name, column)
    missing = is_missing(column)
    counts = column[~missing].astype(object).value_counts()
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if not declared and len(counts) > max(_ID_SHARE * len(column), 50):
        raise ValueError(
            f"Column {name!r} has {len(counts)} distinct values in {len(column)} rows, such as "
            f"{preview(counts.index)}, like an ID or free text. Drop it or, if they are levels, "
            'say so with .astype("category").'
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
    return pd.api.types.infer_dtype(column[~is_missing(column)]) in _NUMERIC


def _by_number(known: list[tuple[Any, int]], values: list[Any]) -> dict[Any, int]:
    """Match 1 with "01", as a CSV file does. Two texts are not matched: "1.10" is not "1.1"."""
    found: dict[Any, int] = {}
    for is_text in (True, False):
        if wanted := [value for value in values if isinstance(value, str) == is_text]:
            levels = [
                (_number(level), at) for level, at in known if isinstance(level, str) != is_text
            ]
            counts = Counter(number for number, _ in levels)
            places = {n: at for n, at in levels if n is not None and counts[n] == 1}
            found |= {value: places[n] for value in wanted if (n := _number(value)) in places}
    return found


def _number(level: Any) -> Decimal | None:
    return Decimal(text) if _NUMERAL.fullmatch(text := _loose(level)) else None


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
