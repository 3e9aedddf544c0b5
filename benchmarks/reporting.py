"""Running a benchmark's parts, measuring them and printing tables."""

from __future__ import annotations

import os
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

OUTPUT = Path(__file__).with_name("output")  # figures, and the fits that a command resumes from


def _take_data_folder() -> Path:
    """Move `--data FOLDER` from the command line to the environment, which subprocesses inherit."""
    beside = Path(__file__).resolve().parents[2] / "shared"
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--data", type=Path, default=os.environ.get("FAIRPROJ_DATA", beside))
    given, sys.argv[1:] = parser.parse_known_args()
    folder = given.data.expanduser().resolve()
    os.environ["FAIRPROJ_DATA"] = str(folder)
    return folder


SHARED = _take_data_folder()


def run(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"No part is named {', '.join(unknown)}. Choose from {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def seconds(function: Callable[..., object], *args: Any, **kwargs: Any) -> float:
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def status_gib(name: str) -> float:
    """Return a figure of this process's memory, on Linux."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name)) / 2**20


def peak_gib() -> float:
    return status_gib("VmHWM")
