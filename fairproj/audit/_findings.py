"""The audit's table in plain words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairproj.audit._comparison import comparison_table
from fairproj.audit._context import Context
from fairproj.audit._inference import Row
from fairproj.audit._verdicts import MET, NOT_MET, UNDECIDED

_MEANINGS = {
    "independence": "the predictions should not vary with the attributes",
    "separation": "among rows with the same y, the predictions should not vary with the attributes",
}
_FEW_ROWS = 30
_SIDES = ["model", "baseline"]


def write_findings(table: pd.DataFrame, criterion: str, context: Context) -> list[str]:
    """The limits come first. With none, the test of the criterion does."""
    first, *others = write_evidence(table, criterion, context)
    summary = [
        *write_verdicts(context),
        *context.get("cautions", []),
        *write_impact(table, context),
        *write_comparison(table, context),
    ]
    return [*summary, first, *others] if context.get("verdicts") else [first, *summary, *others]


def write_verdicts(context: Context) -> list[str]:
    """Return a headline, and then a line for each limit and attribute."""
    if not (rows := context.get("verdicts")):
        return []
    lines = [
        f"{row['limit']} by {row['attribute']}: {row['verdict']}, at {write_reading(row)}."
        for row in rows
    ]
    return [write_headline(rows), *lines]


def write_headline(verdicts: list[Row]) -> str:
    counts = Counter(row["verdict"] for row in verdicts)
    if counts[MET] == len(verdicts):
        return "Every limit is met."
    tally = "; ".join(f"{v}: {counts[v]}" for v in (NOT_MET, UNDECIDED, MET) if counts[v])
    lead = "A limit is not met" if counts[NOT_MET] else "These rows do not settle every limit"
    return f"{lead} ({tally})."


def write_reading(verdict: Row) -> str:
    if pd.isna(verdict["achieved"]):
        return "an undefined value"
    return "{achieved:.3f} ({lower:.3f} to {upper:.3f})".format(**verdict)


def write_impact(table: pd.DataFrame, context: Context) -> list[str]:
    lines = [context["selection"]] if context.get("selection") else []
    ratios = table[table["metric"] == "impact ratio"].dropna(subset="estimate")
    lowest = ratios.sort_values("estimate", kind="stable").drop_duplicates("attribute").sort_index()
    for _, row in lowest.iterrows():
        of_class = f" for class {row['output']}" * bool(row["output"])
        lines.append(
            f"By {row['attribute']}, the lowest impact ratio{of_class} is that of {row['group']}: "
            f"{write_figure(row)}."
        )
    return lines


def write_comparison(table: pd.DataFrame, context: Context) -> Iterator[str]:
    if "comparison" not in context:
        return
    comparison = comparison_table(table)
    if context["comparison"]:
        yield context["comparison"]
    for _, row in comparison[comparison["attribute"] == ""].iterrows():
        yield f"The {row['metric']} is {_against(row)}, a change of {write_side(row, 'change')}."
    ratios = comparison[comparison["metric"] == "impact ratio"]
    for name, rows in ratios.groupby("attribute", sort=False):
        yield f"By {name}, the lowest impact ratio is {_against(rows[_SIDES].min())}."
    if ratios.empty:
        correlations = comparison[comparison["metric"] == "correlation"]
        for name, rows in correlations.groupby("attribute", sort=False):
            yield f"With {name}, the largest correlation is {_against(rows[_SIDES].abs().max())}."
    yield from _largest_swaps(comparison[comparison["metric"] == "selection rate"])


def _against(row: pd.Series) -> str:
    ours, theirs = (write_side(row.filter(["metric", side]), side) for side in _SIDES)
    return f"{ours} against the baseline's {theirs}"


def _largest_swaps(rates: pd.DataFrame) -> Iterator[str]:
    nets = rates["swapped_in"] - rates["swapped_out"]
    for place in nets[nets != 0].abs().groupby(rates["attribute"], sort=False).idxmax():
        row = rates.loc[place]
        of_class = f" for class {row['output']}" * bool(row["output"])
        yield (
            f"By {row['attribute']}, the largest net swap{of_class} is in {row['group']}: "
            f"{row['swapped_in']:,} rows are selected only by the model, and "
            f"{row['swapped_out']:,} only by the baseline."
        )


def write_side(row: pd.Series, side: str) -> str:
    """Write the model's, the baseline's or the change's figure in a row of the comparison."""
    ends = {end: row.get(f"{side}_{end}", np.nan) for end in ("low", "high")}
    return write_figure(pd.Series({"metric": row.get("metric", ""), "estimate": row[side], **ends}))


def write_evidence(table: pd.DataFrame, criterion: str, context: Context) -> list[str]:
    """Return what the tests of exact independence or separation found, and the quality."""
    verdicts = {row["verdict"] for row in context.get("verdicts", [])}
    quality = [
        f"{row['metric']} {write_figure(row)}"
        for _, row in table[table["section"] == "quality"].iterrows()
    ]
    return [
        _dependence(table, criterion, is_allowed=bool(verdicts) and NOT_MET not in verdicts),
        *([f"Quality: {'; '.join(quality)}."] if quality else []),
        *_wholes(table[table["metric"].str.startswith("multiple correlation")]),
        *_hidden(table),
        *_departures(table[table["flagged"] & (table["section"] != "recovery")]),
        *_recoveries(table[table["section"] == "recovery"], criterion),
        *(
            f"By {row['attribute']}, a model of the code has a parity gap of {write_figure(row)}."
            for _, row in table[table["section"] == "leakage"].iterrows()
        ),
        *_small_groups(table[table["section"] == "groups"]),
    ]


def _dependence(table: pd.DataFrame, criterion: str, *, is_allowed: bool) -> str:
    test = f"{criterion} ({_MEANINGS[criterion]})"
    if table["flagged"].any() and is_allowed:
        return (
            f"The predictions show some departure from exact {test}. A limit allows some "
            "departure, so this does not change any verdict."
        )
    if table["flagged"].any():
        return f"The model departs from {test} by more than sampling noise explains."
    metric = "correlation" if criterion == "independence" else "correlation given y"
    ends = table.loc[table["metric"] == metric, ["low", "high"]]
    if ends.empty:
        return f"Without y, these rows cannot test {test}."
    bound = ends.abs().fillna(1).max(axis=None)
    return (
        f"These rows show no departure from {test} beyond what sampling noise explains. That is "
        f"not proof of fairness: they cannot rule out a {metric} of up to {bound:.2f}."
    )


def _wholes(multiple: pd.DataFrame) -> Iterator[str]:
    for name, rows in multiple.groupby("attribute", sort=False):
        largest = rows.sort_values("estimate").drop_duplicates("metric", keep="last").sort_index()
        figures = (
            f"the {row['metric']} is {row['estimate']:.3f}{_by_chance(row)}"
            for _, row in largest.iterrows()
        )
        yield (f"For {name} as a whole, {'; '.join(figures)}.")


def _hidden(table: pd.DataFrame) -> Iterator[str]:
    """Name a correlation that is plainly larger once the other attributes are fixed."""
    plain = table[table["metric"] == "correlation"].groupby("attribute")["estimate"]
    partial = table[table["section"] == "partial"]
    least = np.maximum(partial["low"], -partial["high"])
    larger = partial[least > partial["attribute"].map(plain.agg(lambda r: r.abs().max()))]
    larger = larger.sort_values("estimate", key=abs, ascending=False).drop_duplicates("attribute")
    for _, row in larger.sort_index().iterrows():
        yield (
            f"For {_subject(row)}, at fixed values of the other attributes, the correlation grows "
            f"to {write_figure(row)}."
        )


def _subject(row: pd.Series) -> str:
    return row["attribute"] + f" = {row['group']}" * bool(row["group"])


def _by_chance(row: pd.Series) -> str:
    if pd.isna(row["chance"]):
        return ", from too few rows to test"
    return f", where a fair model could show up to {row['chance']:.3f} by chance"


def _departures(flagged: pd.DataFrame) -> Iterator[str]:
    """Name the largest figure of each kind, for each attribute."""
    flagged = flagged[~flagged["metric"].str.startswith("multiple correlation")]
    largest = flagged.sort_values("estimate", key=abs, ascending=False)
    for _, row in largest.drop_duplicates(["section", "attribute"]).sort_index().iterrows():
        of_class = f" for class {row['output']}" * bool(row["output"])
        figure = f"{write_figure(row)}{_by_chance(row)}"
        yield f"For {_subject(row)}, the {row['metric']}{of_class} is {figure}."


def _recoveries(recovery: pd.DataFrame, criterion: str) -> Iterator[str]:
    for name, rows in recovery.groupby("attribute", sort=False):
        by_source = dict(rows.set_index("output").iterrows())
        y = by_source.pop("y itself", None)
        from_y = "" if y is None else f" and y itself gives {y['estimate']:.3f}"
        for source, row in by_source.items():
            what = "the output of transform" if source == "transform" else source
            if pd.isna(row["estimate"]):
                yield f"{name} varies in too few rows to try to recover it from {what}."
            elif not row["significant"]:
                yield f"A non-linear model did not recover {name} from {what} better than chance."
            else:
                chance = 0.5 if row["metric"] == "AUC" else 0
                allowed = (" Separation allows the part that goes through y.") * (
                    criterion == "separation"
                )
                yield (
                    f"A non-linear model can recover {name} from {what}: {row['metric']} "
                    f"{write_figure(row)}, where chance is {chance}{from_y}.{allowed}"
                )


def _small_groups(groups: pd.DataFrame) -> Iterator[str]:
    if few := int(groups["rows"].between(1, _FEW_ROWS - 1).sum()):
        yield f"{few} of the {len(groups)} figures by group rest on fewer than {_FEW_ROWS} rows."
    if empty := int((groups["rows"] == 0).sum()):
        yield f"{empty} of the rates by group have no rows, and are left out of the gaps."


def write_figure(row: pd.Series) -> str:
    if pd.isna(row["estimate"]):
        return "undefined"
    # A regressor's figures are in y's units, which may be tiny.
    in_units = row["metric"].startswith("mean ")
    estimate, low, high = (
        format(row[name], "z.4g" if in_units else "z.3f") for name in ("estimate", "low", "high")
    )
    return estimate if pd.isna(row["low"]) else f"{estimate} ({low} to {high})"
