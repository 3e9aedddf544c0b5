"""Targets and sensitive attributes, checked and encoded once for estimators and metrics alike."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

# Numbers with more distinct values than this are measurements, not codes for groups.
MAX_NUMERIC_LEVELS = 20
_MAX_LEVELS = 100

# Blank fields, and what a missing value turns into when it is cast to text.
_BLANKS = {"", "nan", "NaN", "<NA>"}
_PLACEHOLDER = r"(?i)[?.\-]*|n/?a|#n/a|nan|<na>|null|missing"
_NUMBER = r"[-+]?[$€£]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)? ?[%€]?"
_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d{4}-\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4})(?:[ T].*)?"
)
_NUMBER_TYPES = (Real, Decimal, np.bool_)
_TIME_TYPES = (date, time, timedelta, np.datetime64, np.timedelta64, pd.Period)


@dataclass(frozen=True)
class Attributes:
    """Sensitive attributes as columns of numbers.

    Attributes
    ----------
    kinds : dict of str to {"continuous", "binary", "categorical"}
        The kind of each attribute, by name.
    values : ndarray of shape (n_samples, n_columns)
        Raw values for a continuous attribute, an indicator of the later level for a binary one,
        and an indicator of each level for a categorical one. NaN where the attribute is missing.
    columns : list of str
        A label for each column: the attribute's name, or ``"race=Asian"`` for a level.
    owners : list of str
        The attribute that each column belongs to.
    """

    kinds: dict[str, str]
    values: NDArray[np.float64]
    columns: list[str]
    owners: list[str]


def encode_attributes(sensitive_features: ArrayLike, *, allow_missing: bool = False) -> Attributes:
    """Check the attributes and turn them into columns of numbers."""
    kinds, blocks, columns, owners = {}, [], [], []
    for name, column in read_attributes(sensitive_features, allow_missing=allow_missing).items():
        kinds[name], block, labels = _encode(name, column)
        blocks.append(np.where(column.isna().to_numpy()[:, None], np.nan, block))
        columns += labels
        owners += [name] * len(labels)
    return Attributes(kinds, np.hstack(blocks), columns, owners)


def read_attributes(sensitive_features: ArrayLike, *, allow_missing: bool = False) -> pd.DataFrame:
    """Check the attributes and return them by name, each as floats or as sorted categories."""
    frame = as_frame(sensitive_features, "sensitive_features")
    if frame.empty:
        raise ValueError(
            f"sensitive_features is empty (shape {frame.shape}). Pass one row for each sample "
            "and one column for each attribute."
        )
    frame.columns = [f"s{i}" if name is None else str(name) for i, name in enumerate(frame)]
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise ValueError(
            f"Sensitive attributes have duplicate names: {preview(repeated)}. Drop or rename them."
        )
    return pd.DataFrame({name: _read(name, frame[name], allow_missing) for name in frame})


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> NDArray[np.float64] | None:
    """Check the weights and return them as a new array; None stays None."""
    if sample_weight is None:
        return None
    given = np.asarray(sample_weight)
    if given.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {given.shape}, but there are {n_rows} rows. Pass one weight "
            f"a row, with shape ({n_rows},)."
        )
    present = pd.Series(given).dropna()
    if not _holds_numbers(present):
        raise ValueError(
            f"sample_weight must hold numbers; got {preview(present.unique()[:6])}. Convert it "
            "with pd.to_numeric."
        )
    weights = present.astype(np.float64).reindex(range(n_rows)).to_numpy(copy=True)
    if n_bad := (~np.isfinite(weights)).sum():
        raise ValueError(
            f"sample_weight is NaN or infinite in {n_bad} of {n_rows} rows. Give those rows a "
            "finite weight, or 0 to leave them out."
        )
    if n_negative := (weights < 0).sum():
        raise ValueError(
            f"Negative values in sample_weight: {n_negative} of {n_rows} rows. A weight says how "
            "often a row counts, so use 0 to leave one out."
        )
    if not weights.any():
        raise ValueError(
            "Every weight in sample_weight is zero, so no row counts. Give at least one row a "
            "positive weight."
        )
    return weights


def as_frame(data: Any, name: str) -> pd.DataFrame:
    """Return an array-like as a new frame, indexed by position, with None for unnamed columns."""
    if isinstance(data, Mapping):
        raise ValueError(
            f"{name} is a dict, which cross-validation cannot split by row. "
            f"Pass pd.DataFrame({name})."
        )
    if isinstance(data, pd.MultiIndex):
        frame, names = data.to_frame(allow_duplicates=True), data.names
    elif isinstance(data, pd.DataFrame):
        frame, names = data, data.columns
    elif isinstance(data, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        frame, names = pd.Series(data).to_frame(), [getattr(data, "name", None)]
    else:
        # Without dtype=object, one string in a list would turn its numbers and NaNs into text.
        array = np.asanyarray(data, dtype=object if isinstance(data, list | tuple) else None)
        if array.ndim not in (1, 2):
            got = f"shape {array.shape}" if array.ndim else type(data).__name__
            raise ValueError(f"{name} must hold one value, or one row, a sample; got {got}.")
        frame = pd.DataFrame(array).infer_objects()
        names = getattr(data, "columns", [None] * frame.shape[1])
    return frame.reset_index(drop=True).set_axis(pd.Index(list(names), dtype=object), axis=1)


def take_columns(X: Any, names: str | Iterable[Hashable]) -> pd.DataFrame:
    """Return the named columns or index levels of X."""
    wanted = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not isinstance(X, pd.DataFrame):
        raise ValueError(
            f"X must be a DataFrame to look up sensitive_columns={wanted}; got "
            f"{type(X).__name__}. In a Pipeline, keep the names with "
            'set_output(transform="pandas"), or pass sensitive_features instead.'
        )
    if not wanted:
        raise ValueError("sensitive_columns is empty. Name at least one column of X.")
    return pd.concat([_take_column(X, name) for name in wanted], axis=1).set_axis(X.index)


def find_attributes(X: Any, sensitive_features: Any, sensitive_columns: Any, model: Any) -> Any:
    """Return the attributes as given, or by name: failing both, from the model's own columns."""
    if sensitive_features is not None:
        if sensitive_columns is not None:
            raise ValueError("Pass sensitive_features or sensitive_columns, not both.")
        return sensitive_features
    if sensitive_columns is None:
        sensitive_columns = getattr(model, "sensitive_columns", None)
    if sensitive_columns is None:
        raise ValueError("There are no attributes for these rows. Pass their sensitive_features.")
    return take_columns(X, sensitive_columns)


def check_aligned(**named: Any) -> None:
    """Refuse arguments whose rows cannot be paired by position; those that are None are skipped."""
    given = {name: data for name, data in named.items() if data is not None}
    lengths = {name: _n_rows(name, data) for name, data in given.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(
            f"Found inconsistent numbers of samples: {found}. Select the same rows from each."
        )
    indexed = [name for name, data in given.items() if isinstance(data, pd.Series | pd.DataFrame)]
    for name in indexed[1:]:
        first = indexed[0]
        if not _same_rows(given[first].index, given[name].index):
            raise ValueError(
                f"The indexes of {first} and {name} disagree, so pairing their rows by position "
                f"could mix up samples. Reorder with {name}.loc[{first}.index], or pass "
                f"{name}.to_numpy() if the rows are already in the same order."
            )


def check_text(name: Hashable, column: pd.Series) -> None:
    """Refuse a non-numeric column that holds dates, or numbers read as text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    levels = pd.Series(column.dropna().unique())
    types = set(map(type, levels.to_numpy()))
    if any(issubclass(kind, _TIME_TYPES) for kind in types):
        raise _date_error(name, levels)
    if not any(issubclass(kind, str) for kind in types):
        return

    # A sample of the levels tells what they are; only their number needs all of them.
    text = levels.iloc[:: max(1, len(levels) // 1000)].astype(str).str.strip()
    many = len(levels) > MAX_NUMERIC_LEVELS or _is_level_a_row(len(levels), len(column))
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


def is_unlabelled(y: ArrayLike, *, classes: bool) -> NDArray[np.bool_]:
    """Mark the rows whose target is missing or, for class labels, is -1."""
    frame = as_frame(y, "y")
    unlabelled = has_missing(frame)
    if classes:
        # NumPy turns the -1 among string labels into "-1".
        unlabelled |= frame.astype(object).isin([-1, "-1"]).any(axis=1).to_numpy()
    return unlabelled


def has_missing(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """Mark the rows with a NaN, None, pd.NA or blank string in any column."""
    return np.any([_is_missing(column) for _, column in frame.items()], axis=0)


def preview(values: Iterable[Any], limit: int = 5) -> str:
    """Show the first few values, for an error message."""
    shown = pd.Series(list(values), dtype=object).infer_objects().tolist()
    return ", ".join(map(repr, shown[:limit])) + (", ..." if len(shown) > limit else "")


def _read(name: str, column: pd.Series, allow_missing: bool) -> pd.Series:
    if column.dtype == object and not all(map(pd.api.types.is_hashable, column)):
        raise ValueError(
            f"Sensitive attribute {name!r} holds lists or arrays. Give each attribute a column "
            "of its own, with one value a row."
        )
    missing = _is_missing(column)
    if missing.all() or (missing.any() and not allow_missing):
        raise ValueError(
            f"Sensitive attribute {name!r} is missing in {missing.sum()} of {len(column)} rows. "
            'Drop those rows, or fill them in, for instance with a level "unknown".'
        )
    present = column[~missing]
    read = _read_numbers if _holds_numbers(present) else _read_levels
    return read(name, present).reindex(column.index)


def _holds_numbers(column: pd.Series) -> bool:
    if column.dtype != object:
        return column.dtype.kind in "biuf"
    types = set(map(type, column))
    # np.timedelta64 passes for an integer.
    return np.timedelta64 not in types and all(issubclass(kind, _NUMBER_TYPES) for kind in types)


def _read_numbers(name: str, column: pd.Series) -> pd.Series:
    numbers = column.astype(np.float64)
    if n_infinite := np.isinf(numbers).sum():
        raise ValueError(
            f"Sensitive attribute {name!r} holds infinity in {n_infinite} of {len(column)} rows. "
            "Drop those rows, or clip the values."
        )
    return numbers


def _read_levels(name: str, column: pd.Series) -> pd.Series:
    check_text(name, column)
    categorical = column.astype("category").cat.remove_unused_categories()
    levels = categorical.cat.categories
    if len(levels) > _MAX_LEVELS or _is_level_a_row(len(levels), len(column)):
        raise ValueError(
            f"Sensitive attribute {name!r} has {len(levels)} levels in {len(column)} rows, like "
            f"an ID. Leave it out, or merge its levels into at most {_MAX_LEVELS} larger groups."
        )
    spellings = pd.Index([" ".join(str(level).casefold().split()) for level in levels])
    if spellings.has_duplicates:
        raise ValueError(
            f"Sensitive attribute {name!r} has levels that look alike: "
            f"{preview(levels[spellings.duplicated(keep=False)], limit=10)}. Merge them, for "
            "instance with .str.strip().str.lower(), or give them distinct names."
        )
    if categorical.cat.ordered:
        return categorical
    # factorize sorts levels of mixed types too.
    return categorical.cat.reorder_categories(levels.factorize(sort=True)[1])


def _encode(name: str, column: pd.Series) -> tuple[str, NDArray, list[str]]:
    """Return the kind of a checked attribute, its columns and their labels."""
    codes, levels = column.factorize(sort=True)
    if len(levels) == 2:
        return "binary", codes[:, None], [name]
    if column.dtype == np.float64:
        return "continuous", column.to_numpy()[:, None], [name]
    indicators = codes[:, None] == np.arange(len(levels))
    return "categorical", indicators, [f"{name}={level}" for level in levels]


def _is_missing(column: pd.Series) -> NDArray[np.bool_]:
    missing = column.isna()
    if column.dtype.kind in "OU":
        blanks = [v for v in column.unique() if isinstance(v, str) and v.strip() in _BLANKS]
        missing |= column.isin(blanks)
    return missing.to_numpy(dtype=bool)


def _is_level_a_row(n_levels: int, n_rows: int) -> bool:
    # A handful of rows may well all differ.
    return n_levels >= 10 and n_levels > n_rows / 2


def _date_error(name: Hashable, levels: pd.Series) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates or durations, such as {levels.iloc[0]}. Convert it to a "
        "number, such as an age in years or the days since a start, or leave it out."
    )


def _take_column(X: pd.DataFrame, name: Hashable) -> pd.Series | pd.DataFrame:
    if name in X.columns:
        return X[name].reset_index(drop=True)
    levels = [level for level in X.index.names if level is not None]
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


def _n_rows(name: str, data: Any) -> int:
    if shape := getattr(data, "shape", None):
        return shape[0]
    return len(data if isinstance(data, list | tuple) else as_frame(data, name))


def _same_rows(first: pd.Index, second: pd.Index) -> bool:
    # X.set_index("sex", append=True) adds a level that y lacks, and the rows still agree.
    fewer, more = sorted([first, second], key=lambda index: index.nlevels)
    return first.equals(second) or all(
        any(fewer.get_level_values(i).equals(more.get_level_values(j)) for j in range(more.nlevels))
        for i in range(fewer.nlevels)
    )
