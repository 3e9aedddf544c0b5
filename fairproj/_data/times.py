"""Dates and durations, as numbers of days."""

from __future__ import annotations

import re
from collections.abc import Hashable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np
import pandas as pd

from fairproj._data.frames import is_missing
from fairproj._data.text import MAX_NUMERIC_LEVELS, is_level_a_row

_DAY, _EPOCH = np.timedelta64(1, "D"), np.datetime64(0, "us")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.]*(?:Z|[-+][\d:]+)?)?")
_TYPES = {"dates": (date, np.datetime64, pd.Period), "durations": (timedelta, np.timedelta64, time)}


def unit_of(column: pd.Series) -> str | None:
    """Return "dates" or "durations" if the column holds those. Many ISO 8601 strings are dates."""
    if column.dtype.kind in "Mm":
        return "dates" if column.dtype.kind == "M" else "durations"
    if column.dtype.kind not in "OU" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if not len(present := column[~is_missing(column)]) or not (unit := _unit(present.iloc[0])):
        return None
    values = present.unique()
    is_few = len(values) <= MAX_NUMERIC_LEVELS and not is_level_a_row(len(values), len(column))
    if isinstance(values[0], str) and is_few:
        return None
    return unit if all(_unit(value) == unit for value in values) else None


def read_days(name: Hashable, column: pd.Series, unit: str) -> np.ndarray:
    """Return a duration's days, or a date's since 1970 in UTC, with NaN for what is missing."""
    if column.dtype.kind == ("M" if unit == "dates" else "m"):
        return _days(column.to_numpy(f"{column.dtype.kind}8[us]"))
    codes, values = column.mask(is_missing(column)).factorize()
    days = np.full(len(values) + 1, np.nan)
    for position, value in enumerate(values):
        try:
            if _unit(value) != unit:
                raise ValueError
            days[position] = _days(_as_numpy(value))
        except ValueError:
            raise ValueError(
                f"Column {name!r} is read as {unit}, but holds {value!r}. Convert it with "
                f"pd.{'to_datetime' if unit == 'dates' else 'to_timedelta'}."
            ) from None
    return days[codes]


def from_days(days: np.ndarray, unit: str) -> np.ndarray:
    durations = (days * 86_400e6).round().astype("m8[us]")
    return _EPOCH + durations if unit == "dates" else durations


def _unit(value: Any) -> str | None:
    if isinstance(value, str):
        return "dates" if _ISO.fullmatch(value.strip()) else None
    return next((unit for unit, types in _TYPES.items() if isinstance(value, types)), None)


def _as_numpy(value: Any) -> Any:
    if isinstance(value, str):
        value = datetime.fromisoformat(value.strip())
    elif isinstance(value, pd.Period):
        value = value.start_time
    elif isinstance(value, time):
        value = datetime.combine(date.min, value, None) - datetime.min
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    is_date = isinstance(value, date | np.datetime64)
    return np.datetime64(value, "us") if is_date else np.timedelta64(value, "us")


def _days(times: Any) -> Any:
    return (times - _EPOCH if times.dtype.kind == "M" else times) / _DAY
