"""What scikit-learn is told, and its wrappers around our models."""

import ast
from pathlib import Path

import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

import fairproj
from fairproj import FairClassifier, FairRegressor, ProjectionFairRegressor
from fairproj.inputs import Combined, Image, Mesh
from fairproj.metrics import fairness_scorer, impact_ratio
from tests.samples import confounded

FRAME, Y, S = confounded(400)
X, HIGH = FRAME.drop(columns="team").assign(male=S["sex"] == "male"), (Y.median() < Y).astype(int)
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())


def test_tuning_a_threshold_points_to_selection_rate():
    scorer = fairness_scorer("demographic_parity", sensitive_columns="male")
    with pytest.raises(ValueError, match="selection_rate"):
        TunedThresholdClassifierCV(LOGISTIC, scoring=scorer).fit(X, HIGH)
    assert not hasattr(scorer, "_score_func")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda frozen: frozen,
        CalibratedClassifierCV,
        FixedThresholdClassifier,
        lambda frozen: make_pipeline(CalibratedClassifierCV(frozen)),
    ],
)
def test_a_scorer_finds_the_favourable_class_inside_a_wrapper(wrap):
    fair = FairClassifier(LOGISTIC, limits=[], pos_label=0, attribute_estimator=Ridge())
    model = wrap(FrozenEstimator(fair.fit(X, HIGH, sensitive_features=S["sex"]))).fit(X, HIGH)
    ratios = [
        impact_ratio(HIGH, model.predict(X), sensitive_features=S["sex"], pos_label=label)
        for label in (0, 1)
    ]
    assert fairness_scorer("impact_ratio")(model, X, HIGH, S["sex"]) == ratios[0] != ratios[1]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (ProjectionFairRegressor(), "two_d_array sparse categorical allow_nan"),
        (ProjectionFairRegressor(inputs=Mesh(None)), "two_d_array three_d_array allow_nan"),
        (ProjectionFairRegressor(inputs=Image()), "three_d_array"),
        (ProjectionFairRegressor(inputs=Combined({"a": Mesh(None)})), "categorical allow_nan"),
        (FairRegressor(), "two_d_array sparse categorical allow_nan"),
        (FairRegressor(Ridge()), "two_d_array sparse"),
        (FairRegressor(attribute_estimator=Ridge()), "two_d_array sparse categorical"),
    ],
)
def test_tags_say_what_x_may_be(model, expected):
    takes = get_tags(model).input_tags
    assert {name for name in takes.__slots__ if getattr(takes, name)} == set(expected.split())


def test_a_wrapper_takes_the_targets_that_its_model_does():
    models = FairRegressor(PoissonRegressor()), FairRegressor(Ridge())
    assert [get_tags(model).target_tags.positive_only for model in models] == [True, False]


def test_nothing_private_is_imported_from_scikit_learn():
    names = [
        f"{node.module}.{alias.name}"
        for path in Path(fairproj.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("sklearn")
        for alias in node.names
    ]
    assert names
    assert [name for name in names if "._" in name] == []
