"""Every block of code in the manual runs, and prints what the manual shows."""

import math
import re

import pytest

from tests.manual import PAGES, run

NUMBER = re.compile(r"-?\d[\d,]*\.?\d*(?:e[-+]\d+)?")


def agree(shown, printed):
    """The words must be equal, and the numbers near: a network differs on another processor."""
    first, second = (NUMBER.sub(" # ", text).split() for text in (shown, printed))
    numbers = (
        [float(number.replace(",", "")) for number in NUMBER.findall(text)]
        for text in (shown, printed)
    )
    return first == second and all(
        math.isclose(*pair, rel_tol=0.15, abs_tol=0.04) for pair in zip(*numbers, strict=True)
    )


def check(page):
    for block, printed, figure in run(page):
        assert agree(block["output"] or "", printed), (
            f"{block[0]}\nnow prints\n\n{printed}\nRun `python -m tests.manual {page}`."
        )
        assert figure or not block["figure"], f"{block[0]}\ndraws no figure."


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_what_its_code_does(page):
    check(page)


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("print('met', 0.81)", "\n```text\nnot met 0.81\n```\n"),
        ("print('met', 0.81)", "\n```text\nmet 0.61\n```\n"),
        ("print('met', 0.81)", ""),
        ("import warnings, fairproj.exceptions as e; warnings.warn('x', e.FairnessWarning)", ""),
        ("pass", "\n![A figure](figure.png)\n"),
    ],
)
def test_a_stale_page_fails(code, shown, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nprint('met', 0.81)\n```\n\n```text\nmet  0.80\n```\n")
    check(page)
    page.write_text(f"```python\n{code}\n```\n{shown}")
    with pytest.raises(AssertionError):
        check(page)
