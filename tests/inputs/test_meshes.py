import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from fairproj import ProjectionFairRegressor
from fairproj.datasets import make_faces
from fairproj.inputs import Combined, Mesh
from fairproj.methods import Autoencoder
from fairproj.metrics import max_abs_correlation
from fairproj.plotting import AdjustmentDisplay, EffectDisplay, TraversalDisplay
from tests.geometry.test_geometry import sphere
from tests.samples import quick, quick_fit
from tests.shared import SHARED, needs_shared

DATA = make_faces(3000, resolution=13, random_state=0)
FACES, TEMPLATE = DATA.faces, DATA.template
V, TRAITS = DATA.vertices[:120], DATA.traits[:120]
SMALL = {"hidden_channels": (4, 4)}

# Sex explains most of height, which is what makes it a test of the limit.
pytestmark = pytest.mark.filterwarnings("ignore:The limits remove most")


def regress(X, kind=None, traits=TRAITS, **parameters):
    kind = Mesh(FACES, **SMALL) if kind is None else kind
    y, s = traits["height"], traits[["bmi", "female"]]
    return quick_fit(ProjectionFairRegressor, X, y, s, inputs=kind, **parameters)


def cosine(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def vertex_error(a, b):
    return np.linalg.norm(a.reshape(b.shape) - b, axis=2).mean()


def pca_error(train, test, size):
    pca = PCA(size, random_state=0).fit(train.reshape(len(train), -1))
    return vertex_error(pca.inverse_transform(pca.transform(test.reshape(len(test), -1))), test)


@pytest.mark.parametrize("faces", [FACES, None], ids=["surface", "landmarks"])
def test_a_fair_prediction_and_the_true_effect(faces):
    train, test, traits = DATA.vertices[:1500], DATA.vertices[1500:], DATA.traits[1500:]
    fair, free = (
        regress(train, Mesh(faces, **SMALL), DATA.traits[:1500], max_correlation=limit)
        for limit in (0.01, 1)
    )
    for model, low, high in [(fair, 0, 0.08), (free, 0.5, 1)]:
        r = max_abs_correlation(None, model.predict(test), sensitive_features=traits["female"])
        assert low <= r < high
    assert fair.score(test, traits["height"]) > 0.08
    truth = DATA.effects["height"]
    assert cosine(fair.effect(168, 176), truth) > max(0.95, cosine(free.effect(168, 176), truth))
    assert vertex_error(fair.reconstruct(test), test) < 1.05 * pca_error(train, test, 32)


@pytest.mark.slow
def test_the_spiral_network_beats_pca_on_a_hinged_jaw():
    hinged = make_faces(800, resolution=21, hinge=25, random_state=0)
    train, test = np.split(hinged.vertices, [600])
    model = quick(Autoencoder, inputs=Mesh(hinged.faces), latent_dim=8, max_epochs=25).fit(train)
    assert vertex_error(model.reconstruct(test), test) < 0.93 * pca_error(train, test, 8)


def held_out_error_over_pca(landmarks, traits, latent_dim):
    train, test = np.split(landmarks, [300])
    model = regress(train, Mesh(None), traits[:300], latent_dim=latent_dim, max_epochs=60)
    return vertex_error(model.reconstruct(test), test) / pca_error(train, test, latent_dim)


def test_the_decoder_of_landmarks_does_not_memorise_their_noise():
    landmarks = DATA.vertices[:600, ::5] + np.random.default_rng(0).normal(0, 1, (600, 34, 3))
    assert held_out_error_over_pca(landmarks, DATA.traits, 32) < 1.005


def test_landmarks_on_a_hinged_jaw_still_beat_pca():
    hinged = make_faces(600, resolution=8, hinge=25, random_state=0)
    assert held_out_error_over_pca(hinged.vertices, hinged.traits, 8) < 0.95


def test_units_and_flattening_do_not_matter():
    model = regress(V)
    np.testing.assert_allclose(regress(V / 1000).predict(V / 1000), model.predict(V), atol=0.01)
    flat = regress(V.reshape(120, -1))
    np.testing.assert_array_equal(flat.predict(V.reshape(120, -1)), model.predict(V))
    np.testing.assert_array_equal(flat.effect(165, 175), model.effect(165, 175).ravel())
    np.testing.assert_array_equal(model.predict(list(V)), model.predict(V))


def moved(vertices):
    turns = Rotation.random(len(vertices), random_state=0).as_matrix()
    return vertices @ turns + np.random.default_rng(0).normal(0, 100, (len(vertices), 1, 3))


def test_alignment_ignores_the_pose():
    aligned, plain = regress(moved(V), Mesh(FACES, align=True, **SMALL)), regress(V)
    np.testing.assert_allclose(aligned.predict(moved(V)), aligned.predict(V), atol=1e-6)
    assert np.abs(plain.predict(moved(V)) - plain.predict(V)).mean() > 1


@needs_shared
def test_unaligned_scans():
    scans = np.load(SHARED / "data/mesh/simpop_faces.npz")
    vertices, kind = scans["vertices"], Mesh(scans["faces"], align=True, **SMALL)
    model = quick_fit(ProjectionFairRegressor, vertices, scans["bmi"], scans["sex"], inputs=kind)
    np.testing.assert_allclose(model.predict(moved(vertices)), model.predict(vertices), atol=1e-6)
    assert model.predict(vertices).std() > 0.5


@pytest.mark.parametrize("values", [V[:, :, 2], V[:, :, 1:]], ids=["one", "two"])
def test_values_on_a_template(values):
    model = regress(values, Mesh(FACES, template=TEMPLATE, **SMALL))
    assert model.effect(165, 175).shape == values.shape[1:]
    assert np.abs(model.reconstruct(values) - values).mean() < 0.2
    with pytest.raises(ValueError, match="template=vertices"):
        regress(values)


@pytest.mark.parametrize(
    ("vertices", "faces"),
    [
        (V[:, [0, 1, 13, 14]], [[0, 1, 2], [1, 3, 2]]),
        (V[:, :12], sphere(12)[1]),
        (np.hstack([V, V[:, :1] + 500]), FACES),
        (np.hstack([V, V + 500]), np.vstack([FACES, FACES + len(TEMPLATE)])),
        (V, np.where(np.arange(len(FACES))[:, None] % 3, FACES, FACES[:, ::-1])),
    ],
    ids=["tiny", "twelve vertices", "unused vertex", "two components", "flipped"],
)
def test_awkward_meshes(vertices, faces):
    model = quick(Autoencoder, inputs=Mesh(faces)).fit(vertices)
    assert (
        vertex_error(model.reconstruct(vertices), vertices)
        < 1.05 * pca_error(vertices, vertices, min(32, vertices[0].size)) + 0.05
    )
    assert np.isfinite(regress(vertices, Mesh(faces)).saliency(vertices[:2])).all()


def spoiled():
    vertices = V.copy()
    vertices[17, 5, 1] = np.inf
    return vertices


@pytest.mark.parametrize(
    ("X", "kind", "message"),
    [
        (V, Mesh(FACES + 1), "169"),
        (V, Mesh(np.vstack([FACES, [[0, 1, 999]]])), "999"),
        (spoiled(), Mesh(FACES), "Row 17 .* vertex 5"),
        ([*V[:-1], V[-1, 1:]], Mesh(FACES), r"Row 119 .* \(168, 3\)"),
        (V, Mesh(FACES, template=TEMPLATE[1:]), "template has 168 vertices"),
        (V[:, :, 0], Mesh(FACES, template=TEMPLATE, align=True), "two or three coordinates"),
        (V, Mesh(FACES, hidden_channels=32), "hidden_channels must be"),
        (pd.DataFrame({"face": list(V), "age": 3}), Mesh(FACES), "Combined"),
        (V, Combined({"face": Mesh(FACES)}), "needs a DataFrame"),
        (pd.DataFrame({"scan": list(V)}), Combined({"face": Mesh(FACES)}), "no column 'face'"),
    ],
)
def test_refusals(X, kind, message):
    with pytest.raises(ValueError, match=message):
        regress(X, kind)


def test_predict_checks_its_meshes():
    model = regress(V)
    with pytest.raises(ValueError, match=r"\(3, 169\).*\(169, 3\)"):
        model.predict(V.transpose(0, 2, 1))
    with pytest.raises(ValueError, match="Row 17"):
        model.predict(spoiled())


@pytest.mark.slow
def test_a_search_over_meshes_and_columns():
    traits = DATA.traits[:400]
    shoe = traits["height"] / 4 + np.random.default_rng(0).normal(0, 0.5, 400)
    frame = traits[["bmi", "female"]].assign(shoe=shoe, face=list(DATA.vertices[:400]), site="A")
    model = quick(
        ProjectionFairRegressor,
        inputs=Combined({"face": Mesh(FACES)}),
        sensitive_columns=["bmi", "female"],
        max_epochs=15,
    )
    grid = {"model__inputs__face__hidden_channels": [(4,), (4, 4)]}
    search = GridSearchCV(Pipeline([("model", model)]), grid, cv=2, error_score="raise")
    best = search.fit(frame, traits["height"]).best_estimator_[-1]
    assert model.inputs.parts["face"].hidden_channels == (32, 32, 32, 64)
    assert search.best_score_ > 0.2

    frames, effect = best.traverse([168, 176]), best.effect(168, 176)
    assert list(frames) == list(effect.index) == ["shoe", "face", "site"]
    np.testing.assert_allclose(effect["face"], frames["face"][1] - frames["face"][0])
    assert cosine(effect["face"], DATA.effects["height"]) > 0.5
    assert effect["shoe"] == pytest.approx(2, abs=0.7)
    for display in (
        EffectDisplay.from_estimator(search, 168, 176),
        TraversalDisplay.from_estimator(search, [168, 176]),
    ):
        assert display.figure_.axes


def test_displays_draw_the_effect_per_unit_of_the_target():
    model, y, s = regress(V), TRAITS["height"], TRAITS[["bmi", "female"]]
    expected = model.effect(150, 200, per="target")
    display = EffectDisplay.from_estimator(model, 150, 200, per="target")
    np.testing.assert_allclose(display.effect, expected)
    frames = TraversalDisplay.from_estimator(model, [150, 200], per="target").frames
    np.testing.assert_allclose(frames[1] - frames[0], expected, atol=1e-9)
    panels = AdjustmentDisplay.from_estimator(
        model, V, y, 150, 200, sensitive_features=s, per="target"
    ).panels
    np.testing.assert_allclose(panels["+ female"].effect, expected, atol=1e-6)
    unadjusted = 50 * np.polyfit(y, V.reshape(120, -1), 1)[0].reshape(-1, 3)
    np.testing.assert_allclose(panels["Unadjusted"].effect, unadjusted, atol=1e-3)
    with pytest.raises(ValueError, match="groups"):
        AdjustmentDisplay.from_estimator(model, V, y, 168, 172, sensitive_features=s, groups=[1, 2])
    plt.close("all")


def test_a_network_that_was_dropped_says_so():
    data = make_faces(150, resolution=8, random_state=0)
    y, S = data.traits["bmi"], data.traits[["height"]]
    notes = [
        ProjectionFairRegressor(inputs=Mesh(faces, end_to_end=True), max_epochs=1, random_state=0)
        .fit(data.vertices, y, sensitive_features=S)
        .limits_["note"][0]
        for faces in (data.faces, None)
    ]
    assert "network's outputs were dropped" in notes[0]
    assert notes[1] == ""  # landmarks are cross-fitted, so nothing is memorised


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
def test_a_dropped_network_serves_new_rows_but_not_those_of_the_fit():
    data = make_faces(300, resolution=8, random_state=0)
    old, new = (
        {"X": data.vertices[rows], "y": traits["bmi"], "sensitive_features": traits["height"]}
        for rows in (slice(150), slice(150, None))
        for traits in [data.traits[rows]]
    )
    model = ProjectionFairRegressor(
        inputs=Mesh(data.faces, end_to_end=True), max_epochs=1, random_state=0
    ).fit(**old)
    models = [model, *(model.reproject(**rows, max_correlation=0.1) for rows in (old, new))]
    assert ["dropped" in each.limits_["note"][0] for each in models] == [True, True, False]
