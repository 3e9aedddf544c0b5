"""3D Slicer's markups, FCSV and .mrk.json, brought to LPS in millimetres."""

import csv
import json
import re
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from fairproj.io._files import FixableError
from fairproj.io._specimen import Specimen, parse_number

# Slicer before 4.11 writes the system as a number. Its 2 is IJK, which needs the image.
_TO_LPS = {"LPS": (1, 1, 1), "1": (1, 1, 1), "RAS": (-1, -1, 1), "0": (-1, -1, 1)}
_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
# FCSV numbers them in this order. A point that is not defined keeps a stale position.
_STATUSES = ("undefined", "preview", "defined", "missing")


def read_fcsv(path: Path) -> list[Specimen]:
    header, rows = _split_fcsv(path.read_bytes().decode("utf-8-sig", errors="replace"))
    if not rows:
        raise ValueError("It has no points.")
    if "coordinatesystem" not in header:
        raise FixableError(
            "No line of UTF-8 text says whether it is in LPS or RAS. Add the line "
            "'# CoordinateSystem = LPS', with RAS in place of LPS if a version of Slicer before "
            "4.11 wrote the file."
        )
    signs = _signs(header["coordinatesystem"])
    columns = re.findall(r"\w+", header.get("columns", _COLUMNS).lower())
    if not {"x", "y", "z"} <= set(columns):
        raise FixableError("Its '# columns' line lacks x, y or z. Name the columns that hold them.")

    width = len(next(iter(rows.values())))
    labels, points = [], []
    for line, row in rows.items():
        if len(row) != width:
            raise ValueError(f"Line {line} has {len(row)} fields, but the first point has {width}.")
        label, point = _fcsv_point(row, columns, line)
        labels.append(label)
        points.append(point)
    return [Specimen(path, np.array(points) * signs, labels=tuple(labels))]


def read_markups_json(path: Path) -> list[Specimen]:
    try:
        document = json.loads(path.read_text("utf-8-sig", errors="replace"))
    except json.JSONDecodeError as error:
        raise ValueError(f"It is not JSON: {error}.") from error
    if not isinstance(document, dict) or "markups" not in document:
        raise ValueError("It has no 'markups' entry, in which 3D Slicer stores the points.")
    labels, points = [], []
    for markup in document["markups"]:
        _check_unit(markup.get("coordinateUnits"))
        signs = np.array(_signs(markup.get("coordinateSystem", "LPS")))
        for point in markup.get("controlPoints", []):
            labels.append(str(point.get("label") or "").strip())
            points.append(_json_position(point, len(labels)) * signs)
    if not points:
        raise ValueError("It has no points.")
    return [Specimen(path, np.array(points), labels=tuple(labels))]


def holds_markups(path: Path) -> bool:
    """Whether a JSON file is Slicer's, even if it is cut short."""
    return path.is_file() and bool(re.search(rb'markups-schema|"controlPoints"', path.read_bytes()))


def _split_fcsv(text: str) -> tuple[dict[str, str], dict[int, list[str]]]:
    """Return the header's settings, and the fields of each point by the number of its line."""
    # Slicer can keep the carriage return of a Windows file as part of a field, and then append
    # more fields. So one counts as a line end only if the first line ends in it alone.
    has_line_feeds = re.match(r"[^\r\n]*\r*\n", text.lstrip())
    lines = text.replace("\r", "" if has_line_feeds else "\n").split("\n")
    # A spreadsheet may have saved it with another separator. Decimal commas lose a tie.
    first_point = next((line for line in lines if re.match(r"[^#]*\d", line)), "")
    reader = csv.reader(lines, delimiter=max(";\t,", key=first_point.count), strict=True)
    header, rows = {}, {}
    for row in reader:
        if row and row[0].lstrip().startswith("#"):
            key, _, value = ",".join(row).partition("=")
            header[key.strip("# \t").lower()] = value.strip(",; \t")
        elif any(map(str.strip, row)):
            rows[reader.line_num] = [field.strip() for field in row]
    return header, rows


def _fcsv_point(row: list[str], columns: list[str], line: int) -> tuple[str, list[float]]:
    fields = dict(zip(columns, row, strict=False))
    # Slicer 5 appends two fields that the header does not name: the status, and a flag.
    surplus = ",".join(field.removesuffix(".0") for field in row[len(columns) :])
    status = re.fullmatch(r"([0-3]),[01],*", surplus if len(row) > len(columns) else "2,0")
    flags = {fields.get(name, "").removesuffix(".0") for name in ("vis", "sel", "lock")}
    # Decimal commas would shift every field, and leave numbers under x, y and z all the same.
    if not status or not flags <= {"", "0", "1"} or not {"x", "y", "z"} <= fields.keys():
        raise FixableError(
            f"The {len(row)} fields of line {line} do not fit its {len(columns)} columns. Start "
            "remarks with #, write decimal points, and quote text that has a comma."
        )
    is_defined = _STATUSES[int(status[1])] == "defined"
    point = [parse_number(fields[axis], line) if is_defined else nan for axis in "xyz"]
    return fields.get("label", ""), point


def _json_position(point: dict[str, Any], number: int) -> list[float]:
    status = point.get("positionStatus", "defined" if "position" in point else "undefined")
    if status not in _STATUSES:
        raise ValueError(f"Point {number} has the unknown positionStatus {status!r:.80}.")
    if status != "defined":
        return [nan] * 3
    match point.get("position"):
        case [_, _, _] as position if {type(each) for each in position} <= {int, float}:
            return [float(each) for each in position]
        case other:
            raise ValueError(f"The position of point {number} is {other!r:.80}, not three numbers.")


def _signs(system: object) -> tuple[int, int, int]:
    if (signs := _TO_LPS.get(str(system).upper())) is None:
        raise FixableError(
            f"Its coordinate system is {system!r:.80}, which cannot be converted to LPS. Save it "
            "from Slicer in LPS or RAS."
        )
    return signs


def _check_unit(unit: object) -> None:
    # Slicer names the length that it displays, but stores millimetres, so a length scales nothing.
    if re.search(r"px|pixel|voxel", str(unit), re.IGNORECASE):
        raise FixableError(
            f"Its unit is {unit!r:.80}, which is not a length. Convert its positions to "
            "millimetres, and set its coordinateUnits to 'mm'."
        )
