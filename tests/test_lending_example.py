import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "lending.py"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # shap's, of matplotlib
def test_the_limit_mends_what_the_lenders_own_model_fails(tmp_path):
    reports = runpy.run_path(str(EXAMPLE))["main"](6000, 3000, tmp_path)
    assert set(reports["unconstrained"].verdicts["verdict"]) == {"not met"}
    assert "not met" not in set(reports["fair"].verdicts["verdict"])
    assert reports["fair"].verdicts["achieved"].min() > 0.75
    plt.close(figure := plt.gcf())
    for ax, (name, report) in zip(figure.axes, reports.items(), strict=True):
        rates = report.impact.query("attribute in ['sex', 'race']")["rate"]
        np.testing.assert_allclose([bar.get_height() for bar in ax.patches], rates)
        assert 0.27 < report.impact["selected"].sum() / report.impact["rows"].sum() < 0.33
        assert "<h2>Verdicts</h2>" in (tmp_path / f"lending-{name}.html").read_text("utf-8")
    refusals = pd.read_csv(tmp_path / "refusals.csv")
    assert (
        len(refusals) == 3000 - reports["fair"].impact.query("attribute == 'sex'")["selected"].sum()
    )
    assert (refusals["first reason"] != refusals["second reason"]).all()
    assert refusals["first reason"].mode()[0] in {"income", "credit_score"}
