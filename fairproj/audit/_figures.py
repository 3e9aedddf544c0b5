"""The groups' scores and rates as inline SVG. Names stay in HTML cells, where they can wrap."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
import pandas as pd

from fairproj.audit._histograms import Histograms

_WIDTH, _HEIGHT = 340, 34
_BLUE, _ORANGE = "#3b78b5", "#d9730d"

Span = tuple[float, float]


def draw_figures(table: pd.DataFrame, histograms: Sequence[Histograms], level: str) -> str:
    if not histograms:
        return ""
    has_rates = (table["metric"] == "selection rate").any()
    metric = "selection rate" if has_rates else "mean prediction"
    has_cutoff = any(own["cutoff"] is not None for own in histograms)
    note = (
        "On the left is each group's histogram, scaled to its own peak, with a tick at its "
        f"median{' and a dashed line at the cut-off' * has_cutoff}. The outermost bars include "
        f"what lies beyond them. On the right is its {metric}, with a {level} interval."
    )
    rows = table[table["metric"] == metric]
    figures = (
        _figure(h, rows[(rows["attribute"] == h["attribute"]) & (rows["output"] == h["output"])])
        for h in histograms
    )
    return f"<h2>Scores{' and rates' * int(has_rates)} by group</h2><p>{note}</p>{''.join(figures)}"


def _figure(histograms: Histograms, rows: pd.DataFrame) -> str:
    metric, span = rows["metric"].iloc[0], histograms["span"]
    is_rate, ends = metric == "selection rate", rows[["estimate", "low", "high"]]
    reach = (0, min(1.1 * ends.max(axis=None), 1) or 1) if is_rate else span
    reach = min(reach[0], ends.min(axis=None)), max(reach[1], ends.max(axis=None))
    of_class = f" for class {histograms['output']}" * bool(histograms["output"])
    titles = (
        histograms["attribute"],
        histograms["score"].capitalize() + of_class,
        metric.capitalize(),
    )
    lines = ["".join(f"<th>{escape(title)}</th>" for title in titles)]
    groups = zip(histograms["groups"], histograms["shares"], histograms["medians"], strict=True)
    for (name, shares, median), figure in zip(groups, ends.to_numpy(), strict=True):
        bars = _histogram(shares, median, histograms["cutoff"], span)
        cells = [
            escape(name),
            _svg(bars, f"{name}: median {histograms['score']} {median:.3g}"),
            _svg(_interval(*figure, span=reach), f"{name}: {metric} {figure[0]:.3g}"),
        ]
        lines.append(_cells(cells))
    lines.append(_cells(["", _axis(span, percent=False), _axis(reach, percent=is_rate)]))
    return f"<figure><table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table></figure>"


def _histogram(shares: list[float], median: float, cutoff: float | None, span: Span) -> str:
    step, tops = _WIDTH / len(shares), _HEIGHT - (_HEIGHT - 5) * np.array(shares) / max(shares)
    outline = "".join(f"V{top:.1f}h{step:g}" for top in tops)
    marks = [
        f'<path d="M0 {_HEIGHT}{outline}V{_HEIGHT}Z" fill="{_BLUE}" fill-opacity="0.55"/>',
        _line(0, _HEIGHT, _WIDTH, _HEIGHT, 'stroke="#8888"'),
        _upright(_place(median, span), _HEIGHT - 14, 'stroke="currentColor" stroke-width="2"'),
    ]
    if cutoff is not None:
        dashed = f'stroke="{_ORANGE}" stroke-width="2" stroke-dasharray="5 3.5"'
        marks.append(_upright(_place(cutoff, span), 0, dashed))
    return "".join(marks)


def _interval(estimate: float, low: float, high: float, *, span: Span) -> str:
    middle = _HEIGHT / 2
    marks = [_upright(_place(tick, span), 0, 'stroke="#8884"') for tick in _ticks(span)]
    if not np.isnan(low):
        style = f'stroke="{_BLUE}" stroke-width="2"'
        marks.append(_line(_place(low, span), middle, _place(high, span), middle, style))
    marks.append(f'<circle cx="{_place(estimate, span):.1f}" cy="{middle}" r="4" fill="{_BLUE}"/>')
    return "".join(marks)


def _axis(span: Span, *, percent: bool) -> str:
    marks = [_line(0, 0, _WIDTH, 0, 'stroke="#888"')]
    for tick in _ticks(span):
        x, text = _place(tick, span), f"{100 * tick:.6g}%" if percent else f"{tick:z.10g}"
        marks.append(_line(x, 0, x, 4, 'stroke="#888"'))
        marks.append(f'<text x="{x:.1f}" y="17" text-anchor="middle">{text}</text>')
    return _svg("".join(marks), f"An axis from {span[0]:.3g} to {span[1]:.3g}")


def _ticks(span: Span) -> np.ndarray:
    """Return up to six round values."""
    rough = (span[1] - span[0]) / 5
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough * (1 - 1e-9)][0]
    return np.arange(np.ceil(span[0] / step), np.floor(span[1] / step + 1e-9) + 1) * step


def _place(value: float, span: Span) -> float:
    return _WIDTH * min(max((value - span[0]) / (span[1] - span[0]), 0), 1)


def _upright(x: float, top: float, style: str) -> str:
    return _line(x, top, x, _HEIGHT, style)


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<path d="M{x1:.1f} {y1:g}L{x2:.1f} {y2:g}" {style}/>'


def _svg(marks: str, label: str) -> str:
    size = f'width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
    return f'<svg {size} role="img" aria-label="{escape(label)}">{marks}</svg>'


def _cells(cells: Iterable[str]) -> str:
    return "".join(f"<td>{cell}</td>" for cell in cells)
