"""The manual's examples run, in the order in which a reader meets them."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from fairproj.datasets import make_faces
from fairproj.io import write_mesh

ROOT = Path(__file__).parents[1]


def run(page, names):
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        lines_before = "\n" * text[: block.start(1)].count("\n")
        exec(compile(lines_before + block[1], page, "exec"), names)
        plt.close("all")


def test_the_readme():
    run(ROOT / "README.md", names := {})
    assert names["model"].limits_["met"].all()
    assert set(names["report"].verdicts["verdict"]) == {"met"}


@pytest.mark.slow
def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = make_faces(300, resolution=16, random_state=0)
    Path("scans").mkdir()
    for index, vertices in enumerate(data.vertices):
        write_mesh(f"scans/{index:03}.ply", vertices, data.faces)
    pd.DataFrame({"id": [f"{index:03}" for index in range(300)]}).to_csv("subjects.csv")

    pages = re.findall(r"^[a-z-]+$", (ROOT / "docs/index.md").read_text(), re.MULTILINE)
    names = {}
    for page in (ROOT / "docs" / f"{name}.md" for name in pages if name != "api"):
        # Where a lender or an epidemiologist starts, nothing may come from an earlier page.
        own = {} if page.stem in {"any-model", "sites"} else names
        run(page, own)
        names.update(own)
    assert all(Path(name).exists() for name in ("audit.html", "effect.png", "bmi.vtk"))
