"""The geometry in a legacy VTK file, as arrays.

VTK's own reader believes every count, so that one wrong digit can crash or hang the process.
"""

import re
from codecs import BOM_UTF8
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CELL_LISTS = {"VERTICES", "LINES", "POLYGONS", "TRIANGLE_STRIPS", "CELLS"}
_TYPES = {
    name: code
    for code, names in {
        "i1": "CHAR SIGNED_CHAR VTKTYPEINT8",
        "u1": "UNSIGNED_CHAR VTKTYPEUINT8",
        "i2": "SHORT VTKTYPEINT16",
        "u2": "UNSIGNED_SHORT VTKTYPEUINT16",
        "i4": "INT VTKIDTYPE VTKTYPEINT32",
        "u4": "UNSIGNED_INT VTKTYPEUINT32",
        "i8": "LONG VTKTYPEINT64",
        "u8": "UNSIGNED_LONG VTKTYPEUINT64",
        "f4": "FLOAT",
        "f8": "DOUBLE",
    }.items()
    for name in names.split()
}
# The second line is a title, which may hold any keyword.
_HEADER = re.compile(
    rb"(?i)# vtk.*\n.*\n\s*(ASCII|BINARY)\s+DATASET\s+(?:POLYDATA|UNSTRUCTURED_GRID)\b"
)
_WORD = re.compile(rb"\s*(\S*)")
_REMARKS = re.compile(rb"(?i)\s*(FIELD|METADATA)\b")
# Any word may open the next section, so that a misspelt one is refused and not passed over.
_AFTER_REMARKS = re.compile(
    rb"(?im)^[ \t]*(?!DATA\b)(?:[A-Z]\w*[ \t]+\d+[ \t]+\w+|CONNECTIVITY[ \t]+\w+"
    rb"|(?:CELL_TYPES|CELL_DATA|POINT_DATA)[ \t]+\d+)[ \t\r]*$|\Z"
)


def read_sections(data: bytes) -> dict[str, Any]:
    """Return the points, the cell types, and each list of cells as its corners and sizes."""
    data = data.removeprefix(BOM_UTF8).lstrip()
    if not (header := _HEADER.match(data)):
        raise ValueError("It holds no legacy VTK dataset of type POLYDATA or UNSTRUCTURED_GRID.")
    cursor = _Cursor(data, header.end(), is_binary=header[1].upper() == b"BINARY")
    sections: dict[str, Any] = {}
    while (name := cursor.keyword()) not in {"", "POINT_DATA", "CELL_DATA"}:
        if name in sections:
            raise ValueError(f"It has {name} twice.")
        if name == "POINTS":
            sections[name] = cursor.numbers(name, 3 * cursor.count(), cursor.word()).reshape(-1, 3)
        elif name == "CELL_TYPES":
            sections[name] = cursor.numbers(name, cursor.count(), "INT")
        elif name in _CELL_LISTS:
            sections[name] = _cells(cursor, name)
        else:
            raise ValueError(
                f"It has {name!r:.80} where a keyword belongs, so an earlier count may be wrong."
            )
    return sections


class _Cursor:
    def __init__(self, data: bytes, position: int, is_binary: bool) -> None:
        self.data, self.position, self.is_binary = data, position, is_binary

    def word(self) -> str:
        match = _WORD.match(self.data, self.position)
        assert match
        self.position = match.end()
        return match[1].decode("latin-1").upper()

    def keyword(self) -> str:
        if remarks := _REMARKS.match(self.data, self.position):
            self.position = next(_AFTER_REMARKS.finditer(self.data, remarks.end())).start()
        return self.word()

    def takes(self, keyword: str) -> bool:
        """Pass the keyword if it comes next."""
        start = self.position
        if not (is_next := self.keyword() == keyword):
            self.position = start
        return is_next

    def count(self) -> int:
        if not (word := self.word()).isdecimal():
            raise ValueError(f"It has {word!r:.80} where a count belongs.")
        return int(word)

    def numbers(self, name: str, count: int, kind: str) -> NDArray:
        if kind not in _TYPES:
            raise ValueError(f"Its {name} have the unknown type {kind!r:.80}.")
        dtype, data = np.dtype(f">{_TYPES[kind]}"), self.data
        wide = np.float64 if dtype.kind == "f" else np.int64
        if self.is_binary:
            start = data.find(b"\n", self.position) + 1 or len(data)
            self.position = start + count * dtype.itemsize
            if self.position <= len(data):
                return np.frombuffer(data, dtype, count, start).astype(wide)
        elif len(words := data[self.position :].split(None, min(count, len(data)))) >= count:
            self.position = len(data) - sum(map(len, words[count:]))
            return np.array(words[:count], dtype=object).astype(wide)
        raise ValueError(f"It ends before the {count} numbers of its {name} are complete.")


def _cells(cursor: _Cursor, name: str) -> tuple[NDArray, NDArray]:
    n_cells, n_numbers = cursor.count(), cursor.count()
    if not cursor.takes("OFFSETS"):
        return _split_at_sizes(cursor.numbers(name, n_numbers, "INT"), n_cells, name)
    # From version 5, the first count is that of the offsets.
    offsets = cursor.numbers(name, n_cells, cursor.word()).clip(-1, 2**53).astype(np.int64)
    if not cursor.takes("CONNECTIVITY"):
        raise ValueError(f"No CONNECTIVITY follows the {n_cells} OFFSETS of its {name}.")
    corners, sizes = cursor.numbers(name, n_numbers, cursor.word()), np.diff(offsets)
    if offsets[:1].any() or (sizes < 0).any() or sizes.sum() != n_numbers:
        raise ValueError(f"The OFFSETS of its {name} do not rise from 0 to {n_numbers}.")
    return corners, sizes


def _split_at_sizes(numbers: NDArray, n_cells: int, name: str) -> tuple[NDArray, NDArray]:
    """Part the corners from the size that comes before each cell's."""
    if len(numbers) == 4 * n_cells and (numbers[::4] == 3).all():
        return numbers.reshape(-1, 4)[:, 1:].ravel(), numbers[::4]
    starts, end, listed = [], 0, numbers.tolist()
    while end < len(listed) and listed[end] >= 0:
        starts.append(end)
        end += 1 + listed[end]
    if end != len(listed) or len(starts) != n_cells:
        raise ValueError(
            f"The {len(listed)} numbers of its {name} do not make {n_cells} cells, as it declares."
        )
    return np.delete(numbers, starts), numbers[starts]
