"""Rohlf's TPS, as tpsDig and geomorph write it: lines of KEY=value, some followed by points."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairproj.io._files import FixableError
from fairproj.io._specimen import Specimen, parse_number

_DIMENSIONS = {"LM": 2, "LM3": 3}
_FOLLOWED_BY_ROWS = {*_DIMENSIONS, "POINTS", "CHAIN", "RADII", "RADIIXY"}
_ONCE_EACH = {"ID", "IMAGE", "SCALE", "CURVES"}


class _Entry(NamedTuple):
    line: int
    key: str
    value: str
    rows: list[tuple[int, str]]


def read_tps(path: Path) -> list[Specimen]:
    records: list[list[_Entry]] = []
    for entry in _entries(path.read_text("utf-8-sig", errors="replace")):
        if entry.key in _DIMENSIONS:
            records.append([entry])
        elif records:
            records[-1].append(entry)
        elif entry.key != "COMMENT":
            raise ValueError(f"Line {entry.line} comes before the LM= that starts a specimen.")
    if not records:
        raise ValueError("It has no specimens: no line of UTF-8 text starts with LM= or LM3=.")
    return [_specimen(path, *record) for record in records]


def _entries(text: str) -> list[_Entry]:
    entries: list[_Entry] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith("#"):
            continue
        key, equals, value = line.partition("=")
        if equals:
            entries.append(_Entry(number, key.strip().upper(), value.strip(), []))
        elif entries and entries[-1].key in _FOLLOWED_BY_ROWS:
            entries[-1].rows.append((number, line))
        else:
            raise ValueError(
                f"Line {number}, {line!r:.80}, is neither KEY=value nor a point after LM= or "
                "POINTS= in UTF-8 text."
            )
    return entries


def _specimen(path: Path, start: _Entry, *entries: _Entry) -> Specimen:
    n_axes = _DIMENSIONS[start.key]
    fields: dict[str, _Entry] = {}
    curves, section = [], "CURVES"
    for entry in entries:
        if entry.key in fields:
            raise ValueError(f"Line {entry.line} gives one specimen a second {entry.key}=.")
        if entry.key in _ONCE_EACH:
            fields[entry.key] = entry
        if entry.key in {"CURVES", "OUTLINES"}:
            section = entry.key
        elif entry.key == "POINTS" and section == "CURVES":
            curves.append(_points(entry, n_axes))
    if "CURVES" in fields:
        _check_count(fields["CURVES"], len(curves))
    absent = _Entry(start.line, "", "", [])
    scale = fields.get("SCALE")
    return Specimen(
        path,
        _points(start, n_axes),
        tuple(curves),
        scale=parse_number(scale.value, scale.line) if scale else None,
        id=fields.get("ID", absent).value,
        image=fields.get("IMAGE", absent).value,
        line=start.line,
    )


def _points(entry: _Entry, n_axes: int) -> NDArray:
    _check_count(entry, len(entry.rows))
    points = []
    for line, row in entry.rows:
        if len(words := row.split()) != n_axes:
            raise FixableError(
                f"Line {line}, {row!r:.80}, is not {n_axes} coordinates. Separate them by spaces, "
                "and start a specimen with LM= if they are 2-D, or LM3= if they are 3-D."
            )
        points.append([parse_number(word, line) for word in words])
    return np.array(points).reshape(-1, n_axes)


def _check_count(entry: _Entry, found: int) -> None:
    if not entry.value.isdecimal() or int(entry.value) != found:
        raise ValueError(
            f"Line {entry.line} declares {entry.key}={entry.value:.80}, but {found} follow."
        )
