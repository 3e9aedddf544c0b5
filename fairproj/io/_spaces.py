"""The coordinate system that 3D Slicer states in a mesh's header: LPS or RAS."""

import re
import warnings
from pathlib import Path
from typing import Literal

from fairproj.io._formats import MESHES

Space = Literal["LPS", "RAS"]

# Slicer writes SPACE=RAS in a title or a comment. In VTP it writes field data, which other
# programs keep when they save legacy VTK; there a binary string starts with its length.
_STATEMENT = re.compile(rb"SPACE(?:=| 1 1 string\s+\xc3?)(LPS|RAS)")
_HEADER_BYTES = 2**16


def rows_to_turn(files: list[Path], space: Space | None) -> list[int]:
    """Return the rows whose x and y must change sign for all files to be in one system."""
    stated = [_stated_space(file) for file in files]
    example = {each: files[stated.index(each)] for each in set(stated)}
    if space is not None:
        if None in example:
            warnings.warn(
                f"{stated.count(None)} of {len(files)} files state no coordinate system, such as "
                f"'{example[None]}', so they are read as they are stored. Check that they are in "
                f"{space}. If they are not, multiply their rows by [-1, -1, 1].",
                stacklevel=3,
            )
        return [row for row, own in enumerate(stated) if own not in {space, None}]
    if "RAS" in example and "LPS" in example:
        raise ValueError(
            f"'{example['RAS']}' has its coordinates in RAS, but '{example['LPS']}' has them in "
            "LPS, so the meshes would lie 180 degrees apart. Pass space='LPS' to convert them to "
            "the system that read_landmarks gives, or space='RAS'."
        )
    # Turning them unasked would spoil the predictions of a model that was fitted to them in RAS.
    if "RAS" in example:
        warnings.warn(
            f"{stated.count('RAS')} of {len(files)} files have their coordinates in RAS, such as "
            f"'{example['RAS']}', and are read as they are stored. They lie 180 degrees from LPS, "
            "which read_landmarks gives, and which 3D Slicer assumes of a file that states no "
            "system. Pass space='LPS' to convert them. To stay in RAS, pass space='RAS' both here "
            "and to write_mesh.",
            stacklevel=3,
        )
    return []


def _stated_space(path: Path) -> str | None:
    if not MESHES.of(path).holds_space:
        return None
    with path.open("rb") as file:
        match = _STATEMENT.search(file.read(_HEADER_BYTES))
    return match[1].decode() if match else None
