"""The one way in for containers: polars and Arrow become pandas, and a mask becomes gaps."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import get_pyarrow, is_polars_lazyframe
from scipy.sparse import issparse

_BY_POSITION = "<position>"


def plain(data: Any) -> Any:
    """Return another library's frame or series as pandas', and a masked array with gaps."""
    if (wrapped := _foreign(data)) is None:
        return unmasked(data)
    index = by_position(len(wrapped))
    if isinstance(wrapped, nw.Series):
        return pd.Series(_values(wrapped), index, name=wrapped.name or None)
    return pd.DataFrame({name: _values(wrapped[name]) for name in wrapped.columns}, index)


def plain_column(column: pd.Series) -> pd.Series:
    """Return a pandas column of an Arrow type as Arrow's own would be read."""
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column
    values = _values(_foreign(get_pyarrow().array(column.array)))
    return pd.Series(values, column.index, name=column.name)


def unmasked(data: Any) -> Any:
    """Return the data with NaN, or among text with None, wherever numpy has masked it."""
    if isinstance(data, list | tuple):
        has_masks = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, data)))
        return [unmasked(item) for item in data] if has_masks else data
    if not isinstance(data, np.ma.MaskedArray):
        return data
    if not np.ma.is_masked(data):
        return data.data
    gaps: dict[str, Any] = {"f": np.nan, "i": np.nan, "u": np.nan}
    gaps |= {"M": np.datetime64("NaT", "s"), "m": np.timedelta64("NaT", "s")}
    gap: Any = gaps.get(data.dtype.kind)
    return np.where(data.mask, gap, data.data)[()]


def for_scikit_learn(X: Any) -> Any:
    """Return X as it came, unless it is masked or Arrow's, which scikit-learn misreads."""
    is_polars = (wrapped := _foreign(X)) is not None and wrapped.implementation.is_polars()
    return X if is_polars else plain(X)


def by_position(n_rows: int) -> pd.Index:
    """Return an index for a container that has none. No other is checked against it."""
    return pd.RangeIndex(n_rows, name=_BY_POSITION)


def has_index(data: Any) -> bool:
    return isinstance(data, pd.Series | pd.DataFrame) and data.index.name != _BY_POSITION


def column_names(X: Any) -> list[Hashable]:
    """Return the names of a frame's columns; anything else has none."""
    frame = X if isinstance(X, pd.DataFrame) else _foreign(X)
    return list(frame.columns) if isinstance(frame, pd.DataFrame | nw.DataFrame) else []


def without(X: Any, columns: list) -> Any:
    """Return X less those of these columns that it has, in the container that it came in."""
    if not (columns and (present := [name for name in column_names(X) if name in columns])):
        return X
    if isinstance(X, pd.DataFrame):
        return X.drop(columns=present)
    return _foreign(X).drop(present).to_native()


def with_index_of(X: Any, result: Any) -> Any:
    """Give a result X's index, if both are pandas objects."""
    are_pandas = hasattr(result, "set_axis") and hasattr(X, "set_axis")
    return result.set_axis(X.index) if are_pandas else result


def take_rows(data: Any, rows: np.ndarray | slice) -> Any:
    """Return some rows by position, in the container that they came in."""
    if isinstance(data, list | tuple):
        return data[rows] if isinstance(rows, slice) else [data[row] for row in rows]
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.iloc[rows]
    if issparse(data):
        return data.tocsr()[rows]
    if (wrapped := _foreign(data)) is not None:
        return wrapped[rows].to_native()
    return data[rows] if hasattr(data, "__getitem__") else np.asarray(data)[rows]


def with_numbers(X: Any, changes: Mapping[int, tuple[np.ndarray, float]]) -> Any:
    """Return a copy of a table. `changes` has, by column, the rows to mark and their new number.

    A column keeps its type if that can hold the number, since a model may insist on it.
    """
    if isinstance(X, np.ndarray):
        are_whole = all(number.is_integer() for _, number in changes.values())
        X = X.astype(float if X.dtype.kind in "iu" and not are_whole else X.dtype)
        for position, (rows, number) in changes.items():
            X[rows, position] = number
        return X
    if isinstance(X, pd.DataFrame):
        X = X.copy()
        for position, (rows, number) in changes.items():
            column = X.iloc[:, position]
            can_hold = column.dtype.kind in ("iuf" if number.is_integer() else "f")
            values = column.to_numpy(dtype=object, copy=True)
            values[rows] = int(number) if number.is_integer() else number
            filled = pd.Series(values) if can_hold else pd.to_numeric(pd.Series(values), "coerce")
            X.isetitem(position, filled.astype(column.dtype if can_hold else float).array)
        return X
    frame = _foreign(X)
    for position, (rows, number) in changes.items():
        column = frame[frame.columns[position]]
        if column.dtype.is_integer() and number.is_integer():
            number = int(number)
        elif not column.dtype.is_float():
            column = column.cast(nw.Float64)
        frame = frame.with_columns(column.scatter(np.flatnonzero(rows), [number] * rows.sum()))
    return frame.to_native()


def _foreign(data: Any) -> Any:
    """Return a frame or a series that is not pandas' in narwhals' wrapping, or else None."""
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list | tuple):
        return None
    if is_polars_lazyframe(data):
        raise ValueError("A LazyFrame has no rows yet. Pass what its collect() returns.")
    if (arrow := get_pyarrow()) and isinstance(data, arrow.Array | arrow.RecordBatch):
        data = arrow.chunked_array([data]) if isinstance(data, arrow.Array) else arrow.table(data)
    wrapped = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def _values(column: Any) -> Any:
    # Column by column, since polars' own way to pandas needs pyarrow.
    dtype = column.dtype
    if dtype == nw.Enum or dtype == nw.Categorical:
        is_arrow = column.implementation.is_pyarrow()
        is_ordered = nw.is_ordered_categorical(column) if is_arrow else dtype == nw.Enum
        levels = column.cat.get_categories().to_list() if is_ordered else None
        return pd.Categorical(column.to_list(), levels, ordered=is_ordered)
    if dtype.is_decimal():
        return column.cast(nw.Float64).to_numpy()
    if dtype.is_integer() and column.null_count():
        return pd.array(column.to_list())
    values = column.to_numpy()
    if dtype.is_nested():
        return np.fromiter(map(_stacked, values), object, len(values))
    return values


def _stacked(cell: Any) -> Any:
    is_nested = isinstance(cell, np.ndarray) and cell.dtype == object
    if is_nested and len(shapes := {np.shape(item) for item in cell}) == 1 and shapes != {()}:
        return np.stack([_stacked(item) for item in cell])
    return cell
