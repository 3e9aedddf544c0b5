"""The reference tasks, peers and textbook network, from the folder that `--data` names.

docs/data.md gives its layout, and each data set's source.
"""

import sys

from reporting import SHARED

if missing := [name for name in ("data", "yardstick") if not (SHARED / name).is_dir()]:
    sys.exit(
        f"This benchmark needs the reference folder, but {SHARED} has no {' or '.join(missing)}. "
        "Pass --data FOLDER; docs/data.md says what it holds."
    )
sys.path.insert(0, str(SHARED / "yardstick"))

import gaps
import peers
import tasks
import textbook

__all__ = ["SHARED", "gaps", "peers", "tasks", "textbook"]
