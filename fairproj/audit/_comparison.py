"""The audited figures beside the baseline's, and who is selected by only one of the two."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fairproj.audit._correlations import correlation_rows
from fairproj.audit._groupings import UNKNOWN, Grouping
from fairproj.audit._groups import group_rows
from fairproj.audit._inference import Inference, Row
from fairproj.audit._quality import quality_figures, quality_rows
from fairproj.audit._sample import Sample

# Other code finds the audited figures by their metric, so the baseline's have their own names.
_THEIRS, _CHANGE = "baseline's ", "change in "
_SWAPS = {"swapped in": 1, "swapped out": -1}
_LABELS = ["metric", "output", "attribute", "group"]
_FIGURE = ["estimate", "low", "high"]


def baseline_rows(
    ours: Sample, theirs: Sample, groupings: Sequence[Grouping], inference: Inference
) -> Iterator[Row]:
    figures = [
        *quality_rows(theirs, inference),
        *(row for row in correlation_rows(theirs, inference) if row["tests"] == "independence"),
        *(row for row in group_rows(theirs, groupings, inference) if row["metric"] != "selected"),
    ]
    changes, unlike = _changes(ours, theirs, inference), _incomparable(ours, theirs)
    rows = [
        *(_renamed(row, _THEIRS) for row in figures if row["metric"] not in unlike),
        *(_renamed(row, _CHANGE) for row in changes if row["metric"] not in unlike),
        *_swaps(ours, theirs, groupings),
    ]
    yield from ({**row, "section": "baseline"} for row in rows)


def _incomparable(ours: Sample, theirs: Sample) -> list[str]:
    # Two scores of a class need not share a scale.
    metrics = ["mean prediction"] if ours.classes else []
    # Scores rank more finely than decisions do, however good the model is.
    if bool(ours.score_name) != bool(theirs.score_name):
        metrics += ["AUC", "correlation", "multiple correlation"]
    return metrics


def _renamed(row: Row, prefix: str) -> Row:
    """It keeps no test, which would cost the audited model's tests their power."""
    kept = {name: row[name] for name in [*_LABELS, "rows", *_FIGURE] if name in row}
    return kept | {"metric": prefix + row["metric"]}


def _changes(ours: Sample, theirs: Sample, inference: Inference) -> Iterator[Row]:
    """Both are judged on the same rows, so most of their noise cancels in the difference."""
    others = {name: figures for name, figures, _ in quality_figures(theirs)}
    for name, (estimate, influence), _ in quality_figures(ours):
        if name in others:
            paired = estimate - others[name][0], influence - others[name][1]
            [interval] = inference.intervals(paired, ours.groups)
            yield {"metric": name, "rows": len(influence), **interval}


def _swaps(ours: Sample, theirs: Sample, groupings: Sequence[Grouping]) -> Iterator[Row]:
    if ours.decisions is None or theirs.decisions is None:
        return
    for grouping in groupings:
        names = grouping.names + [UNKNOWN] * int(grouping.codes.min() < 0)
        for output, moves in moved(ours, theirs).items():
            sizes, *swapped = (
                np.append(grouping.headcounts(rows), rows[grouping.codes < 0].sum())
                for rows in (np.isfinite(moves), *(moves == move for move in _SWAPS.values()))
            )
            for place, name in enumerate(names):
                labels = {"output": output, "attribute": grouping.attribute, "group": name}
                for metric, counts in zip(_SWAPS, swapped, strict=True):
                    yield {
                        **labels,
                        "metric": metric,
                        "rows": sizes[place],
                        "estimate": counts[place],
                    }


def moved(ours: Sample, theirs: Sample) -> dict[str, np.ndarray]:
    """Return, for each class, 1 where only we select a row and -1 where only the baseline does."""
    assert ours.decisions is not None
    assert theirs.decisions is not None
    pairs = zip(ours.examined.items(), theirs.examined.values(), strict=True)
    return {output: ours.decisions[:, a] - theirs.decisions[:, b] for (output, a), b in pairs}


def comparison_table(table: pd.DataFrame) -> pd.DataFrame:
    """Gather it from the audit's table: a row for each figure that both models have."""
    is_theirs = table["section"] == "baseline"
    model, rest = _keyed(table[~is_theirs]), table[is_theirs]

    def part(prefix: str, metric: str = "") -> pd.DataFrame:
        rows = rest[rest["metric"].str.startswith(prefix)]
        return _keyed(rows.assign(metric=metric or rows["metric"].str.removeprefix(prefix)))

    baseline = part(_THEIRS)
    both = model.loc[model.index.isin(baseline.index), ["rows"]]
    for name, side in {"model": model, "baseline": baseline}.items():
        both[[name, f"{name}_low", f"{name}_high"]] = side[_FIGURE].reindex(both.index)
    both["change"] = both["model"] - both["baseline"]
    both[["change_low", "change_high"]] = part(_CHANGE)[["low", "high"]].reindex(both.index)
    for metric in _SWAPS:
        counts = part(metric, "selection rate")["estimate"].reindex(both.index)
        both[metric.replace(" ", "_")] = counts.astype("Int64")
    return both.reset_index(_LABELS).reset_index(drop=True)


def _keyed(rows: pd.DataFrame) -> pd.DataFrame:
    # A level may itself be named "(unknown)". Both sides list such twins in the same order.
    return rows.set_index([*_LABELS, rows.groupby(_LABELS).cumcount()])
