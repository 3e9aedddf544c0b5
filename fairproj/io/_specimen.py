"""One specimen's landmarks, as a file gives them."""

import re
from dataclasses import dataclass
from math import isinf, nan
from pathlib import Path

from numpy.typing import NDArray

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_NOT_AVAILABLE = {"", "na", "n/a", "nan", "?"}


@dataclass(frozen=True)
class Specimen:
    path: Path
    points: NDArray
    curves: tuple[NDArray, ...] = ()
    labels: tuple[str, ...] | None = None  # Slicer's points have them; those of TPS have none.
    scale: float | None = None
    id: str = ""
    image: str = ""
    line: int | None = None  # Where it starts, in a format with many specimens to a file.

    def __str__(self) -> str:
        if self.line is None:
            return f"'{self.path}'"
        name = self.id or self.image
        specimen = f"specimen {name!r:.80}" if name else "the specimen"
        return f"{specimen} at line {self.line} of '{self.path}'"


def parse_number(word: str, line: int) -> float:
    """Return a number written with a decimal point or comma, or NaN for words like NA."""
    word = word.strip()
    if word.lower() in _NOT_AVAILABLE:
        return nan
    if not _NUMBER.fullmatch(word) or isinf(number := float(word.replace(",", "."))):
        raise ValueError(f"Line {line} has {word!r:.80} where a finite number belongs.")
    return number
