"""The reference tasks, peers and textbook network, from the folder beside the checkout."""

import sys
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
if not SHARED.is_dir():
    sys.exit(f"The benchmarks need the reference data and peers in {SHARED}.")
sys.path.insert(0, str(SHARED / "yardstick"))

import gaps  # noqa: E402
import peers  # noqa: E402
import tasks  # noqa: E402
import textbook  # noqa: E402

__all__ = ["SHARED", "gaps", "peers", "tasks", "textbook"]
