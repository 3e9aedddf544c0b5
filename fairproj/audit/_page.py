"""The audit as HTML. Every text that can come from a user is escaped."""

from __future__ import annotations

from html import escape

import pandas as pd

from fairproj.audit._findings import write_figure

_STYLE = """
.fairproj-audit { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; overflow-wrap: anywhere; }
.fairproj-audit h2 { font-size: 1.15rem; margin: 2rem 0 0.2rem; }
.fairproj-audit p { margin: 0.2rem 0 0.6rem; opacity: 0.8; }
.fairproj-audit li:first-child { font-weight: 600; }
.fairproj-audit table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
.fairproj-audit th, .fairproj-audit td {
  padding: 0.2rem 1.4rem 0.2rem 0; text-align: left; border-bottom: 1px solid #8884; }
"""
_SECTIONS = {
    "quality": ("Quality", "Intervals are bootstrap intervals at {level}, with the model fixed."),
    "correlations": (
        "Correlations",
        "Pearson's r. Given y, it is that of a classifier's decisions, with y regressed out of "
        "both sides. A fair model stays under the figure for sampling alone {level} of the time.",
    ),
    "gaps": (
        "Gaps between groups",
        "The largest difference in a rate. For equalized odds, the mean of those in the true and "
        "the false positive rate.",
    ),
    "recovery": (
        "Can the attributes be recovered?",
        "A zero correlation is not independence. A random forest was trained on some of the rows "
        "to guess each attribute, and scored on the others. Chance is an AUC of 0.5, or an R² of "
        "0.",
    ),
    "groups": ("By group", "Continuous attributes are cut at their quartiles."),
}


def write_page(title: str, fragment: str) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<title>{escape(title)}</title></head><body style="margin: 2rem">{fragment}</body></html>'
    )


def write_fragment(title: str, findings: list[str], table: pd.DataFrame, confidence: float) -> str:
    items = "".join(f"<li>{escape(finding)}</li>" for finding in findings)
    parts = [f"<style>{_STYLE}</style><h1>{escape(title)}</h1><ul>{items}</ul>"]
    for section, (heading, note) in _SECTIONS.items():
        if len(rows := table[table["section"] == section]):
            shown = _by_group(rows) if section == "groups" else _by_figure(rows)
            shown = shown.loc[:, (shown != "").any()]
            # pandas would cut long names short.
            with pd.option_context("display.max_colwidth", None):
                body = shown.to_html(index=False, border=0, escape=True, justify="left")
            parts.append(
                f"<h2>{heading}</h2><p>{note.format(level=f'{100 * confidence:g}%')}</p>{body}"
            )
    # The classes keep a notebook from typesetting a name that holds dollar signs.
    return f'<div class="fairproj-audit tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _by_figure(rows: pd.DataFrame) -> pd.DataFrame:
    verdicts = rows["significant"].map({True: "beyond chance", False: ""})
    source = "From" if rows["section"].iloc[0] == "recovery" else "Class"
    return pd.DataFrame(
        {
            "Attribute": rows["attribute"],
            "Level": rows["group"],
            source: rows["output"],
            "Measure": rows["metric"],
            "Estimate (interval)": rows.apply(write_figure, axis=1),
            "Sampling alone": rows["chance"].map(lambda x: "" if pd.isna(x) else f"{x:.3f}"),
            "Verdict": verdicts.mask(rows["flagged"], "FLAGGED"),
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
