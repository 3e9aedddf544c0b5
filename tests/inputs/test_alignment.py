"""Alignment that removes size, and mirror images."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import special_ortho_group

from fairproj import ProjectionFairRegressor
from fairproj.datasets import make_faces
from fairproj.exceptions import FairnessWarning
from fairproj.inputs import Combined, Mesh
from fairproj.inputs._mirrors import learn_hand, warn_of_mirrors
from fairproj.methods import Autoencoder
from tests.samples import quick

FACES = make_faces(60, resolution=6, random_state=0)


def scattered(shapes):
    n, _, dimensions = shapes.shape
    turns = special_ortho_group.rvs(dimensions, n, random_state=0)
    return shapes @ turns + np.random.default_rng(0).normal(0, 50, (n, 1, dimensions))


def landmarks(dimensions, n=60):
    rng = np.random.default_rng(dimensions)
    return scattered(rng.normal(0, 10, (9, dimensions)) + rng.normal(0, 0.5, (n, 9, dimensions)))


def mirrored(X, rows):
    X = X.copy()
    X[rows, :, 1] *= -1
    return X


def fitted(X, faces=None, align=True, **given):
    inputs = Mesh(faces, align=align, hidden_channels=(4,))
    return quick(Autoencoder, inputs=inputs, max_epochs=1).fit(X, **given)


KINDS = [(landmarks(2), None), (landmarks(3), None), (scattered(FACES.vertices), FACES.faces)]
SIZES = np.random.default_rng(0).uniform(0.5, 2, (60, 1, 1))


@pytest.mark.parametrize(("X", "faces"), KINDS)
def test_procrustes_removes_size_also_from_rows_with_gaps(X, faces):
    model = pickle.loads(pickle.dumps(fitted(X * SIZES, faces, "procrustes")))
    kind, gappy = model.inputs_, X.copy()
    gappy[::2, :2] = np.nan
    for rows in (X, gappy):
        assert_allclose(
            model.transform(scattered(rows * 7 / SIZES)), model.transform(rows), atol=1e-6
        )
    whole, filled = (kind._restore(kind._read(rows)(slice(None))) for rows in (X, gappy))
    sizes = np.linalg.norm(whole - whole.mean(axis=1, keepdims=True), axis=(1, 2))
    given = np.linalg.norm((X - X.mean(axis=1, keepdims=True)) * SIZES, axis=(1, 2))
    assert np.ptp(sizes) < 1e-9
    assert sizes[0] == pytest.approx(given.mean(), rel=0.02)
    assert np.std((filled - whole)[::2, :2]) < 1.6 * np.std((whole - whole.mean(axis=0))[:, :2])


def test_another_string_warns_and_keeps_size_as_a_model_saved_with_a_string_does():
    X = landmarks(2) * SIZES
    model = fitted(X)
    with pytest.warns(FairnessWarning, match="align='gpa' is not an option, and is read as True"):
        assert_array_equal(fitted(X, align="gpa").transform(X), model.transform(X))
    wanted, state = model.transform(X), model.inputs_.__getstate__()
    state["parameters"]["align"] = "procrustes"
    del state["fitted"]["_resizes"], state["fitted"]["_hand"]
    model.inputs_ = Mesh.__new__(Mesh)
    model.inputs_.__setstate__(state)
    assert_array_equal(model.transform(X), wanted)
    with pytest.warns(FairnessWarning, match="mirror images.*rows: 4[.]"):
        model.transform(mirrored(X, [4]))


@pytest.mark.parametrize(("X", "faces"), KINDS)
@pytest.mark.parametrize("align", [True, "procrustes"])
def test_mirror_images_are_named_in_fit_and_afterwards(X, faces, align):
    X = X * SIZES
    X[7, 0] = np.nan
    with pytest.warns(FairnessWarning, match="in 3 of its 60 rows: 0, 7, 31[.]") as caught:
        model = fitted(mirrored(X, [0, 7, 31]), faces, align)
    assert len(caught) == 1
    model.transform(X)
    with pytest.warns(FairnessWarning, match="in 1 of its 1 rows: 0[.]"):
        model.transform(mirrored(X, [5])[5:6])


@pytest.mark.parametrize("X", [X for X, _ in KINDS])
def test_left_and_right_sides_in_equal_numbers_are_told_apart(X):
    X = mirrored(X, slice(1, None, 2))
    with pytest.warns(FairnessWarning, match="in 30 of its 60 rows: 1, 3, 5,"):
        warn_of_mirrors(X, learn_hand(X, np.ones(X.shape[1], bool)), range(60))


def test_rows_are_named_as_the_user_knows_them():
    X = mirrored(landmarks(3), [9])
    with pytest.warns(FairnessWarning, match="rows: 9[.]"):
        fitted(X.reshape(60, -1), sample_weight=np.arange(60) > 3)
    frame = pd.DataFrame({"jaw": list(X), "age": range(60)}, [f"id{k}" for k in range(60)])
    inputs = Combined({"jaw": Mesh(None, align=True)})
    model = quick(ProjectionFairRegressor, inputs=inputs, max_correlation=None)
    with pytest.warns(FairnessWarning, match="rows: 'id9'"):
        model.fit(frame, SIZES.ravel(), sensitive_features=np.arange(60) % 2)
    with pytest.warns(FairnessWarning, match="rows: 'id9'"):
        model.predict(frame[5:])


@pytest.mark.parametrize("bend", [0, 0.1, 0.5])
def test_a_flat_shape_that_bends_either_way_has_no_mirror_images(bend):
    rng, plate = np.random.default_rng(0), FACES.template / FACES.template.std()
    X = plate * [1, 1, 0] + rng.normal(0, 0.01, (400, *plate.shape)) * [1, 1, bend]
    X = scattered(X + bend * rng.normal(0.2, 1, (400, 1, 1)) * plate * [0, 0, 1])
    warn_of_mirrors(X, learn_hand(X, np.ones(len(plate), bool)), range(400))
