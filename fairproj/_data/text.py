"""Text that is not what it seems: dates, numbers and IDs."""

from collections.abc import Hashable
from datetime import date, time, timedelta

import numpy as np
import pandas as pd

from fairproj._data.frames import preview
from fairproj._text import writable

# Numbers with more distinct values than this are measurements, not codes for groups.
MAX_NUMERIC_LEVELS = 20

_PLACEHOLDER = r"(?i)[?.\-]*|n/?a|#n/a|nan|<na>|null|missing"
_NUMBER = r"[-+]?[$€£]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)? ?[%€]?"
_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d{4}-\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4})(?:[ T].*)?"
)
_TIME_TYPES = (date, time, timedelta, np.datetime64, np.timedelta64, pd.Period)


def check_text(name: Hashable, column: pd.Series) -> None:
    """Refuse a column of levels that holds dates, or numbers read as text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    levels = writable_levels(column.dropna().drop_duplicates())
    types = set(map(type, levels.to_numpy()))
    if any(issubclass(kind, _TIME_TYPES) for kind in types):
        raise _date_error(name, levels)
    if not any(issubclass(kind, str) for kind in types):
        return

    # A sample of the levels tells what they are; only their number needs all of them.
    text = levels.iloc[:: max(1, len(levels) // 1000)].astype(str).str.strip()
    many = len(levels) > MAX_NUMERIC_LEVELS or is_level_a_row(len(levels), len(column))
    if many and text.str.fullmatch(_DATE).mean() > 0.5:
        raise _date_error(name, text)

    is_number = text.str.fullmatch(_NUMBER)
    numbers, words = text[is_number], text[~is_number]
    if numbers.empty:
        return
    mostly_numbers = len(numbers) > len(words)
    commas = numbers[numbers.str.contains(",")]
    if not words.empty and words.str.fullmatch(_PLACEHOLDER).all():
        cause, remedy = f"{preview(words)} among them", f"na_values=[{preview(words)}]"
    elif mostly_numbers and not commas.empty:
        cause, remedy = f"commas as in {preview(commas)}", 'decimal="," or thousands=","'
    elif mostly_numbers and many:
        cause, remedy = f"{len(levels)} distinct values such as {preview(text)}", "a numeric dtype"
    else:
        return
    raise ValueError(
        f"Column {name!r} holds numbers read as text, with {cause}. Convert it with "
        f"pd.to_numeric, or read the file with {remedy}. If the values are categories, say so "
        'with .astype("category").'
    )


def writable_levels(column: pd.Series) -> pd.Series:
    """Spell out lone surrogates, which pandas cannot hold as text if pyarrow is installed."""
    if column.dtype != object:
        return column
    odd = {v for v in column.unique() if isinstance(v, str) and v != writable(v)}
    return column.map(lambda v: writable(v) if v in odd else v) if odd else column


def is_level_a_row(n_levels: int, n_rows: int) -> bool:
    # A handful of rows may well all differ.
    return n_levels >= 10 and n_levels > n_rows / 2


def _date_error(name: Hashable, levels: pd.Series) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates or durations that cannot all be parsed, like "
        f"{levels.iloc[0]}. Convert it with pd.to_datetime or pd.to_timedelta, or leave it out."
    )
