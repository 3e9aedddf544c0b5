import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from fairproj import FDVAEClassifier, ProjectionFairClassifier, ProjectionFairRegressor
from fairproj._limits.rule import to_scores
from fairproj.inputs import Combined, Image, Mesh
from fairproj.limits import Leakage
from fairproj.methods import BRNetRegressor
from tests.record import SAVED
from tests.samples import confounded, learners_of, lopsided, quick, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")

SHAPES, FACES, STRAIN, BMI = lopsided(500)
Y = 10 * (STRAIN + SHAPES[:, 40, 2] / SHAPES[:, 40, 2].std()) - 500
PIXELS = np.tanh((SHAPES - SHAPES.mean(0))[:, :80].reshape(-1, 8, 10, 3) / 4)
SMALL = {"hidden_channels": (4, 4)}


def score(model, x, column=0):
    return (
        to_scores(model.predict_proba(x))[:, column]
        if hasattr(model, "classes_")
        else model.predict(x)
    )


def assert_is_the_slope(model, x, column=0, **label):
    saliency = model.saliency(x[:2], **label)
    assert saliency.shape == x[:2].shape
    for place in np.argsort(saliency[1], axis=None)[[-1, -20]]:
        step = np.zeros(x[:2].shape)
        step[1].flat[place] = size = x.reshape(len(x), -1)[:, place].std() / 10_000
        change = score(model, x[:2] + step, column) - score(model, x[:2] - step, column)
        assert 0 < saliency[1].flat[place] == pytest.approx(abs(change[1]) / (2 * size), rel=0.03)


@pytest.mark.parametrize(
    ("cls", "x", "parameters"),
    [
        (ProjectionFairRegressor, SHAPES, {"inputs": Mesh(FACES)}),
        (ProjectionFairRegressor, SHAPES.reshape(500, -1), {"inputs": Mesh(None)}),
        (ProjectionFairRegressor, SHAPES, {"inputs": Mesh(FACES), "limits": Leakage(0.5)}),
        (ProjectionFairRegressor, PIXELS, {"inputs": Image(), "limits": Leakage(0.5)}),
        (FDVAEClassifier, PIXELS, {"inputs": Image()}),
        (BRNetRegressor, SHAPES, {"inputs": Mesh(FACES, **SMALL)}),
        (BRNetRegressor, PIXELS, {"inputs": Image(**SMALL)}),
    ],
)
def test_it_is_the_slope_of_the_prediction_per_unit_of_x(cls, x, parameters):
    assert_is_the_slope(quick_fit(cls, x, pd.Series(Y), BMI, **parameters), x)


def test_it_follows_the_sizes_and_a_single_fold():
    model = quick_fit(ProjectionFairRegressor, SHAPES, STRAIN, BMI, inputs=Mesh(FACES))
    assert "sizes" in learners_of(model)
    assert_is_the_slope(model, SHAPES)
    model._uses_one_fold = True
    assert_is_the_slope(model, SHAPES)


def test_a_label_chooses_the_class():
    classes = pd.qcut(Y, 3, labels=["a", "b", "c"]).astype(str)
    model = quick(ProjectionFairClassifier, inputs=Mesh(None))
    model.fit(SHAPES, classes, sensitive_features=BMI)
    assert_is_the_slope(model, SHAPES, 0, label="a")
    assert_is_the_slope(model, SHAPES, 2)
    with pytest.raises(ValueError, match="label"):
        model.saliency(SHAPES[:1], label="d")


def test_a_column_is_compared_with_its_average():
    X, y, S = confounded(300)
    X.index = X.index + 100
    model = quick_fit(ProjectionFairRegressor, X, y.set_axis(X.index), S.set_axis(X.index))
    saliency = model.saliency(X)
    assert saliency.index.equals(X.index)
    assert saliency.columns.equals(X.columns)
    change = model.predict(X) - model.predict(X.assign(test=X["test"].mean()))
    np.testing.assert_allclose(saliency["test"], np.abs(change), atol=1e-6)
    assert 0 < saliency["team"].mean() < saliency["test"].mean()


def test_a_sparse_table_keeps_its_shape():
    X = csr_array(np.random.default_rng(0).random((60, 4)).round())
    model = quick_fit(
        ProjectionFairRegressor, X, X[:, [2]].toarray()[:, 0] + BMI[:60] / 99, BMI[:60]
    )
    assert model.saliency(X).mean(0).argmax() == 2


def test_each_part_of_a_frame_is_in_its_own_units():
    frame = pd.DataFrame({"dose": STRAIN, "face": list(SHAPES)})
    model = quick_fit(
        ProjectionFairRegressor, frame, Y, BMI, inputs=Combined({"face": Mesh(FACES)})
    )
    row, saliency = frame[:1], model.saliency(frame[:1]).iloc[0]
    without = model.predict(row.assign(dose=STRAIN.mean()))
    assert saliency["dose"] == pytest.approx(abs(model.predict(row) - without).item())
    step = 0.01 * (saliency["face"] == saliency["face"].max())
    ends = [model.predict(row.assign(face=[SHAPES[0] + sign * step])) for sign in (1, -1)]
    assert saliency["face"].max() == pytest.approx(np.ptp(ends) / 0.02, rel=0.03)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("image-textures", (8, 3), "Fit it again"),
        ("pretrained", (8, 3), "pretrained encoder"),
        ("table-leakage", (3,), "discrete code"),
    ],
)
def test_a_model_with_no_slopes_says_why(name, shape, message):
    model, _ = pickle.loads((SAVED / f"3/ProjectionFairRegressor-{name}.pkl").read_bytes())
    with pytest.raises(ValueError, match=message):
        model.saliency(np.full((1, *shape), 100.0))
