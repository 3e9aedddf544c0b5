"""Audits of groups that are known by probabilities, against audits of the true groups."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairproj.audit import audit
from fairproj.limits import ImpactRatio, OddsGap, ParityGap
from tests.guesses import NAMES, people

X, Y, P, GROUP, ADDRESS = people(6000, 0)
TRUE = pd.Series(np.array(NAMES)[GROUP], name="a / b / c")
SCORES = X @ [1.5, -0.5, -0.3]
RATIO = ImpactRatio(0.8, probabilities=NAMES)
KEYS = ["section", "metric", "attribute", "group"]


def logged(S, limits, y=Y, predictions=SCORES, **options):
    options = {"selection_rate": 0.4, "n_resamples": 100} | options
    return audit(
        None, None, y, predictions=predictions, sensitive_features=S, limits=limits, **options
    )


def by_group(report):
    table = report.to_frame()
    table = table[table["section"].isin(["groups", "gaps", "impact", "unknown", "baseline"])]
    table = table[~table["metric"].str.contains("correlation")]
    return table.set_index(KEYS)


@pytest.mark.parametrize("y", [Y, np.exp(SCORES / 4) + Y], ids=["classes", "amounts"])
def test_the_figures_are_those_of_the_true_groups(y):
    options = {"y": y, "predictions": np.exp(SCORES / 4), "baseline": np.exp(X[:, 0] / 4)}
    report = logged(P, RATIO, **options)
    found, truth = by_group(report), by_group(logged(TRUE, ImpactRatio(0.8), **options))
    assert found.index.equals(truth.index)
    counts = found["low"].isna()
    assert counts.sum() == 9  # selected, swapped in and swapped out
    assert np.allclose(found["estimate"][counts], truth["estimate"][counts], atol=60)
    assert np.allclose(found["rows"], truth["rows"], atol=60)
    assert truth["estimate"].between(found["low"], found["high"])[~counts].all()
    assert np.allclose(found["estimate"][~counts], truth["estimate"][~counts], atol=0.04)
    [verdict] = report.verdicts.to_dict("records")
    assert (verdict["verdict"], verdict["note"]) == ("not met", "lowest for b and highest for a")
    assert verdict["achieved"] == pytest.approx(report.impact["ratio"].min())
    assert set(report.to_frame()["attribute"]) == {"", "a / b / c"}
    assert "known only by probabilities" in report.to_html()


def test_a_model_is_audited_beside_known_attributes_and_unknown_rows():
    rng, model = np.random.default_rng(1), LogisticRegression().fit(X, Y)
    S = P.round(2).mask(pd.Series(rng.random(len(Y)) < 0.1)).assign(sex=np.arange(len(Y)) % 2)
    given = {"sample_weight": rng.integers(0, 3, len(Y)), "groups": np.arange(len(Y)) // 3}
    model.limits = OddsGap(0.08, probabilities=NAMES)
    report = audit(model, X, Y, sensitive_features=S, n_resamples=100, **given)
    assert report.verdicts[["attribute", "verdict"]].to_numpy().tolist() == [
        ["sex", "met"],
        ["a / b / c", "not met"],
    ]
    assert report.impact["group"].tolist() == ["0", "1", *NAMES, "(unknown)"]
    assert sum("is unknown for" in line for line in report.findings) == 1
    assert "a / b / c" in report.to_html()
    # The model's own limit still says what the columns are.
    unjudged = audit(model, X, sensitive_features=S, limits=[], n_resamples=100, **given)
    assert unjudged.impact["rate"].equals(report.impact["rate"])


def test_a_fair_rule_is_met_unless_the_probabilities_tell_too_little():
    fair, limit = np.random.default_rng(1).random(len(Y)), ParityGap(0.1, probabilities=NAMES)
    report = logged(P, limit, None, fair)
    assert (report.verdicts["verdict"].item(), report.flagged) == ("met", False)
    [verdict] = logged(people(6000, 0, 0.1).P, limit, None, fair).verdicts.to_dict("records")
    assert verdict["verdict"] == "too few rows to tell"
    assert verdict["note"].startswith("the probabilities tell too little")


def test_decisions_that_follow_the_address_are_noticed():
    own = people(6000, 0, 1.0)
    report = logged(own.P, RATIO, None, own.address[:, 0])
    assert "the decisions follow the probabilities" in report.verdicts["note"].item()


def test_a_group_that_is_estimated_to_lack_a_class_is_named():
    P = people(400, 0, 1.0, (0.5, 0.5)).P
    limit = OddsGap(0.1, probabilities=["a", "b"])
    [verdict] = logged(P, limit, (P["a"] > 0.9) * 1, SCORES[:400]).verdicts.to_dict("records")
    assert verdict["verdict"] != "met"
    assert "show no rows of class 1 in 'b'" in verdict["note"]
