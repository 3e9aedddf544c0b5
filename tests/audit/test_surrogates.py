"""Text from undecodable file names is written with its odd characters spelled out."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from fairproj.audit import audit
from fairproj.datasets import make_faces
from fairproj.plotting import EffectDisplay, FrontierDisplay, TraversalDisplay

ODD, SPELLED = "caf\udce9", r"caf\udce9"
SITES = np.array([ODD, "bar", "pub"] * 20, dtype=object)
DECISIONS = np.arange(60) % 4 == 0


def check_written(report, path):
    page = report.to_html(path)
    assert SPELLED in page
    assert path.read_text(encoding="utf-8") == page
    assert SPELLED.encode() in (str(report) + report._repr_html_()).encode()


@pytest.mark.parametrize("sites", [SITES.tolist(), pd.Series(SITES, dtype=object)])
def test_a_level_is_written(sites, tmp_path):
    report = audit(None, None, predictions=DECISIONS, sensitive_features=sites)
    check_written(report, tmp_path / "audit.html")


def test_an_attributes_name_is_written(tmp_path):
    with pd.option_context("mode.string_storage", "python"):  # pyarrow takes no such name
        sites = pd.Series(["a", "b"] * 30, name=ODD)
        report = audit(None, None, predictions=DECISIONS, sensitive_features=sites)
        check_written(report, tmp_path / "audit.html")


def test_titles_units_and_legends_are_drawn():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    data, axes = make_faces(2, resolution=4, random_state=0), figure.subplots(3)
    effect = EffectDisplay(data.template, None, data.effects["female"], units=ODD)
    effect.plot(axes[0], title=ODD)
    TraversalDisplay(data.vertices, None, [ODD, "b"]).plot(axes[1], title=ODD)
    table = pd.DataFrame({"quality": [0.5], "bias": [0.1], "bound": [np.nan]})
    FrontierDisplay(table.assign(model=pd.Series([ODD], dtype=object))).plot(axes[2])
    figure.savefig(BytesIO(), format="svg")
    assert axes[0].get_title() == axes[2].get_legend().get_texts()[0].get_text() == SPELLED
