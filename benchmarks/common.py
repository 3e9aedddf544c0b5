"""What the benchmarks share: the reference tasks and peers, and a way to print tables."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
if not SHARED.is_dir():
    sys.exit(f"The benchmarks need the reference data and peers in {SHARED}.")
sys.path.insert(0, str(SHARED / "yardstick"))

import peers  # noqa: E402
import tasks  # noqa: E402
import textbook  # noqa: E402

__all__ = ["SHARED", "peak_gib", "peers", "row", "run", "tasks", "textbook"]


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


def peak_gib() -> float:
    """Return the most memory that this process has held, on Linux."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 2**20
