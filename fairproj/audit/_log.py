"""Logged decisions or scores, read as the model that made them would be."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairproj._data.frames import as_frame, has_missing, holds_numbers, preview
from fairproj._data.targets import holds_classes
from fairproj._data.text import MAX_NUMERIC_LEVELS
from fairproj.audit._outputs import Outputs, favoured_column, of_classes, of_numbers

_ROUNDING = 0.005  # of a probability that was logged to two decimals


@dataclass(frozen=True)
class Log:
    values: Any
    name: str  # of the argument that it came in
    is_cut: bool  # whether a cut-off will be applied, which shows that its numbers are scores

    def read(self, y: Any, pos_label: Any, classes: list | None = None) -> Outputs:
        """`classes` are y's, unless they are given. None at all make it a regressor's log."""
        table = self._table()
        classes = _classes_of(y) if classes is None else classes
        if table.shape[1] > 1:
            return self._probabilities(table, classes, y, pos_label)
        if self._holds_decisions(column := table.iloc[:, 0], classes, y, pos_label):
            return self._decisions(column, classes, y, pos_label)
        scores = self._numbers(table)[:, 0]
        if len(classes) == 2:
            return self._scores(scores, classes, y, pos_label)
        if classes and (pos_label is not None or isinstance(classes[-1], str)):
            raise ValueError(
                f"{self.name} has one score a row, but the classes are {preview(classes)}. Pass a "
                "column of probabilities for each class, or a y of two classes."
            )
        # A y of whole numbers is then a count. With no y, the scores are already `pos_label`'s.
        return of_numbers(scores, y, None if y is None else pos_label)

    def _table(self) -> pd.DataFrame:
        table = as_frame(self.values, self.name)
        if not table.shape[1]:
            raise ValueError(f"{self.name} has no columns. Pass the logged decisions or scores.")
        if n_bad := (has_missing(table) | table.isin([np.inf, -np.inf]).any(axis=1)).sum():
            raise ValueError(
                f"{self.name} is missing or infinite in {n_bad} of {len(table)} rows. Fill in what "
                "happened to those rows, or give them a sample_weight of 0 to leave them out."
            )
        return table

    def _holds_decisions(self, column: pd.Series, classes: list, y: Any, pos_label: Any) -> bool:
        if not holds_numbers(column):
            return True
        if (column.astype(float) % 1).any():
            return False
        values = set(column)
        if values <= {0, 1} or (len(classes) == 2 and values <= set(classes)):
            return True
        if self.is_cut or (y is not None and not classes):
            return False
        return len(values) == 2 or values <= set(classes) or (not classes and pos_label in values)

    def _decisions(self, column: pd.Series, classes: list, y: Any, pos_label: Any) -> Outputs:
        column = column.astype(object).infer_objects()
        own = set(column)
        if len(own) > max(MAX_NUMERIC_LEVELS, len(classes)):
            raise ValueError(
                f"{self.name} holds {len(own)} different labels, such as {preview(column, 3)}. "
                "If they are scores, convert them with pd.to_numeric."
            )
        if len({isinstance(label, str) for label in own}) > 1:
            raise ValueError(
                f"{self.name} mixes text and numbers: {preview(column.unique())}. Write each "
                "decision in one way."
            )
        if y is None and not classes:
            # A log in which everybody is declined still has two classes.
            both = {False, True} if column.dtype == bool else {0, 1}
            classes = sorted(both if own <= both else own)
        if not own <= set(classes) or (column.dtype == bool and len(classes) > 2):
            those = f"the classes are {preview(classes)}" if classes else "y is a number"
            raise ValueError(
                f"{self.name} holds the decisions {preview(sorted(own))}, but {those}. Write both "
                f'with the same labels, as {self.name} == "approved" does for a y of 0 and 1, or '
                "leave y out to audit the selection rates alone."
            )
        if len(classes) == 1:
            raise ValueError(
                f"{self.name} is {classes[0]!r} in every row. Pass booleans, which are True "
                "where the decision is favourable."
            )
        self._check_favoured(classes, pos_label)
        return of_classes(column, pd.Categorical(column), classes, y, pos_label, "", "the log")

    def _scores(self, scores: np.ndarray, classes: list, y: Any, pos_label: Any) -> Outputs:
        """They are the favourable class's, as in scikit-learn's curves, and decide nothing."""
        self._check_favoured(classes, pos_label)
        is_probability = bool(scores.min() >= 0 and scores.max() <= 1)
        both = np.column_stack([1 - scores if is_probability else -scores, scores])
        both = both if favoured_column(classes, pos_label) else both[:, ::-1]
        read = self._by_class(both, classes, y, pos_label)
        read["score_name"] = "probability" if is_probability else "score"
        read["predicted"], read["decided_by"] = read["scores"], ""
        return read

    def _probabilities(self, table: pd.DataFrame, classes: list, y: Any, pos_label: Any) -> Outputs:
        values, names = self._numbers(table), list(table.columns)
        if values.min() < 0 or np.abs(values.sum(1) - 1).max() > _ROUNDING * len(names) + 1e-9:
            raise ValueError(
                f"{self.name} has {len(names)} columns, which are not probabilities that sum to "
                "1. Pass those of every class, or one column of decisions or scores."
            )
        is_named = None not in names and len(set(names)) == len(names)
        if not (is_named and set(classes) <= set(names)):
            has_labels = is_named and names != list(range(len(names)))
            if has_labels or len(classes) not in (0, len(names)):
                raise ValueError(
                    f"The {len(names)} columns of {self.name} cannot be matched with the classes "
                    f"{preview(classes)}. Pass a DataFrame whose columns are named after them."
                )
            names = classes or list(range(len(names)))
        self._check_favoured(names, pos_label)
        order = sorted(range(len(names)), key=names.__getitem__)
        return self._by_class(values[:, order], sorted(names), y, pos_label)

    def _by_class(self, scores: np.ndarray, classes: list, y: Any, pos_label: Any) -> Outputs:
        likeliest = np.array(classes, dtype=object)[scores.argmax(1)]
        decider = "the highest logged probability"
        read = of_classes(likeliest, scores, classes, y, pos_label, "probability", decider)
        if len(classes) == 2:  # they mirror each other, even where rounding hides that
            read["outputs"] = read["outputs"].iloc[:, -1:]
        return read

    def _numbers(self, table: pd.DataFrame) -> np.ndarray:
        if not all(holds_numbers(column) for _, column in table.items()):
            raise ValueError(
                f"{self.name} has several columns, and not all hold numbers. Pass one column of "
                "decisions or scores, or a probability for each class."
            )
        return table.to_numpy(np.float64)

    def _check_favoured(self, classes: list, pos_label: Any) -> None:
        # The later of two would be "declined", and no model is there to say otherwise.
        if pos_label is None and len(classes) == 2 and isinstance(classes[0], str):
            raise ValueError(
                f"A log does not say which of {preview(classes)} is favourable. Set pos_label to "
                "the favourable class, or pass booleans in which True is favourable."
            )


def _classes_of(y: Any) -> list:
    if y is None:
        return []
    frame = as_frame(y, "y")
    if n_missing := has_missing(frame).sum():
        raise ValueError(
            f"y is missing in {n_missing} of {len(frame)} rows. If only the selected have an "
            "outcome, leave y out: dropping the others would hide who was not selected."
        )
    if frame.shape[1] != 1 or frame.iloc[:, 0].nunique() < 2:
        raise ValueError("y must be one column that varies. Pass one target, or leave y out.")
    labels = set(frame.iloc[:, 0].tolist()) if holds_classes(frame) else set()
    return sorted(labels, key=lambda label: (isinstance(label, str), label))
