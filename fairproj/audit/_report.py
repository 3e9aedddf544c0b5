"""The audit's table, and what it amounts to."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from fairproj._text import writable
from fairproj.audit._comparison import comparison_table
from fairproj.audit._context import Context
from fairproj.audit._findings import write_findings
from fairproj.audit._impact import impact_table
from fairproj.audit._inference import Row
from fairproj.audit._page import write_fragment, write_page
from fairproj.audit._verdicts import COLUMNS

_LABELS = ["section", "metric", "output", "attribute", "group"]
_NUMBERS = ["rows", "estimate", "low", "high", "chance", "p_value"]


class AuditReport:
    """What `audit` returns. Print it for the findings; a notebook shows the whole page.

    Attributes
    ----------
    flagged : bool
        Whether the predictions depart from `criterion` by more than sampling explains. It says
        nothing of how much that matters: a model that meets its limits can be flagged, and few
        rows seldom flag anything.
    findings : list of str
        The results in plain words.
    model, criterion : str
    confidence : float

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from fairproj.audit import audit
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = Ridge().fit(X[:200], y[:200])
    >>> report = audit(model, X[200:], y[200:], sensitive_columns="age")
    >>> report.flagged  # the predictions follow age
    True
    >>> report.to_frame().query("section == 'quality'")[["metric", "estimate"]].round(2)
                        metric  estimate
    0                       R²      0.37
    1      mean absolute error     54.05
    2    mean Poisson deviance     25.89
    3  deviance explained (D²)      0.37
    >>> page = report.to_html()
    """

    def __init__(
        self, table: pd.DataFrame, *, model: str, criterion: str, confidence: float
    ) -> None:
        self._table, self.model = table, model
        self.criterion, self.confidence = criterion, confidence
        self.flagged = bool(table["flagged"].any())
        self._context = Context()
        self.findings = write_findings(table, criterion, self._context)

    def _with(self, context: Context) -> Self:
        self._context = context
        self.findings = write_findings(self._table, self.criterion, context)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickled report may have no context.
        vars(self).update({"_context": Context(), **state})

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each limit and attribute: "met", "not met" or "too few rows to tell".

        A limit is met if the whole range from ``lower`` to ``upper`` is within its ``bound``, and
        not met if none of it is.
        """
        return pd.DataFrame(self._context.get("verdicts", []), columns=COLUMNS)

    @property
    def impact(self) -> pd.DataFrame:
        """Each group's count, selection rate, and ratio to the highest rate, with intervals.

        It is empty for a regressor that was given no cut-off.
        """
        return impact_table(self._table)

    @property
    def comparison(self) -> pd.DataFrame:
        """Each figure of the ``model`` beside the ``baseline``'s, and the ``change`` from that.

        A group's selection rate also has the counts ``swapped_in`` and ``swapped_out``: the rows
        that only the model selects, and those that only the baseline does. It is empty if the
        audit had no baseline.
        """
        return comparison_table(self._table)

    def to_frame(self) -> pd.DataFrame:
        """Return every figure, one a row."""
        return self._table.copy()

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return a page that needs no other file and no script, and write it to `path` if given."""
        page = write_page(self._title(), self._repr_html_())
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def _repr_html_(self) -> str:
        parts = self._title(), self.findings, self._table, self._context, self.confidence
        return writable(write_fragment(*parts))

    def __repr__(self) -> str:
        return writable("\n- ".join([self._title(), *self.findings]))

    def _title(self) -> str:
        n_rows = self._context.get("rows", self._table["rows"].iloc[0])
        return writable(f"Audit of {self.model} on {n_rows:,} rows")


def tabulate(rows: list[Row], criterion: str, confidence: float) -> pd.DataFrame:
    given = pd.DataFrame(rows)
    table = given.reindex(columns=[*_LABELS, *_NUMBERS])
    table[_LABELS] = table[_LABELS].astype(object).fillna("")
    judged = given["tests"] == criterion
    # Corrected apart, so that figures which are only reported cost the verdict no power.
    adjusted = table["p_value"].groupby(judged).transform(_holm)
    table["significant"] = adjusted <= 1 - confidence
    table["flagged"] = table["significant"] & judged
    return table


def _holm(p_values: pd.Series) -> pd.Series:
    ordered = p_values.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().reindex(p_values.index)
