"""Vertices that everyone lacks, gaps here and there, and landmarks in a plane."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from sklearn.utils import get_tags

from fairproj import ProjectionFairRegressor
from fairproj._data import blocks
from fairproj.datasets import make_faces
from fairproj.geometry.alignment import align, mean_shape
from fairproj.geometry.faces import faces_among
from fairproj.inputs import Combined, Image, Mesh
from fairproj.methods import Autoencoder
from tests.samples import quick, quick_fit

DATA = make_faces(400, resolution=8, random_state=0)
V, FACES, TEMPLATE = DATA.vertices.astype(np.float64), DATA.faces, DATA.template
Y, S = DATA.traits["bmi"], DATA.traits[["female"]]
WALL = np.isin(np.arange(64), [0, 1, 8, 9, 27, 28, 35, 36])
SMALL = {"hidden_channels": (4, 4)}
KINDS = {
    "values": (V[..., 2], FACES, {"template": TEMPLATE}),
    "channels": (V[..., 1:], FACES, {"template": TEMPLATE}),
    "coordinates": (V, FACES, {}),
    "aligned": (V, FACES, {"align": True}),
    "landmarks": (V, None, {"align": True, "template": TEMPLATE}),
    "plane": (V[..., :2], None, {}),
    "aligned plane": (V[..., :2], None, {"align": True}),
}


def regress(X, kind):
    return quick_fit(ProjectionFairRegressor, X, Y, S, inputs=kind)


def without(X, where):
    X = X.copy()
    X[where] = np.nan
    return X


def scattered(X, share=0.1):
    return without(X, np.random.default_rng(0).random(X.shape[:2]) < share)


def moved(X):
    rng, dimensions = np.random.default_rng(1), X.shape[2]
    vectors = rng.normal(0, 2, (len(X), 3)) * [dimensions == 3, dimensions == 3, 1]
    turns = Rotation.from_rotvec(vectors).as_matrix()[:, :dimensions, :dimensions]
    return X @ turns + rng.normal(0, 100, (len(X), 1, dimensions))


def learned(kind, X):
    kind._learn(X, np.zeros((len(X), 0)), np.random.default_rng(0))
    return kind


def filled(kind, X):
    return kind._restore(kind._read(X)(slice(None)))


@pytest.mark.parametrize("name", KINDS)
def test_a_wall_is_as_if_cut_out_and_comes_back_as_nan(name):
    X, faces, options = KINDS[name]
    holed = without(X, np.s_[:, WALL])
    model = pickle.loads(pickle.dumps(regress(holed, Mesh(faces, **options, **SMALL))))
    cut_options = options | ({"template": TEMPLATE[~WALL]} if "template" in options else {})
    cut_faces = None if faces is None else faces_among(faces, ~WALL)
    cut = regress(X[:, ~WALL], Mesh(cut_faces, **cut_options, **SMALL))

    assert_array_equal(model.inputs_.left_out_, np.flatnonzero(WALL))
    assert_allclose(model.predict(holed), cut.predict(X[:, ~WALL]), atol=1e-3)
    assert_array_equal(model.predict(X), model.predict(holed))
    for found, expected in [
        (model.reconstruct(holed), cut.reconstruct(X[:, ~WALL])),
        (model.traverse([23, 25]), cut.traverse([23, 25])),
        (model.effect(23, 25)[None], cut.effect(23, 25)[None]),
    ]:
        assert np.isnan(found[:, WALL]).all()
        assert_allclose(found[:, ~WALL], expected, atol=1e-2)


@pytest.mark.parametrize("per", ["prediction", "target"])
@pytest.mark.parametrize("combined", [False, True])
def test_the_band_is_nan_and_the_mask_false_on_a_wall(combined, per):
    X, kind = without(V[..., 2], np.s_[:, WALL]), Mesh(FACES, template=TEMPLATE, **SMALL)
    if combined:
        X, kind = (
            pd.DataFrame({"depth": list(X), "visit": np.arange(400)}),
            Combined({"depth": kind}),
        )
    band = regress(X, kind).effect_band(X, Y, 23, 25, sensitive_features=S, per=per, n_resamples=20)
    found = {key: band[key]["depth"] if combined else band[key] for key in band}
    for key in ("effect", "lower", "upper"):
        assert_array_equal(np.isnan(found[key]), WALL)
    assert found["mask"].any()
    assert not found["mask"][WALL].any()


def test_a_vertex_that_a_few_rows_have_is_left_out_too():
    X = without(without(V, np.s_[3:, 5]), np.s_[200:, 6])
    assert learned(Mesh(None), X).left_out_.tolist() == [5]


def test_a_channel_may_be_missing_where_another_is_not():
    X = without(V[..., 1:], np.s_[:, WALL, 0])
    model = regress(scattered(X), Mesh(FACES, template=TEMPLATE, **SMALL))
    assert_array_equal(np.isnan(model.reconstruct(scattered(X))), np.isnan(X))
    assert_array_equal(model.predict(V[..., 1:]), model.predict(X))


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.slow
def test_gaps_cost_little_and_a_row_is_the_same_alone(name):
    X, faces, options = KINDS[name]
    holed, kind = scattered(X), Mesh(faces, **options, **SMALL)
    holed.flags.writeable = False
    model, whole = regress(holed, kind), regress(X, kind)
    assert model.score(holed, Y) > whole.score(X, Y) - 0.05
    assert np.isfinite(model.reconstruct(holed)).all()
    assert_allclose([model.predict(row[None])[0] for row in holed[:4]], model.predict(holed)[:4])
    assert_allclose(model.predict(np.vstack([X[:1], holed]))[0], model.predict(X[:1]))


@pytest.mark.parametrize("name", ["values", "coordinates", "landmarks", "aligned plane"])
@pytest.mark.parametrize("share", [0.05, 0.5])
def test_the_rest_of_a_row_fills_a_gap_far_better_than_the_mean(name, share):
    X, _, options = KINDS[name]
    holed = scattered(X, share)
    kind, gaps = learned(Mesh(None, **options), holed[:300]), np.isnan(holed[300:])
    truth = filled(kind, X[300:])
    error = np.abs(filled(kind, holed[300:]) - truth)[gaps].mean()
    assert error < 0.55 * np.abs(truth - filled(kind, X).mean(0))[gaps].mean()


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("share", [0, 0.2])
def test_the_pose_does_not_matter(dimensions, share):
    X = scattered(V[..., :dimensions], share)
    model = regress(moved(X), Mesh(None, align=True))
    assert_allclose(model.predict(moved(X)), model.predict(X), atol=1e-6)
    assert model.score(X, Y) > 0.3
    assert model.inputs_.has_coordinates_


@pytest.mark.parametrize("dimensions", [2, 3])
def test_partial_copies_of_a_shape_give_it_back(dimensions):
    copies = np.repeat(V[:1, :, :dimensions], 30, axis=0)
    shapes = moved(scattered(copies, 0.4))
    assert_allclose(align(shapes, copies[0]), scattered(copies, 0.4), atol=1e-9)
    assert_allclose(align(mean_shape(shapes)[None], copies[0])[0], copies[0], atol=1e-6)


def test_a_template_says_that_flat_rows_lie_in_a_plane_and_gives_their_pose():
    X, template = V[:, :63, :2], TEMPLATE[:63, :2]
    kind = learned(Mesh(None, template=template, align=True), moved(X).reshape(400, -1))
    assert_allclose(filled(kind, moved(X).reshape(400, -1)).mean(0), template.ravel(), atol=3)


def test_unaligned_landmarks_in_a_plane_are_scaled_as_when_released():
    X = V[..., :2] * [1, 5]
    expected = (X - X.mean(0)) / np.sqrt(X.var(0).mean(0))
    assert_allclose(learned(Mesh(None), X)._read(X)(slice(None)), expected.reshape(400, -1))


def test_blocks_do_not_change_the_filling(monkeypatch):
    X = without(without(V, np.s_[:, WALL]), np.s_[390:, 20])
    expected = filled(learned(Mesh(None, align=True), X), X)
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 2**12)
    assert_allclose(filled(learned(Mesh(None, align=True), X), X), expected, atol=1e-4)
    with pytest.raises(ValueError, match="Row 333 "):
        learned(Mesh(None), without(X, 333))


@pytest.mark.parametrize("form", [lambda X: X, list])
def test_masked_means_missing(form):
    holed = scattered(V)
    masked = np.ma.masked_equal(np.nan_to_num(holed, nan=-9999), -9999)
    model = regress(holed, Mesh(None))
    assert_array_equal(model.predict(form(masked)), model.predict(holed))


@pytest.mark.parametrize(
    ("X", "kind", "message"),
    [
        (without(V, 7), Mesh(None), "Row 7 .* all but 0 of its 64"),
        (without(V, np.s_[7, 5:]), Mesh(FACES), "Row 7 .* all but 5 of its 64"),
        (without(V[:, :6], np.s_[7, 2:]), Mesh(None, align=True), "Row 7 .* takes 3"),
        (V * np.nan, Mesh(None, align=True), "Row 0 "),
        (without(V, np.s_[2:]), Mesh(None), "Row 2 "),
        (without(V, np.s_[..., 2]), Mesh(None), "Row 0 "),
        (np.where(np.isnan(scattered(V)), -np.inf, V), Mesh(None), "Row 0 .* infinity at vertex 2"),
        (without(V, np.s_[:, :2]), Mesh([[0, 2, 3], [1, 2, 3]]), "Every triangle"),
        (V, Mesh(None, template=TEMPLATE[:, :2]), "the template has two"),
        (V[..., :2], Mesh(FACES, template=TEMPLATE[:, :2]), "without faces"),
    ],
)
def test_refusals(X, kind, message):
    with pytest.raises(ValueError, match=message):
        quick(Autoencoder, inputs=kind).fit(X)


def test_predict_refuses_an_empty_row_and_counts_no_vertex_that_was_left_out():
    model = regress(without(V, np.s_[:, :20]), Mesh(None))
    with pytest.raises(ValueError, match=r"Row 3 .* all but 0 of its 44"):
        model.predict(without(V, np.s_[3, 20:]))


@pytest.mark.parametrize(("kind", "allowed"), [(Mesh(None), True), (Image(), False)])
def test_the_tag_says_whether_nan_is_taken(kind, allowed):
    assert get_tags(Autoencoder(inputs=kind)).input_tags.allow_nan is allowed
