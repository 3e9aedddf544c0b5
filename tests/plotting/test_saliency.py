from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fairproj.inputs import Combined, Image, Mesh
from fairproj.methods import Autoencoder
from fairproj.plotting import SaliencyDisplay
from tests.plotting.test_plotting import color_at

RNG = np.random.default_rng(0)
BALL = trimesh.creation.icosphere(2)
POINTS, FACES = np.array(BALL.vertices), np.array(BALL.faces)
FRONT, BACK = POINTS[:, 2].argmax(), POINTS[:, 2].argmin()
SHAPES = POINTS + 0.01 * RNG.normal(size=(30, *POINTS.shape))
IMAGES = RNG.random((30, 8, 12, 3))


def fitted(inputs, X, saliency=lambda X, label: np.abs(X)):
    """Return a model whose saliency is known."""
    model = Autoencoder(inputs=inputs, latent_dim=4, max_epochs=1, random_state=0).fit(X)
    model.saliency = saliency
    return model


def spot(vertex):
    return 1.0 * (np.arange(len(POINTS)) == vertex)


def titles(display):
    return [text.get_text() for text in display.ax_.texts]


def is_hot(color):
    return color[0] > color[1] + 70


@pytest.mark.parametrize("shape", [(30, -1, 3), (30, -1)], ids=["by vertex", "flattened"])
def test_each_row_is_drawn_on_its_own_surface(shape):
    X = SHAPES.reshape(shape)
    display = SaliencyDisplay.from_estimator(fitted(Mesh(FACES, hidden_channels=(2,)), X), X[:2])
    assert_array_equal(display.vertices, SHAPES[:2])
    assert_allclose(display.values_, np.linalg.norm(SHAPES[:2], axis=2))
    assert display.colorbar_.mappable.get_clim() == (0, display.values_.max())
    assert len(display.ax_.images) == 2


def test_values_are_drawn_on_the_template_and_only_a_vertex_with_none_is_blank():
    X = np.tile([3.0, 4.0], (30, len(POINTS), 1)) + 1e-6 * SHAPES[..., :2]
    X[:, 0], X[:, 1, 0] = np.nan, np.nan
    model = fitted(Mesh(FACES, template=POINTS, hidden_channels=(2,)), X)
    display = SaliencyDisplay.from_estimator(model, X[:1])
    assert_array_equal(display.vertices, POINTS)
    assert_allclose(display.values_[0, :3], [np.nan, 4, 5], atol=1e-4)


def test_aligned_rows_are_drawn_in_one_pose_at_their_own_size():
    model = fitted(Mesh(None, align=True), SHAPES)
    X = np.array([SHAPES[0], 2 * SHAPES[0][:, [1, 2, 0]] + 50])
    display = SaliencyDisplay.from_estimator(model, X, edges=[[0, 1]])
    assert_allclose(display.vertices[1], 2 * display.vertices[0], atol=1e-6)
    assert len(display.ax_.collections[0].get_segments()) == 1


def test_a_searched_pipeline_hands_over_its_rows_and_the_label():
    model = fitted(Mesh(None), SHAPES, lambda X, label: label * np.abs(X))
    search = SimpleNamespace(best_estimator_=make_pipeline(FunctionTransformer(np.negative), model))
    display = SaliencyDisplay.from_estimator(search, SHAPES[:1], label=7)
    assert_array_equal(display.vertices, -SHAPES[:1])
    assert_allclose(display.saliency, 7 * np.abs(SHAPES[:1]))


def test_part_chooses_a_mesh_or_an_image_and_the_index_names_the_rows():
    X = pd.DataFrame({"jaw": list(SHAPES[:, :5, :2]), "photo": list(IMAGES), "age": range(30)})
    parts = Combined({"jaw": Mesh(None), "photo": Image(hidden_channels=(2,))})
    model = fitted(parts, X, lambda X, label: 2 * X.abs())
    rows = X.iloc[[7, 3]]
    with pytest.raises(ValueError, match=r"\['jaw', 'photo'\]"):
        SaliencyDisplay.from_estimator(model, rows)
    jaw = SaliencyDisplay.from_estimator(model, rows, part="jaw")
    assert_array_equal(jaw.vertices, SHAPES[[7, 3], :5, :2])
    photo = SaliencyDisplay.from_estimator(model, rows, part="photo")
    assert_array_equal(photo.images, IMAGES[[7, 3]])
    assert_allclose(photo.values_, 2 * np.linalg.norm(IMAGES[[7, 3]], axis=3))
    assert titles(photo) == ["Row 7", "Row 3"]


def test_panels_share_their_scales_wherever_the_rows_lie():
    saliency, shapes = [spot(FRONT), spot(FRONT) / 10], [POINTS + 100, POINTS / 2]
    display = SaliencyDisplay(saliency, vertices=shapes, faces=FACES).plot()
    large, small = (image.get_extent() for image in display.ax_.images)
    assert large[1] - large[0] == pytest.approx(2 * (small[1] - small[0]), rel=0.03)
    assert large[1] < small[0] < small[1] < display.ax_.get_xlim()[1] < 4
    assert is_hot(color_at(display, 0, 0))
    assert not is_hot(color_at(display, np.mean(small[:2]), 0))


def test_a_surface_turns_to_show_its_spot_unless_a_view_is_given():
    display = SaliencyDisplay([spot(BACK), spot(FRONT)], vertices=POINTS, faces=FACES)
    assert is_hot(color_at(display.plot(), 0, 0))
    assert titles(display) == ["Row 0, from -z", "Row 1"]
    assert not is_hot(color_at(display.plot(view="+z"), 0, 0))
    assert titles(display) == ["Row 0", "Row 1"]


def test_a_spot_that_no_side_shows_is_reported():
    vertices, faces = np.vstack([POINTS / 2, POINTS]), np.vstack([FACES, FACES + len(POINTS)])
    display = SaliencyDisplay([np.r_[spot(FRONT), spot(None)]], vertices=vertices, faces=faces)
    assert titles(display.plot()) == ["Row 0, peak hidden"]


def test_a_salient_landmark_is_not_hidden_by_a_nearer_one():
    points = [[0, 0, -1], [0, 0, 1], [-1, -1, 0], [1, 1, 0], [np.nan] * 3]
    display = SaliencyDisplay([[1, 0, 0, 0, 9]], vertices=points).plot()
    assert is_hot(color_at(display, 0, 0))
    areas = display.ax_.collections[0].get_sizes()
    assert len(areas) == 4
    assert areas[-1] > 4 * areas[0]


def test_one_pixel_of_a_large_image_shows_in_its_place_over_that_image():
    image, saliency = np.zeros((1, 600, 800)), np.zeros((1, 600, 800))
    image[0, 300:], saliency[0, 100, 700] = 255, 1
    display = SaliencyDisplay(saliency, images=image).plot()
    assert is_hot(color_at(display, 300, 200))
    dark, light = color_at(display, -300, 200), color_at(display, 300, -200)
    assert np.ptp(dark) == np.ptp(light) == 0
    assert dark[0] + 100 < light[0]


def test_no_saliency_at_all_still_has_a_bar_from_zero():
    display = SaliencyDisplay([spot(None)], vertices=POINTS, faces=FACES).plot()
    assert display.colorbar_.mappable.get_clim() == (0, 1)


def test_text_stays_plain_and_every_panel_is_inside_the_figure():
    text = r"$\oops{$"
    display = SaliencyDisplay(IMAGES[:9], images=IMAGES[:9], titles=[text] * 9).plot(title=text)
    figure = display.figure_
    figure.canvas.draw()
    assert titles(display) == [text] * 9
    assert all(figure.bbox_inches.contains(*xy) for xy in figure.get_tightbbox().corners())
    corners = {tuple(image.get_extent()[::2]) for image in display.ax_.images}
    assert sum(display.ax_.viewLim.contains(*corner) for corner in corners) == 9


def test_an_estimator_is_refused_before_any_work():
    model = fitted(Mesh(None), SHAPES, saliency=None)
    with pytest.raises(ValueError, match=r"1 to 64 rows; got 90\. Pass the rows"):
        SaliencyDisplay.from_estimator(model, np.vstack([SHAPES] * 3))
    with pytest.raises(ValueError, match="has no saliency"):
        SaliencyDisplay.from_estimator(SimpleNamespace(inputs_=model.inputs_), SHAPES)
    with pytest.raises(ValueError, match="no mesh or image"):
        SaliencyDisplay.from_estimator(SimpleNamespace(inputs_=object()), SHAPES)


@pytest.mark.parametrize(
    ("saliency", "given", "message"),
    [
        ([spot(0)], {}, "either images, or vertices"),
        (IMAGES, {"images": IMAGES, "edges": [[0, 1]]}, "either images, or vertices"),
        (IMAGES, {"images": IMAGES * np.nan}, "finite images"),
        (IMAGES[:, 1:], {"images": IMAGES}, r"shape \(30, 8, 12\)"),
        ([spot(0)], {"vertices": SHAPES}, r"shape \(30, 162\)"),
        ([-spot(0)], {"vertices": POINTS}, "negative"),
        ([spot(0) * np.nan], {"vertices": POINTS}, "every value is NaN"),
        ([spot(0)], {"vertices": POINTS, "titles": "a"}, "one title for each"),
        ([spot(0)], {"vertices": POINTS, "edges": [[0, 999]]}, "index 999"),
        ([], {"vertices": POINTS}, "got 0"),
    ],
)
def test_refusals_leave_no_figure_open(saliency, given, message):
    with pytest.raises(ValueError, match=message):
        SaliencyDisplay(saliency, **given).plot()
    assert not plt.get_fignums()
