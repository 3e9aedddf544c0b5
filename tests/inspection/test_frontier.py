import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fairproj import FDVAEClassifier, ProjectionFairClassifier, ProjectionFairRegressor
from fairproj.datasets import make_faces
from fairproj.inputs import Mesh
from fairproj.inspection import frontier
from fairproj.methods import BRNetRegressor
from fairproj.metrics import equalized_odds_gap, max_abs_correlation
from fairproj.plotting import AdjustmentDisplay, FrontierDisplay, HistoryDisplay
from tests.samples import confounded, quick, quick_fit, target_for

(X, y, S), (X_test, y_test, S_test) = confounded(), confounded(3000, seed=1)
ATTRIBUTES = {"sensitive_features": S, "sensitive_features_test": S_test}


@pytest.fixture(scope="module")
def model():
    return quick_fit(ProjectionFairRegressor, X, y, S)


def test_quality_and_bias_rise_with_the_limit(model):
    table = frontier(model, X, y, X_test, y_test, limits=[0.01, 0.2, 0.4], **ATTRIBUTES)
    assert table["quality"].is_monotonic_increasing
    np.testing.assert_allclose(table["bias"], table["max_correlation"], atol=3 / len(y) ** 0.5)
    assert table["quality"][0] == pytest.approx(model.score(X_test, y_test))
    assert table["bias"][0] == pytest.approx(
        max_abs_correlation(y_test, model.predict(X_test), sensitive_features=S_test)
    )


def test_under_separation_a_regressors_bias_is_its_partial_correlation():
    model = quick_fit(ProjectionFairRegressor, X, y, S, criterion="separation")
    table = frontier(model, X, y, X_test, y_test, limits=[0.01], **ATTRIBUTES)
    columns = [model.predict(X_test), S_test["age"], S_test["sex"] == "male"]
    left = [c - np.polyval(np.polyfit(y_test, c, 1), y_test) for c in np.array(columns, float)]
    assert table["bias"][0] == pytest.approx(np.abs(np.corrcoef(left)[0, 1:]).max())


def test_under_separation_a_classifiers_bias_is_within_the_classes():
    model = quick_fit(ProjectionFairClassifier, X, y, S, criterion="separation")
    truth = target_for(model, y_test)
    table = frontier(model, X, target_for(model, y), X_test, truth, limits=[0.01], **ATTRIBUTES)
    within = [
        max_abs_correlation(None, model.predict(X_test[rows]), sensitive_features=S_test[rows])
        for rows in (truth == 0, truth == 1)
    ]
    assert table["bias"][0] == pytest.approx(max(within))
    with pytest.raises(ValueError, match="y has 1 class"):
        frontier(model, X, target_for(model, y), X_test, truth * 0, **ATTRIBUTES)


def test_another_measure_of_bias():
    model = quick_fit(FDVAEClassifier, X, y, S)
    data = X, target_for(model, y), X_test, target_for(model, y_test)
    attributes = {"sensitive_features": S, "sensitive_features_test": S_test["sex"]}
    table = frontier(model, *data, limits=[0.01], bias="equalized_odds", **attributes)
    gap = equalized_odds_gap(data[3], model.predict(X_test), sensitive_features=S_test["sex"])
    assert table["bias"][0] == pytest.approx(gap)


@pytest.mark.parametrize("criterion", ["independence", "separation"])
def test_weights_count_as_repeated_rows(criterion):
    model = quick_fit(ProjectionFairRegressor, X, y, S, criterion=criterion)
    counts = np.arange(len(y_test)) % 3
    rows = np.repeat(np.arange(len(y_test)), counts)
    weighted = frontier(
        model, X, y, X_test, y_test, limits=[0.2], sample_weight_test=counts, **ATTRIBUTES
    )
    attributes = {"sensitive_features": S, "sensitive_features_test": S_test.iloc[rows]}
    repeated = frontier(model, X, y, X_test.iloc[rows], y_test[rows], limits=[0.2], **attributes)
    pd.testing.assert_frame_equal(weighted, repeated)


def test_a_pipeline_with_its_attributes_in_x(model):
    pipeline = make_pipeline(
        FunctionTransformer(lambda frame: frame.drop(columns="id")),
        quick(ProjectionFairRegressor, sensitive_columns=["age", "sex"]),
    )
    train, test = X.join(S).assign(id=0), X_test.join(S_test).assign(id=0)
    pd.testing.assert_frame_equal(
        frontier(pipeline.fit(train, y), train, y, test, y_test, limits=[0.1]),
        frontier(model, X, y, X_test, y_test, limits=[0.1], **ATTRIBUTES),
    )


def test_a_model_without_the_solve_is_refused():
    with pytest.raises(ValueError, match="BRNetRegressor has no reproject"):
        frontier(quick_fit(BRNetRegressor, X, y, S), X, y, X_test, y_test, **ATTRIBUTES)


@pytest.mark.parametrize(
    "bad", [{"limits": []}, {"limits": [{"age": 0.1}]}, {"bias": "equalized_accuracy"}]
)
def test_bad_arguments_are_named(model, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        frontier(model, X, y, X_test, y_test, **ATTRIBUTES, **bad)


def test_other_models_are_drawn_under_their_own_names(model):
    name = r"_mean $\oops$"
    display = FrontierDisplay.from_estimator(
        model, X, y, X_test, y_test, others={name: DummyRegressor().fit(X, y)}, **ATTRIBUTES
    )
    display.figure_.canvas.draw()
    assert display.ax_.get_legend().get_texts()[1].get_text() == name
    np.testing.assert_array_equal(display.ax_.lines[0].get_ydata(), display.table["quality"][:-1])


@pytest.mark.filterwarnings("ignore:The limits remove most", "ignore:The model's predictions run")
def test_each_added_confounder_leaves_the_heatmap():
    data = make_faces(400, resolution=12, random_state=0)
    y, S = data.traits["height"], data.traits[["female", "bmi"]]
    model = quick(ProjectionFairRegressor, inputs=Mesh(data.faces))
    model.fit(data.vertices, y, sensitive_features=S)
    display = AdjustmentDisplay.from_estimator(
        model, data.vertices, y, 160, 180, sensitive_features=S
    )
    assert [ax.get_title() for ax in display.axes_] == ["Unadjusted", "+ female", "+ bmi"]
    first, _, last = (
        np.corrcoef(panel.effect.ravel(), data.effects["height"].ravel())[0, 1]
        for panel in display.panels.values()
    )
    assert first < last
    np.testing.assert_allclose(display.panels["+ bmi"].effect, model.effect(160, 180), atol=1e-6)


def test_history_has_a_panel_for_each_term():
    name = r"_$\oops$ [years]"
    model = quick_fit(FDVAEClassifier, X, y, S.rename(columns={"age": name}))
    display = HistoryDisplay.from_estimator(model)
    display.figure_.canvas.draw()
    assert {"loss", "quality", "correlation", "downstream_loss"} <= set(display.axes_)
    assert display.axes_["correlation"].get_legend().get_texts()[0].get_text() == name
    logged = [epoch["train_loss"] for epoch in model.history_ if "train_loss" in epoch]
    np.testing.assert_array_equal(display.axes_["loss"].lines[0].get_ydata(), logged)
    with pytest.raises(ValueError, match="terms must be among"):
        display.plot(terms=["lsos"])
