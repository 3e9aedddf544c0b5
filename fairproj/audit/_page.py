"""The audit as HTML. Every text that can come from a user is escaped."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

import pandas as pd

from fairproj.audit._comparison import comparison_table
from fairproj.audit._context import Context
from fairproj.audit._figures import draw_figures
from fairproj.audit._findings import write_figure, write_reading, write_side
from fairproj.audit._impact import impact_table
from fairproj.audit._inference import Row
from fairproj.audit._verdicts import MET, NOT_MET, UNDECIDED

_STYLE = """
& { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; overflow-wrap: anywhere; }
& h1 { font-size: 1.6rem; }
& h2 { font-size: 1.15rem; margin: 2rem 0 0.2rem; }
& p, & figcaption { margin: 0.2rem 0 0.6rem; opacity: 0.8; }
& .headline { font-size: 1.2rem; font-weight: 600; opacity: 1; }
& .headline, & .caution { padding: 0.4rem 0.8rem; border-left: 5px solid var(--tone, #888);
  background: #8881; }
& .met { --tone: #1a8547; } & .missed { --tone: #d1342f; } & .open { --tone: #a86f00; }
& td strong { color: var(--tone); white-space: nowrap; }
& table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
& th, & td { padding: 0.2rem 1.2rem 0.2rem 0; text-align: left; border-bottom: 1px solid #8884; }
& th { overflow-wrap: normal; }
& .subject { margin-top: 1rem; font-size: 0.9em; }
& .subject th { white-space: nowrap; vertical-align: top; }
& table + table { margin-top: 1.2rem; }
& .verdicts { margin-bottom: 0.6rem; }
& .verdicts td { overflow-wrap: break-word; }
& .verdicts tr:has(+ .note) td { border: 0; }
& .note td { padding: 0 0 0.3rem 1.2rem; font-size: 0.9em; opacity: 0.8; }
& figure { margin: 1.2rem 0; break-inside: avoid; }
& figure th, & figure td { padding: 0 2.2rem 0 0; border: 0; }
& figure td:first-child { width: 10rem; }
& svg { display: block; max-width: 100%; overflow: visible; font-size: 12px; fill: currentColor; }
""".replace("&", ".fairproj-audit")
_TONES = {NOT_MET: "missed", UNDECIDED: "open", MET: "met"}  # the worst first
_VERDICTS = (
    "A limit is met if the whole range is within its bound, and not met if none of it is. "
    "Otherwise there are too few rows to tell. Each end of the range is a one-sided confidence "
    "bound, at the level shown, for the population that these rows came from."
)
_IMPACT = (
    "The impact ratio is a group's selection rate divided by the highest group's. Intervals are "
    "two-sided, at {level} confidence, except that a figure with a verdict shows the same range "
    "as in the table of verdicts."
)
_BASELINE = (
    "A change is the audited model's figure minus the baseline's. Intervals are at {level} "
    "confidence, except that a figure with a verdict shows that verdict's range. The interval for "
    "a change in quality is paired, since both models are judged on the same rows."
)
_SECTIONS = {
    "quality": (
        "Quality",
        "Intervals are at {level} confidence. They allow for the sampling of these rows, and not "
        "for retraining the model.",
    ),
    "correlations": (
        "Correlations",
        "These are Pearson's r. A correlation given y is that of a classifier's decisions, with y "
        "regressed out of both sides. A multiple correlation takes all of an attribute's levels "
        "together. A fair model stays under the figure in the column “Sampling alone” {level} of "
        "the time.",
    ),
    "partial": (
        "Partial correlations",
        "Each attribute's correlation, with all the other attributes regressed out of both sides.",
    ),
    "gaps": (
        "Gaps between groups",
        "Each gap is the largest difference in a rate between two groups. The equalized odds gap "
        "is the {odds} of those in the true and the false positive rate.",
    ),
    "recovery": (
        "Can the attributes be recovered?",
        "A zero correlation is not independence. A random forest was trained on some of the rows "
        "to guess each attribute, and scored on the others. Chance is an AUC of 0.5, or an R² of "
        "0.",
    ),
    "leakage": (
        "What could another model do with the code?",
        "The code is the output of transform, or the input of a Pipeline's last step. The figure "
        "is the largest gap in selection rates that a linear model, a forest and a network reached "
        "when they tried to tell the groups apart. A better model may reach more.",
    ),
    "groups": ("By group", "Continuous attributes are cut at their quartiles."),
    "unknown": ("Rows with an unknown attribute", "They enter none of that attribute's figures."),
}


def write_page(title: str, fragment: str) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<title>{escape(title)}</title></head><body style="margin: 2rem">{fragment}</body></html>'
    )


def write_fragment(
    title: str, findings: list[str], table: pd.DataFrame, context: Context, confidence: float
) -> str:
    level, impact = f"{100 * confidence:g}%", impact_table(table)
    verdicts, cautions = context.get("verdicts", []), context.get("cautions", [])
    tone = next((_TONES[v] for v in _TONES if any(row["verdict"] == v for row in verdicts)), "")
    headline = findings[:1] if verdicts or impact.empty else []
    selection = context.get("selection", "")
    parts = [f"<style>{_STYLE}</style><h1>{escape(title)}</h1>"]
    parts += [f'<p class="headline {tone}">{escape(line)}</p>' for line in headline]
    parts += [f'<p class="caution open">{escape(line)}</p>' for line in cautions]
    parts.append(_subject_table(context.get("subject", {})))
    if verdicts:
        parts.append(f"<h2>Verdicts</h2><p>{_VERDICTS}</p>{_verdict_table(verdicts)}")
    marks = {place: f"beyond {limit}" for place, limit in context.get("beyond", {}).items()}
    rest = table = table.assign(mark=pd.Series(marks, table.index, dtype=object).fillna(""))
    if len(impact):
        parts.append(f"<h2>Impact</h2><p>{escape(selection)} {_IMPACT.format(level=level)}</p>")
        impact["mark"] = ""
        impact.loc[impact["known"], "mark"] = list(table["mark"][table["metric"] == "impact ratio"])
        parts.append(_to_html(_by_impact(impact)))
        # The impact table has shown these.
        rest = table[~table["metric"].isin(["selected", "selection rate"])]
    if (swaps := context.get("comparison")) is not None:
        note = f"{escape(swaps)} {_BASELINE.format(level=level)}"
        parts.append(f"<h2>Beside the baseline</h2><p>{note}</p>")
        parts += map(_to_html, _by_comparison(comparison_table(table)))
    parts.append(draw_figures(table, context.get("histograms", []), level))
    others = [line for line in findings if line not in [*headline, *cautions, selection, swaps]]
    parts.append(f"<h2>Findings</h2>{_list(others)}")
    odds = "larger" if "subject" in context else "mean"  # a report with no subject stores the mean
    for section, (heading, note) in _SECTIONS.items():
        if len(rows := rest[rest["section"] == section]):
            shown = _by_group(rows) if section in ("groups", "unknown") else _by_figure(rows)
            parts.append(
                f"<h2>{heading}</h2><p>{note.format(level=level, odds=odds)}</p>{_to_html(shown)}"
            )
    # The classes keep a notebook from typesetting a name that holds dollar signs.
    return f'<div class="fairproj-audit tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _list(lines: list[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"


def _to_html(shown: pd.DataFrame) -> str:
    shown = shown.loc[:, (shown != "").any()]
    # pandas would cut long names short.
    with pd.option_context("display.max_colwidth", None):
        return shown.to_html(index=False, border=0, escape=True, justify="left")


def _subject_table(subject: dict[str, str]) -> str:
    lines = (f"<tr><th>{name}</th><td>{escape(text)}</td></tr>" for name, text in subject.items())
    return f'<table class="subject">{"".join(lines)}</table>'


def _verdict_table(verdicts: list[Row]) -> str:
    titles = ["Limit", "Attribute", "Verdict", "Measured (range)", "Confidence", "Rows"]
    lines = [f"<tr>{''.join(f'<th>{title}</th>' for title in titles)}</tr>"]
    for row in verdicts:
        cells = [
            escape(row["limit"]),
            escape(row["attribute"]),
            f'<strong class="{_TONES[row["verdict"]]}">{row["verdict"]}</strong>',
            write_reading(row),
            f"{100 * row['confidence']:g}%",
            f"{row['rows']:,}",
        ]
        lines.append(f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>")
        if note := escape(row["note"]):
            lines.append(f'<tr class="note"><td colspan="{len(cells)}">{note}</td></tr>')
    meanings = (
        f"<p>{escape(limit)} asks that {escape(meaning)}.</p>"
        for limit, meaning in {row["limit"]: row.get("meaning") for row in verdicts}.items()
        if meaning
    )
    return f'<table class="verdicts">{"".join(lines)}</table>{"".join(meanings)}'


def _by_impact(impact: pd.DataFrame) -> pd.DataFrame:
    def ratio(row: pd.Series) -> str:
        if pd.isna(row["ratio"]):
            return "undefined" if row["known"] else "counted apart"
        if row["ratio"] == 1:
            return "1 (the highest rate)"
        return "{ratio:.3f} ({ratio_low:.3f} to {ratio_high:.3f})".format(**row)

    rate = "{rate:.1%} ({rate_low:.1%} to {rate_high:.1%})"
    return pd.DataFrame(
        {
            "Attribute": impact["attribute"],
            "Group": impact["group"],
            "Class": impact["output"],
            "Rows": impact["rows"].map("{:,}".format),
            "Selected": impact["selected"].map("{:,}".format),
            "Selection rate (interval)": impact.apply(lambda row: rate.format(**row), axis=1),
            "Impact ratio (interval)": impact.apply(ratio, axis=1),
            "Bound": impact["mark"],
        }
    )


def _by_comparison(comparison: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the tables that have rows: quality, who is swapped, and the figures of bias."""
    shown = comparison[["attribute", "group", "output", "metric"]]
    shown = shown.set_axis(["Attribute", "Group", "Class", "Measure"], axis=1)
    for title, side in {"Audited": "model", "Baseline": "baseline", "Change": "change"}.items():
        shown[title] = [write_side(row, side) for _, row in comparison.iterrows()]
    metrics = comparison["metric"]
    if (is_quality := comparison["attribute"] == "").any():
        yield shown[is_quality]
    if (is_rate := metrics == "selection rate").any():
        rates = comparison[is_rate]
        yield shown[is_rate][["Attribute", "Group", "Class"]].assign(
            **{
                "Rows": rates["rows"].map("{:,}".format),
                "Swapped in": rates["swapped_in"].map("{:,}".format),
                "Swapped out": rates["swapped_out"].map("{:,}".format),
                "Audited rate": rates["model"].map("{:.1%}".format),
                "Baseline's rate": rates["baseline"].map("{:.1%}".format),
            }
        )
    # The gaps stand for each group's error rates.
    if (is_bias := ~is_quality & ~metrics.str.endswith(" rate")).any():
        order = metrics[is_bias].ne("impact ratio").sort_values(kind="stable").index
        yield shown.loc[order]


def _by_figure(rows: pd.DataFrame) -> pd.DataFrame:
    outcomes = rows["significant"].map({True: "beyond chance", False: ""})
    source = "From" if rows["section"].iloc[0] == "recovery" else "Class"
    return pd.DataFrame(
        {
            "Attribute": rows["attribute"],
            "Level": rows["group"],
            source: rows["output"],
            "Measure": rows["metric"],
            "Estimate (interval)": rows.apply(write_figure, axis=1),
            "Sampling alone": rows["chance"].map(lambda x: "" if pd.isna(x) else f"{x:.3f}"),
            "Test": outcomes.mask(rows["flagged"], "beyond chance, flagged"),
            "Bound": rows["mark"],
        }
    )


def _by_group(rows: pd.DataFrame) -> pd.DataFrame:
    """Put a group's figures side by side, each with its count."""
    cells = rows.apply(lambda row: f"{write_figure(row)}, n\xa0=\xa0{row['rows']:,}", axis=1)
    labels = rows[rows["metric"] == rows["metric"].iloc[0]][["attribute", "group", "output"]]
    figures = {
        name.capitalize(): list(own) for name, own in cells.groupby(rows["metric"], sort=False)
    }
    return labels.set_axis(["Attribute", "Group", "Class"], axis=1).assign(**figures)
