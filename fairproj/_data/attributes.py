"""Sensitive attributes, checked and encoded once for estimators and metrics alike."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairproj._data.frames import as_frame, holds_numbers, is_missing, preview, take_columns
from fairproj._data.partitions import name_levels
from fairproj._data.text import check_text, is_level_a_row, writable_levels
from fairproj._data.times import read_days, unit_of
from fairproj.exceptions import FairnessWarning

_MAX_LEVELS = 100
_MAX_CODE = 60
_LEAST_CODES_USED = 0.75  # a fold, or a study, may lack some sites
_AGE = re.compile(r"(?<![a-z])(age|years?)(?![a-z])", re.IGNORECASE)  # children's look like codes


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
    frame : DataFrame
        The attributes by name, each as floats or as sorted categories.
    given : DataFrame
        The same before any row was left out. `frame` holds the rows at `places` in it.
    """

    kinds: dict[str, str]
    values: NDArray[np.float64]
    columns: list[str]
    owners: list[str]
    frame: pd.DataFrame
    given: pd.DataFrame
    places: np.ndarray

    @classmethod
    def none(cls, n_rows: int) -> Self:
        frame = pd.DataFrame(index=range(n_rows))
        return cls({}, np.empty((n_rows, 0)), [], [], frame, frame, np.arange(n_rows))

    @property
    def indicators(self) -> list[bool]:
        """Whether each column is 0/1."""
        return [self.kinds[owner] != "continuous" for owner in self.owners]

    def take(self, rows: np.ndarray) -> Self:
        frame = self.frame.iloc[rows].reset_index(drop=True)
        return replace(self, values=self.values[rows], frame=frame, places=self.places[rows])

    def taken_from(self, sensitive_features: ArrayLike, places: np.ndarray) -> Self:
        """Remember that these are only some of the rows that the user gave."""
        given = as_frame(sensitive_features, "sensitive_features").set_axis(
            list(self.kinds), axis=1
        )
        return replace(self, given=given.mask(given.apply(is_missing)), places=places)

    def lost(self, names: Sequence[str]) -> list[str]:
        """Name the combinations of levels whose rows have all been left out."""
        if len(self.places) == len(self.given):
            return []
        given = self.given[list(names)].dropna()
        is_kept = pd.Series(given.index.isin(self.places), given.index)
        has_rows = is_kept.groupby([given[name] for name in names], observed=True, sort=False)
        return [
            name_levels(row)
            for row in given[~has_rows.transform("any")].drop_duplicates().to_dict("records")
        ]


def encode_attributes(sensitive_features: ArrayLike, *, allow_missing: bool = False) -> Attributes:
    """Check the attributes and turn them into columns of numbers."""
    kinds, blocks, columns, owners = {}, [], [], []
    frame = read_attributes(sensitive_features, allow_missing=allow_missing)
    for name, column in frame.items():
        kinds[name], block, labels = _encode(name, column)
        blocks.append(np.where(column.isna().to_numpy()[:, None], np.nan, block))
        columns += labels
        owners += [name] * len(labels)
    return Attributes(
        kinds, np.hstack(blocks), columns, owners, frame, frame, np.arange(len(frame))
    )


def read_attributes(
    sensitive_features: ArrayLike, *, allow_missing: bool = False, warn_of_codes: bool = True
) -> pd.DataFrame:
    """Check the attributes and return them by name, each as floats or as sorted categories.

    A caller that takes each whole number for a group has no need to `warn_of_codes`.
    """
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
    read = pd.DataFrame({name: _read(name, frame[name], allow_missing) for name in frame})
    for name, column in read.items():
        if warn_of_codes and _may_be_codes(frame[name], column) and not _AGE.search(name):
            warnings.warn(
                f"Sensitive attribute {name!r} holds the integers {column.min():.0f} to "
                f"{column.max():.0f}, and is read as a number, so only a linear trend along it is "
                "measured, and not differences between its values. If they are codes, as for "
                'sites, pass it with .astype("category"). If it is a number, say so with '
                ".astype(float).",
                FairnessWarning,
                stacklevel=2,
            )
    return read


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


def _read(name: str, column: pd.Series, allow_missing: bool) -> pd.Series:
    if column.dtype == object and not all(map(pd.api.types.is_hashable, column)):
        raise ValueError(
            f"Sensitive attribute {name!r} holds lists or arrays. Give each attribute a column "
            "of its own, with one value a row."
        )
    missing = is_missing(column)
    if missing.all() or (missing.any() and not allow_missing):
        raise ValueError(
            f"Sensitive attribute {name!r} is missing in {missing.sum()} of {len(column)} rows. "
            "Drop those rows, or fill them in. To keep them as they are, use fairproj.audit.audit, "
            "or fit with a limit; both accept an attribute that is known for only some rows."
        )
    present = writable_levels(column[~missing])
    if unit := unit_of(present):
        present = pd.Series(read_days(name, present, unit), present.index)
    read = _read_numbers if holds_numbers(present) else _read_levels
    return read(name, present).reindex(column.index)


def _may_be_codes(given: pd.Series, read: pd.Series) -> bool:
    """Whether a few integers, which repeat, count up from 0 or 1."""
    if read.dtype != np.float64 or pd.api.types.infer_dtype(given.dropna()) != "integer":
        return False
    first, last, used = read.min(), read.max(), read.nunique()
    is_run = first in (0, 1) and used >= _LEAST_CODES_USED * (last - first + 1)
    return is_run and last <= _MAX_CODE and 2 < used <= read.count() / 2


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
    if len(levels) > _MAX_LEVELS or is_level_a_row(len(levels), len(column)):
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
