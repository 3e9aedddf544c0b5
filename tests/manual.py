"""Run the manual's code. `python -m tests.manual [PAGE ...]` writes its output into the pages.

A `python` block may be followed by a `text` block, which holds what it prints, and then by an
image, which is the last figure that it draws. Each page runs alone, in an empty folder.
"""

import contextlib
import io
import re
import sys
import tempfile
import textwrap
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from fairproj.exceptions import FairnessWarning

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]
BLOCK = re.compile(
    r"^```python\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?"
    r"(?=\n!\[[^\]]*\]\((?P<figure>[^)]+)\))?",
    re.DOTALL | re.MULTILINE,
)
WIDTH = 100


def run(page):
    """Yield each block, what it printed, and its last figure or None."""
    text, names = page.read_text("utf-8"), {}
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        pd.option_context("display.width", WIDTH, "display.max_columns", None),
    ):
        for block in BLOCK.finditer(text):
            lines_before = "\n" * text[: block.start("code")].count("\n")
            printed = _execute(compile(lines_before + block["code"], page, "exec"), names)
            yield block, printed, plt.gcf() if plt.get_fignums() else None
            plt.close("all")


def _execute(code, names):
    """Return what a reader would see, with our warnings. Any other warning is an error."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", PendingDeprecationWarning)  # as Python does
        warnings.simplefilter("default", FairnessWarning)
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        exec(code, names)
    lines = printed.getvalue().splitlines()
    return "".join(textwrap.fill(line, WIDTH, break_on_hyphens=False) + "\n" for line in lines)


def rewrite(page):
    blocks = []
    for block, printed, figure in run(page):
        output = f"\n```text\n{printed}```\n" if printed else ""
        blocks.append(f"```python\n{block['code']}```\n{output}")
        if block["figure"]:
            figure.savefig(page.parent / block["figure"], dpi=90, bbox_inches="tight")
    page.write_text(BLOCK.sub(lambda _: blocks.pop(0), page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        rewrite(page)
