"""The audit's table in plain words."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

_MEANINGS = {
    "independence": "the predictions should not vary with the attributes",
    "separation": "among rows with the same y, the predictions should not vary with the attributes",
}
_FEW_ROWS = 30


def write_findings(table: pd.DataFrame, criterion: str) -> list[str]:
    quality = table[table["section"] == "quality"]
    return [
        _verdict(table, criterion),
        "Quality: "
        + "; ".join(f"{r['metric']} {write_figure(r)}" for _, r in quality.iterrows())
        + ".",
        *_departures(table[table["flagged"] & (table["section"] != "recovery")]),
        *_recoveries(table[table["section"] == "recovery"], criterion),
        *_small_groups(table[table["section"] == "groups"]),
    ]


def _verdict(table: pd.DataFrame, criterion: str) -> str:
    test = f"{criterion} ({_MEANINGS[criterion]})"
    if table["flagged"].any():
        return f"The model departs from {test} by more than sampling explains."
    metric = "correlation" if criterion == "independence" else "correlation given y"
    bound = table.loc[table["metric"] == metric, ["low", "high"]].abs().max(axis=None)
    return (
        f"These rows show no departure from {test} beyond what sampling explains. That is not "
        f"proof: they cannot rule out a {metric} of up to {bound:.2f}."
    )


def _departures(flagged: pd.DataFrame) -> Iterator[str]:
    """Name the largest figure of each kind, for each attribute."""
    largest = flagged.sort_values("estimate", key=abs, ascending=False)
    for _, row in largest.drop_duplicates(["section", "attribute"]).sort_index().iterrows():
        subject = row["attribute"] + f" = {row['group']}" * bool(row["group"])
        of_class = f" for class {row['output']}" * bool(row["output"])
        yield (
            f"{subject}: the {row['metric']}{of_class} is {write_figure(row)}, where sampling "
            f"alone gives up to {row['chance']:.3f}."
        )


def _recoveries(recovery: pd.DataFrame, criterion: str) -> Iterator[str]:
    for name, rows in recovery.groupby("attribute", sort=False):
        by_source = dict(rows.set_index("output").iterrows())
        from_y = by_source.pop("y itself")
        for source, row in by_source.items():
            what = "the output of transform" if source == "transform" else source
            if pd.isna(row["estimate"]):
                yield f"{name} varies in too few rows to try to recover it from {what}."
            elif not row["significant"]:
                yield f"A non-linear model did not recover {name} from {what} better than chance."
            else:
                chance = 0.5 if row["metric"] == "AUC" else 0
                allowed = " Separation allows some of this." * (criterion == "separation")
                yield (
                    f"A non-linear model can recover {name} from {what}: {row['metric']} "
                    f"{write_figure(row)}, where chance is {chance} and y itself gives "
                    f"{from_y['estimate']:.3f}.{allowed}"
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
