"""The audit's table, and what it amounts to."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
import pandas as pd

from fairproj.audit._findings import write_findings
from fairproj.audit._page import write_fragment, write_page
from fairproj.audit._resampling import Row

_LABELS = ["section", "metric", "output", "attribute", "group"]
_NUMBERS = ["rows", "estimate", "low", "high", "chance", "p_value"]


class AuditReport:
    """What `audit` returns. Print it for the findings; a notebook shows the whole page.

    Attributes
    ----------
    flagged : bool
        Whether the predictions depart from `criterion` by more than sampling explains. It says
        nothing of how much that matters, and few rows seldom flag anything.
    findings : list of str
        The results in plain words.
    model, criterion : str
    confidence : float
    """

    def __init__(
        self, table: pd.DataFrame, *, model: str, criterion: str, confidence: float
    ) -> None:
        self._table, self.model = table, model
        self.criterion, self.confidence = criterion, confidence
        self.flagged = bool(table["flagged"].any())
        self.findings = write_findings(table, criterion)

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
        return write_fragment(self._title(), self.findings, self._table, self.confidence)

    def __repr__(self) -> str:
        return "\n- ".join([self._title(), *self.findings])

    def _title(self) -> str:
        return f"Audit of {self.model} on {self._table['rows'].iloc[0]:,} rows"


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
