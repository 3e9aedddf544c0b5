"""Array-likes as frames, whose rows pair up by position."""

from collections.abc import Hashable, Iterable, Mapping
from decimal import Decimal
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse

from fairproj._data.containers import has_index, plain, plain_column

# Blank fields, and what a missing value turns into when it is cast to text.
_BLANKS = {"", "nan", "NaN", "<NA>"}
_NUMBER_TYPES = (Real, Decimal, np.bool_)


def as_frame(data: Any, name: str) -> pd.DataFrame:
    """Return an array-like as a new frame, indexed by position, with None for unnamed columns."""
    if isinstance(data, Mapping):
        raise ValueError(
            f"{name} is a dict, which cross-validation cannot split by row. "
            f"Pass pd.DataFrame({name})."
        )
    # A mask is read below, where whole numbers can stay whole.
    data = data if isinstance(data, np.ma.MaskedArray) else plain(data)
    if isinstance(data, pd.MultiIndex):
        frame, names = data.to_frame(allow_duplicates=True), data.names
    elif isinstance(data, pd.DataFrame):
        frame, names = data, data.columns
    elif isinstance(data, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        frame, names = pd.Series(data).to_frame(), [getattr(data, "name", None)]
    else:
        data = data.toarray() if issparse(data) else data
        # Without dtype=object, one string in a list would turn its numbers and NaNs into text.
        array = np.asanyarray(data, dtype=object if isinstance(data, list | tuple) else None)
        if array.ndim not in (1, 2):
            got = f"shape {array.shape}" if array.ndim else type(data).__name__
            raise ValueError(f"{name} must hold one value, or one row, for each sample; got {got}.")
        as_objects = object if array.dtype.kind in "OU" else None
        frame = pd.DataFrame(np.ma.getdata(array), dtype=as_objects)
        if np.ma.is_masked(array):
            frame = frame.convert_dtypes() if array.dtype.kind in "biu" else frame
            frame = frame.mask(np.ma.getmaskarray(array).reshape(frame.shape))
        frame = _inferred(frame)
        names = getattr(data, "columns", [None] * frame.shape[1])
    frame = frame.reset_index(drop=True)
    for position in np.flatnonzero([isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes]):
        frame.isetitem(position, plain_column(frame.iloc[:, position]))
    return frame.set_axis(pd.Index(list(names), dtype=object), axis=1)


def take_columns(X: Any, names: str | Iterable[Hashable]) -> pd.DataFrame:
    """Return the named columns or index levels of X."""
    wanted = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not isinstance(X := plain(X), pd.DataFrame):
        raise ValueError(
            f"X must be a DataFrame to look up sensitive_columns={wanted}; got "
            f"{type(X).__name__}. In a Pipeline, keep the names with "
            'set_output(transform="pandas"), or pass sensitive_features instead.'
        )
    if not wanted:
        raise ValueError("sensitive_columns is empty. Name at least one column of X.")
    return pd.concat([_take_column(X, name) for name in wanted], axis=1).set_axis(X.index)


def check_aligned(**named: Any) -> None:
    """Refuse arguments whose rows cannot be paired by position; those that are None are skipped.

    y's index is not checked against X's, since scikit-learn shuffles y with its index to test a
    model. Everything else is then checked against X alone.
    """
    given = {name: data for name, data in named.items() if data is not None}
    lengths = {name: count_rows(name, data) for name, data in given.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(
            f"Found inconsistent numbers of samples: {found}. Select the same rows from each."
        )
    indexed = [name for name, data in given.items() if has_index(data)]
    if any(name.startswith("X") for name in indexed):
        indexed = [name for name in indexed if not name.startswith("y")]
    for name in indexed[1:]:
        first = indexed[0]
        if not _same_rows(given[first].index, given[name].index):
            raise ValueError(
                f"The indexes of {first} and {name} disagree, so pairing their rows by position "
                f"could mix up samples. Reorder with {name}.loc[{first}.index], or pass "
                f"{name}.to_numpy() if the rows are already in the same order."
            )


def has_missing(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """Mark the rows with a NaN, None, pd.NA or blank string in any column."""
    return np.any([is_missing(column) for _, column in frame.items()], axis=0)


def is_missing(column: pd.Series) -> NDArray[np.bool_]:
    missing = column.isna()
    if column.dtype.kind in "OU":
        blanks = [v for v in column.unique() if isinstance(v, str) and v.strip() in _BLANKS]
        missing |= column.isin(blanks)
    return missing.to_numpy(dtype=bool)


def holds_numbers(column: pd.Series) -> bool:
    if column.dtype != object:
        return column.dtype.kind in "biuf"
    types = set(map(type, column))
    # np.timedelta64 passes for an integer.
    return np.timedelta64 not in types and all(issubclass(kind, _NUMBER_TYPES) for kind in types)


def without_decimals(column: pd.Series) -> pd.Series:
    """Return a column of Decimals, as databases give them, as floats."""
    is_decimal = column.dtype == object and pd.api.types.infer_dtype(column) == "decimal"
    return column.astype(np.float64) if is_decimal else column


def preview(values: Iterable[Any], limit: int = 5) -> str:
    """Show the first few values, for an error message."""
    values = [str(value) if isinstance(value, np.str_) else value for value in values]
    shown = _inferred(pd.Series(values, dtype=object)).tolist()
    return ", ".join(map(repr, shown[:limit])) + (", ..." if len(shown) > limit else "")


def count_rows(name: str, data: Any) -> int:
    if shape := getattr(data, "shape", None):
        return shape[0]
    return len(data if isinstance(data, list | tuple) else as_frame(data, name))


def _inferred(data: Any) -> Any:
    try:
        return data.infer_objects()
    except UnicodeEncodeError:  # pyarrow, in which pandas keeps text, takes no lone surrogate
        return data


def _take_column(X: pd.DataFrame, name: Hashable) -> pd.Series | pd.DataFrame:
    if name in X.columns:
        return X[name].reset_index(drop=True)
    levels = [level for level in X.index.names if level is not None] if has_index(X) else []
    if name in levels:
        return pd.Series(X.index.get_level_values(name))
    known = [*X.columns, *levels]
    # The second test finds a name that a ColumnTransformer has prefixed.
    close = get_close_matches(str(name), map(str, known))
    close += [k for k in map(str, known) if k.casefold().split("__")[-1] == str(name).casefold()]
    hint = (
        f"Did you mean {preview(dict.fromkeys(close))}?" if close else f"It has {preview(known)}."
    )
    raise ValueError(f"X has no column or index level named {name!r}. {hint}")


def _same_rows(first: pd.Index, second: pd.Index) -> bool:
    # X.set_index("sex", append=True) adds a level that y lacks, and the rows still agree.
    fewer, more = sorted([first, second], key=lambda index: index.nlevels)
    return first.equals(second) or all(
        any(fewer.get_level_values(i).equals(more.get_level_values(j)) for j in range(more.nlevels))
        for i in range(fewer.nlevels)
    )
