import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from fairproj.io import read_meshes, read_vertex_values

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.slow  # CI runs it apart, twice
def test_quickstart(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = runpy.run_path(str(EXAMPLES / "quickstart.py"))["results"]
    ordinary, fair = results.values()
    assert abs(fair["r with age"]) < 0.1 < abs(ordinary["r with age"])
    assert fair["R2"] > 0.2
    assert "fairproj" in capsys.readouterr().out
    assert (tmp_path / "output/quickstart.png").exists()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*too few for 20 levels")
def test_mesh_study(tmp_path, capsys):
    example, folder = runpy.run_path(str(EXAMPLES / "mesh_study.py")), tmp_path / "scans"
    example["simulate_study"](folder, 300)
    example["study"](folder, max_epochs=1)
    assert float(re.search(r"new people: (\S+)\.\n", capsys.readouterr().out)[1]) > 0.2
    written = sorted(path.name for path in (folder / "results").iterdir())
    assert written == ["audit.html", "effect.ply", "effect.png", "traversal.png"]


@pytest.mark.slow
def test_shared_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = runpy.run_path(str(EXAMPLES / "shared_code.py"))["main"](20_000)
    before, after = (table["male selected"] - table["female selected"]).abs()
    assert after < 0.1 < before / 3
    assert table["AUC"]["the code"] > 0.65
    assert (tmp_path / "output/shared_code.png").exists()


@pytest.mark.slow
def test_insurance(tmp_path):
    table = runpy.run_path(str(EXAMPLES / "insurance.py"))["main"](15_000, tmp_path)
    own, fair = table.iloc[0], table.iloc[1:]
    assert fair["largest |r|"].max() < 0.04 < 0.1 < own["largest |r|"]
    assert fair["D2"].min() > own["D2"] / 2
    assert fair["lowest premium"].min() > 0
    np.testing.assert_allclose(fair["mean premium"], own["mean premium"], rtol=0.02)
    assert (tmp_path / "insurance.png").exists()


def test_metrics_load_without_torch():
    script = "import sys, fairproj.metrics; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(too few for 20 levels|a place among the held-out rows)")
def test_multi_site(tmp_path, capsys):
    example, folder = runpy.run_path(str(EXAMPLES / "multi_site.py")), tmp_path / "sites"
    example["simulate_study"](folder, 300, 100)
    example["study"](folder, max_epochs=1)
    assert float(re.search(r"new people: (\S+)\.\n", capsys.readouterr().out)[1]) > 0.3
    [effect] = read_vertex_values([folder / "results/lh.age.shape.gii"])
    [surface], _ = read_meshes([folder / "lh.pial"])
    marked = np.isfinite(effect)
    assert marked.sum() > 5
    np.testing.assert_allclose(effect[marked], -0.06 * surface[marked, 1] / 80, atol=0.03)
    assert (folder / "results/audit.html").exists()
