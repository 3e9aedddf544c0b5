"""Stanford PLY. trimesh writes it, but cannot read lists whose length differs between rows."""

import re
from functools import lru_cache
from pathlib import Path
from struct import calcsize, unpack_from
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairproj._extras import import_optional
from fairproj.io._common import check_row_count, decode, filled_lines, triangulate

_COMMENT = r"^[ \t]*(comment|obj_info)"
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    name: code
    for code, names in {
        "b": "char int8",
        "B": "uchar uint8",
        "h": "short int16",
        "H": "ushort uint16",
        "i": "int int32",
        "I": "uint uint32",
        "q": "int64",
        "Q": "uint64",
        "e": "float16",
        "f": "float float32",
        "d": "double float64",
    }.items()
    for name in names.split()
}


class _Property(NamedTuple):
    name: str
    code: str
    length_code: str | None  # None for a single number.


class _Element(NamedTuple):
    name: str
    n_rows: int
    properties: tuple[_Property, ...]


# For each property, the numbers of all rows end to end, and how many each row has.
_Columns = dict[str, tuple[NDArray, NDArray]]


def read_ply(path: Path) -> tuple[NDArray, NDArray | None]:
    data = path.read_bytes()
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n?|\n)", data)
    if not end:
        raise ValueError("It has no PLY header that closes with 'end_header'.")
    byte_order, elements = _parse_header(decode(data[: end.start()], _COMMENT))
    body = data[end.end() :]
    tables = _parse_binary(body, elements) if byte_order else _parse_text(body, elements)

    if not {"x", "y", "z"} <= tables.get("vertex", {}).keys():
        raise ValueError("Its header declares no vertices with x, y and z.")
    vertices = np.column_stack([tables["vertex"][axis][0] for axis in "xyz"])
    for name in ("vertex_indices", "vertex_index"):
        if name in tables.get("face", {}):
            return vertices, triangulate(*tables["face"][name])
    if tables.keys() & {"face", "tristrips"}:
        raise ValueError(
            "Its header declares faces, but no list of polygons follows. Faces must be stored as "
            "vertex_indices; triangle strips are not supported in PLY."
        )
    return vertices, None


def write_ply(
    path: Path, vertices: NDArray, faces: NDArray, values: NDArray | None, comment: str = ""
) -> None:
    trimesh = import_optional("trimesh", "Writing PLY files")
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    # MeshLab colours by the one scalar that is named quality.
    if values is not None and values.ndim == 1:
        mesh.vertex_attributes["quality"] = values
    elif values is not None:
        mesh.vertex_attributes["quality"] = np.linalg.norm(values, axis=1)
        mesh.vertex_attributes.update(zip(["value_x", "value_y", "value_z"], values.T, strict=True))
    data = mesh.export(file_type="ply")
    if comment:  # trimesh has no way to add one.
        data = data.replace(b"\nelement ", f"\ncomment {comment}\nelement ".encode(), 1)
    path.write_bytes(data)


def _parse_header(text: str) -> tuple[str, list[_Element]]:
    """Return the byte order, empty for text, and the elements that hold any data."""
    encoding = re.search(rf"format\s+({'|'.join(_BYTE_ORDERS)})\b", text)
    if not encoding:
        raise ValueError(f"Its header names none of the formats {', '.join(_BYTE_ORDERS)}.")
    order = _BYTE_ORDERS[encoding[1]]
    declared: list[tuple[str, int, list[_Property]]] = []
    for line in filled_lines(text):
        match line.split():
            case ["element", name, count] if count.isdecimal():
                declared.append((name, int(count), []))
            case ["property", kind, name] if declared and kind in _TYPES:
                declared[-1][2].append(_Property(name, order + _TYPES[kind], None))
            case ["property", "list", size, kind, name] if declared and {size, kind} <= {*_TYPES}:
                declared[-1][2].append(_Property(name, order + _TYPES[kind], order + _TYPES[size]))
            case ["element" | "property", *_]:
                raise ValueError(f"The line {line!r:.80} of its header is not valid PLY.")
    return order, [_Element(name, n, tuple(each)) for name, n, each in declared if n and each]


def _parse_text(body: bytes, elements: list[_Element]) -> dict[str, _Columns]:
    rows = filled_lines(decode(body, _COMMENT))
    check_row_count(rows, sum(element.n_rows for element in elements))
    tables, start = {}, 0
    for element in elements:
        own = rows[start : start + element.n_rows]
        start += element.n_rows
        if element.name in {"vertex", "face"}:
            has_lists = any(each.length_code for each in element.properties)
            parse = _parse_text_lists if has_lists else _parse_text_numbers
            tables[element.name] = parse(tuple(own), element)
        else:
            tables[element.name] = {}
    return tables


def _parse_text_numbers(rows: tuple[str, ...], element: _Element) -> _Columns:
    table = np.loadtxt(rows, usecols=range(len(element.properties)), ndmin=2, comments=None)
    ones = np.ones(len(table), np.int64)
    return {each.name: (table[:, i], ones) for i, each in enumerate(element.properties)}


@lru_cache(maxsize=1)  # Registered scans repeat the same faces, which are most of the work.
def _parse_text_lists(rows: tuple[str, ...], element: _Element) -> _Columns:
    columns: dict[str, tuple[list, list]] = {each.name: ([], []) for each in element.properties}
    for row in rows:
        words, start = row.split(), 0
        for each in element.properties:
            length = 1
            if each.length_code and start < len(words):
                length, start = int(words[start]), start + 1
            if not 0 <= length <= len(words) - start:
                raise ValueError(f"The {element.name} {row!r:.80} is incomplete.")
            columns[each.name][0].extend(words[start : start + length])
            columns[each.name][1].append(length)
            start += length
    return _to_arrays(columns)


def _parse_binary(body: bytes, elements: list[_Element]) -> dict[str, _Columns]:
    tables, start = {}, 0
    for element in elements:
        tables[element.name], start = _view_equal_rows(body, start, element) or _walk_rows(
            body, start, element
        )
    if body[start:].strip():
        raise ValueError(f"It holds {len(body) - start} more bytes than its header declares.")
    return tables


def _view_equal_rows(body: bytes, start: int, element: _Element) -> tuple[_Columns, int] | None:
    """Take all rows at once, if each list is as long as in the first row."""
    first, first_end = _walk_rows(body, start, element._replace(n_rows=1))
    end = start + (first_end - start) * element.n_rows
    if end > len(body):
        return None
    lengths = {name: len(numbers) for name, (numbers, _) in first.items()}
    fields: list[tuple] = []
    for name, code, length_code in element.properties:
        if length_code:
            fields.append((f"{name} length", length_code))
        fields.append((name, code, (lengths[name],)))
    table = np.frombuffer(body, fields, element.n_rows, start)
    for name, _, length_code in element.properties:
        if length_code and (table[f"{name} length"] != lengths[name]).any():
            return None
    return {name: (table[name].ravel(), np.full(len(table), n)) for name, n in lengths.items()}, end


def _walk_rows(body: bytes, start: int, element: _Element) -> tuple[_Columns, int]:
    def take(code: str, count: int) -> tuple:
        nonlocal start
        offset, start = start, start + count * calcsize(code)
        if not offset <= start <= len(body):
            raise ValueError(f"It ends within the '{element.name}' rows that its header declares.")
        return unpack_from(f"{code[0]}{count}{code[1]}", body, offset)

    columns: dict[str, tuple[list, list]] = {each.name: ([], []) for each in element.properties}
    for _ in range(element.n_rows):
        for name, code, length_code in element.properties:
            length = take(length_code, 1)[0] if length_code else 1
            columns[name][0].extend(take(code, length))
            columns[name][1].append(length)
    return _to_arrays(columns), start


def _to_arrays(columns: dict[str, tuple[list, list]]) -> _Columns:
    return {
        name: (np.array(numbers, np.float64), np.array(lengths, np.int64))
        for name, (numbers, lengths) in columns.items()
    }
