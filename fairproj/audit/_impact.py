"""The impact table: each group's count, selection rate and ratio, side by side."""

from __future__ import annotations

import numpy as np
import pandas as pd

_FIGURE = ["estimate", "low", "high"]


def impact_table(table: pd.DataFrame) -> pd.DataFrame:
    """Gather it from the audit's table, in which each metric lists the groups in the same order."""
    counts = table[table["metric"] == "selected"]
    impact = counts[["attribute", "group", "output", "rows"]].reset_index(drop=True)
    impact["selected"] = counts["estimate"].to_numpy(dtype=int)
    known = (counts["section"] == "impact").to_numpy()
    rates, ratios = np.full((2, len(counts), len(_FIGURE)), np.nan)
    if len(counts):
        rates[:] = table.loc[table["metric"] == "selection rate", _FIGURE]
        ratios[known] = table.loc[table["metric"] == "impact ratio", _FIGURE]
    impact[["rate", "rate_low", "rate_high"]] = rates
    impact[["ratio", "ratio_low", "ratio_high"]] = ratios
    return impact.assign(known=known)
