"""The limits, set against the table's own figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fairproj.audit._findings import write_figure
from fairproj.audit._inference import Row
from fairproj.limits import Limit


def adopt_ranges(table: pd.DataFrame, verdicts: Sequence[Row]) -> None:
    """Give a figure that a verdict rests on that verdict's range, so that it has no second one."""
    for verdict in sorted(verdicts, key=lambda row: row["confidence"]):
        metric = verdict["metric"].replace("largest |correlation|", "correlation")
        rows = table[(table["metric"] == metric) & (table["attribute"] == verdict["attribute"])]
        ends = np.array([verdict["lower"], verdict["upper"]])
        # A signed correlation whose size may be 0 may have either sign, which that range hides.
        if metric == verdict["metric"] or ends.all():
            same = rows["estimate"][np.isclose(rows["estimate"].abs(), verdict["achieved"])]
            for place, estimate in same.items():
                table.loc[place, ["low", "high"]] = -ends[::-1] if estimate < 0 else ends


def find_beyond(
    table: pd.DataFrame, limits: Sequence[Limit], verdicts: Sequence[Row]
) -> dict[int, str]:
    """Return the places of the figures that are beyond their own bound or, with none, any."""
    found: dict[int, str] = {}
    for limit in limits:
        alike = [row for row in verdicts if row["metric"] == limit._name]
        own = {row["attribute"] for row in alike if row["limit"] == repr(limit)}
        elsewhere = table["attribute"].isin({row["attribute"] for row in alike} - own)
        values = table["estimate"][(table["metric"] == limit._name) & ~elsewhere].dropna()
        found |= {k: repr(limit) for k, value in values.items() if limit._shortfall(value) > 0}
    return found


def write_uncovered(
    table: pd.DataFrame, limits: Sequence[Limit], verdicts: Sequence[Row]
) -> Iterator[str]:
    """Name the worst of those figures for each attribute or intersection that has no verdict."""
    for limit in {limit._name: limit for limit in sorted(limits, key=_strictness)}.values():
        judged = [row["attribute"] for row in verdicts if row["metric"] == limit._name]
        rows = table.loc[list(find_beyond(table, [limit], verdicts))]
        rows = rows[~rows["attribute"].isin(judged)]
        worst = rows.sort_values("estimate", ascending=limit._is_floor).drop_duplicates("attribute")
        for _, row in worst.sort_index().iterrows():
            of_group = f" for {row['group']}" * bool(row["group"])
            yield (
                f"No limit covers {row['attribute']}, where the {row['metric']}{of_group} is "
                f"{write_figure(row)}. That is beyond the bound of {limit!r}."
            )


def _strictness(limit: Limit) -> float:
    return limit._shortfall(0.5)
