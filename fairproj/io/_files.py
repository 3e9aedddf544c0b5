"""What surrounds the reading or writing of one file, whatever its format."""

import csv
import gzip
import shutil
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import numpy as np

T = TypeVar("T")

# On a damaged file, a parser fails with whatever error it happens to meet.
_DAMAGE = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    EOFError,
    ExpatError,
    LookupError,
    ParseError,
    RecursionError,
    TypeError,
    ValueError,
    csv.Error,
    gzip.BadGzipFile,
    struct.error,
    zlib.error,
)


class FixableError(ValueError):
    """A refusal whose message gives its own remedy, since the file is not simply damaged."""


def read_file(path: Path, read: Callable[[Path], T]) -> T:
    """Return ``read(path)``, or raise a ValueError that names the file."""
    try:
        if not path.stat().st_size:
            raise ValueError("It is empty.")
        # Damaged bits make casts warn. What they give is checked afterwards.
        with np.errstate(invalid="ignore", over="ignore"):
            return read(path)
    except FixableError as error:
        raise ValueError(f"Cannot read '{path}'. {error}") from None
    except _DAMAGE as error:
        cause = (
            str(error)
            if isinstance(error, ValueError)
            else f"It is malformed, and reading it failed with {error!r}"
        )
        raise ValueError(
            f"Cannot read '{path}'. {cause[:500].rstrip('.!')}. Export it again, or leave it out."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which takes the place of ``path`` once it is whole."""
    target = path.resolve()  # Write through a symbolic link, not over it.
    if not target.parent.is_dir():
        raise ValueError(f"There is no folder '{target.parent}' to write into. Create it first.")
    with TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
        draft = Path(scratch, path.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
