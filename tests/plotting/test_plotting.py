from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import Pipeline

from fairproj.datasets import make_faces
from fairproj.geometry.normals import vertex_normals
from fairproj.plotting import EffectDisplay, TraversalDisplay
from tests.shared import SHARED, needs_shared

DATA = make_faces(1, resolution=9, random_state=0)
TEMPLATE, FACES, EFFECT = DATA.template, DATA.faces, DATA.effects["bmi"]
WINDINGS = {
    "as given": lambda faces: faces,
    "reversed": lambda faces: faces[:, ::-1],
    "mixed": lambda faces: np.where(np.arange(len(faces))[:, None] % 3, faces[:, ::-1], faces),
    "both": lambda faces: np.vstack([faces[:, ::-1], faces]),
}


def mesh_kind(has_coordinates=True):
    return SimpleNamespace(faces_=FACES, template_=TEMPLATE, has_coordinates_=has_coordinates)


class Linear:
    """A fitted estimator whose frames move in a straight line."""

    def __init__(self, start=TEMPLATE, slope=EFFECT, inputs=None):
        self.start, self.slope, self.inputs_ = start, slope, inputs or mesh_kind()

    def traverse(self, targets, *, direction):
        sign = {"pattern": 1, "projection": -1}[direction]
        return np.array([self.start + sign * target * self.slope for target in targets])

    def effect(self, low, high, *, direction):
        return np.subtract(*self.traverse([high, low], direction=direction))


class Combined:
    def __init__(self, **parts):
        self.parts = parts
        kinds = {name: part.inputs_ for name, part in parts.items()}
        self.inputs_ = SimpleNamespace(parts_=kinds | {"photo": object()})

    def traverse(self, targets, **kwargs):
        frames = {name: list(part.traverse(targets, **kwargs)) for name, part in self.parts.items()}
        return pd.DataFrame(frames).assign(age=1.0)

    def effect(self, *ends, **kwargs):
        return pd.Series({name: part.effect(*ends, **kwargs) for name, part in self.parts.items()})


def color_at(display, x, y):
    display.figure_.canvas.draw()
    column, row = display.ax_.transData.transform((x, y)).astype(int)
    return np.asarray(display.figure_.canvas.buffer_rgba())[-row, column, :3].astype(int)


def is_red(color):
    return color[0] > color[2] + 30


@pytest.mark.parametrize("winding", WINDINGS)
def test_normals_point_out_of_every_piece(winding):
    ball = trimesh.creation.icosphere(2)
    vertices = np.vstack([ball.vertices, ball.vertices + 5, [[9, 9, 9]]])
    faces = np.vstack([ball.faces, ball.faces[:, ::-1] + len(ball.vertices)])
    expected = np.vstack([ball.vertices, ball.vertices, [[0, 0, 0]]])
    assert_allclose(vertex_normals(vertices, WINDINGS[winding](faces)), expected, atol=0.03)


@pytest.mark.parametrize(("winding", "sign"), [("as given", 1), ("reversed", -1), ("mixed", -1)])
def test_a_flat_sheet_faces_the_way_most_of_its_triangles_do(winding, sign):
    normals = vertex_normals(TEMPLATE * [1, 1, 0], WINDINGS[winding](FACES))
    assert_allclose(normals[:, 2], sign)


@needs_shared
@pytest.mark.parametrize("winding", WINDINGS)
def test_the_tip_of_a_real_nose_points_forward(winding):
    model = np.load(SHARED / "data/mesh/ict_face_model.npz")
    normals = vertex_normals(model["vertices"], WINDINGS[winding](model["faces"]))
    assert normals[model["vertices"][:, 2].argmax(), 2] > 0.9


@pytest.mark.parametrize("winding", WINDINGS)
def test_outward_is_red_and_inward_blue(winding):
    forward_on_the_right = TEMPLATE[:, :1] * [0, 0, 1]
    display = EffectDisplay(TEMPLATE, WINDINGS[winding](FACES), forward_on_the_right).plot()
    assert is_red(color_at(display, 40, 0))
    assert is_red(color_at(display, -40, 0)[::-1])


def test_the_bar_is_symmetric_and_in_the_datas_units():
    display = EffectDisplay(TEMPLATE, FACES, EFFECT, units="mm")
    assert display.plot() is display
    largest = np.abs(display.values_).max()
    assert_allclose(display.colorbar_.mappable.get_clim(), [-largest, largest])
    assert display.colorbar_.ax.get_ylabel() == "Outward displacement (mm)"
    assert display.plot(vmax=largest / 2).colorbar_.extend == "max"


def test_the_nearest_surface_shows_even_where_triangles_cross():
    outline = np.array([[-2, -1], [2, -1], [0, 3]])
    vertices = np.vstack([np.c_[outline, outline[:, 0]], np.c_[outline, -outline[:, 0]]])
    display = EffectDisplay(vertices, [[0, 1, 2], [3, 4, 5]], [1, 1, 1, -1, -1, -1]).plot()
    assert is_red(color_at(display, 0.5, 0))
    assert not is_red(color_at(display, -0.5, 0))


@pytest.mark.parametrize(
    ("camera", "axis", "spot"),
    [
        ({}, 2, (0, 0)),
        ({"view": "+x"}, 0, (0, 0)),
        ({"view": "y"}, 1, (0, 0)),
        ({"view": "-z"}, 0, (-0.7, 0)),
        ({"view": (2, 0, 0), "up": "+z"}, 2, (0, 0.7)),
    ],
)
def test_views(camera, axis, spot):
    ball = trimesh.creation.icosphere(1)
    display = EffectDisplay(ball.vertices, ball.faces, ball.vertices[:, axis]).plot(**camera)
    assert is_red(color_at(display, *spot))


def test_a_surface_has_no_pinholes_and_looks_the_same_in_any_unit():
    box = trimesh.creation.box().subdivide().subdivide()
    images = [
        EffectDisplay(unit * box.vertices, box.faces, box.vertices[:, 0]).plot().ax_.images[0]
        for unit in (1e-3, 1e3)
    ]
    small, large = (image.get_array()[5:950, 5:950].astype(int) for image in images)
    assert (small[..., 3] == 255).all()
    assert np.abs(small - large).mean() < 1


def test_no_effect_is_white_and_a_missing_one_grey():
    values = np.where(TEMPLATE[:, 1] > 0, np.nan, 0)
    display = EffectDisplay(TEMPLATE, FACES, values).plot()
    missing, zero = color_at(display, 0, 60), color_at(display, -20, -40)
    assert max(np.ptp(missing), np.ptp(zero)) < 5
    assert missing[0] < 150 < zero[0]


HOLE = np.linalg.norm(TEMPLATE[:, :2], axis=1) < 30
HOLED = np.where(HOLE[:, None], np.nan, TEMPLATE)


def test_a_hole_in_a_surface_is_spanned_in_grey():
    effect = EffectDisplay(HOLED, FACES, np.ones(len(HOLE))).plot()
    assert_array_equal(np.isnan(effect.values_), HOLE)
    assert is_red(color_at(effect, 0, -65))
    strips = [
        TraversalDisplay([HOLED, 1.1 * HOLED], FACES, [0, 1]).plot(show_change=change)
        for change in (False, True)
    ]
    for display in (effect, *strips):
        assert np.ptp(grey := color_at(display, 0, 0)) < 3
        assert grey[0] < 150
    assert color_at(strips[0], 0, 65)[0] > 170


def test_a_piece_that_is_missing_whole_is_not_drawn():
    vertices = np.vstack([TEMPLATE, TEMPLATE * np.nan])
    both = EffectDisplay(vertices, np.vstack([FACES, FACES + 81]), np.vstack([EFFECT] * 2)).plot()
    one = EffectDisplay(TEMPLATE, FACES, EFFECT).plot()
    assert_array_equal(both.ax_.images[0].get_array(), one.ax_.images[0].get_array())


def test_landmarks_in_a_plane_are_drawn_where_they_are():
    kind = SimpleNamespace(faces_=None, template_=HOLED[:, :2], has_coordinates_=True)
    estimator = Linear(HOLED[:, :2], EFFECT[:, :2], kind)
    display = EffectDisplay.from_estimator(estimator, -0.5, 0.5)
    assert_allclose(display.values_[~HOLE], np.linalg.norm(EFFECT[~HOLE, :2], axis=1), atol=1e-4)
    dots, arrows = display.ax_.collections
    assert_allclose(arrows.get_offsets(), TEMPLATE[~HOLE, :2], atol=1e-4)
    assert len(dots.get_offsets()) == (~HOLE).sum()
    strip = TraversalDisplay.from_estimator(estimator, [0, 1], show_change=True)
    assert_allclose(strip.values_, [display.values_ / 2] * 2, atol=1e-4)


def test_landmarks_get_arrows_with_a_stated_magnification():
    display = EffectDisplay(TEMPLATE, None, EFFECT).plot()
    assert_allclose(display.values_, np.linalg.norm(EFFECT, axis=1), atol=1e-6)
    factor = float(display.ax_.texts[0].get_text().split()[-1])
    assert_allclose(display.ax_.collections[-1].U, factor * EFFECT[:, 0], atol=1e-5)


@pytest.mark.parametrize("faces", [FACES, None], ids=["surface", "landmarks"])
def test_text_stays_plain_and_inside_the_figure(faces):
    text = r"$\oops{$"
    frames = Linear().traverse([0, 1], direction="pattern")
    for display in (
        EffectDisplay(TEMPLATE, faces, EFFECT, units=text).plot(title=text),
        TraversalDisplay(frames, faces, [text, text], units=text).plot(
            title=text, show_change=True
        ),
    ):
        figure = display.figure_
        figure.canvas.draw()
        assert display.ax_.get_title() == text
        assert all(figure.bbox_inches.contains(*xy) for xy in figure.get_tightbbox().corners())


def test_given_axes_are_used():
    figure, (left, right) = plt.subplots(1, 2)
    effect = EffectDisplay.from_estimator(Linear(), 0, 1, ax=left, colorbar=False)
    strip = TraversalDisplay.from_estimator(Linear(), [0, 1], ax=right)
    assert (effect.ax_, strip.ax_, effect.figure_, effect.colorbar_) == (left, right, figure, None)
    assert len(plt.get_fignums()) == 1


def test_frames_share_one_scale_and_do_not_overlap():
    display = TraversalDisplay([TEMPLATE, 2 * TEMPLATE], FACES, [1, 2]).plot()
    small, large = (image.get_extent() for image in display.ax_.images)
    assert large[1] - large[0] == pytest.approx(2 * (small[1] - small[0]), rel=0.03)
    assert small[1] < large[0] < large[1] < display.ax_.get_xlim()[1]
    assert display.colorbar_ is None


@pytest.mark.parametrize(
    ("targets", "headings"),
    [
        ([20.0, 30.0], ["20", "30"]),
        ([0.1, 0.5, 0.9], ["0.1", "0.5", "0.9"]),
        ([15.0912, 15.8433], ["15.09", "15.84"]),
        ([1000.001, 1000.002], ["1000.001", "1000.002"]),
        ([-1.0, -1e-17, 1.0], ["-1", "0", "1"]),
        ([0.001, 0.999], ["0.001", "0.999"]),
        ([0.0], ["0"]),
    ],
)
def test_headings_are_short_and_distinct(targets, headings):
    display = TraversalDisplay([TEMPLATE] * len(targets), None, targets).plot()
    assert [text.get_text() for text in display.ax_.texts] == headings


@pytest.mark.parametrize(
    "estimator",
    [
        Linear(),
        Linear(TEMPLATE.ravel(), EFFECT.ravel()),
        Combined(face=Linear()),
        SimpleNamespace(best_estimator_=Pipeline([("skip", "passthrough"), ("model", Linear())])),
    ],
    ids=["plain", "flattened", "combined", "searched pipeline"],
)
def test_from_estimator(estimator):
    effect = EffectDisplay.from_estimator(estimator, -1, 1, direction="projection")
    assert_allclose(effect.effect, -2 * EFFECT, atol=1e-4)
    assert_allclose(effect.vertices, TEMPLATE, atol=1e-4)
    strip = TraversalDisplay.from_estimator(estimator, [0, 2])
    assert_allclose(strip.frames, [TEMPLATE, TEMPLATE + 2 * EFFECT])


def test_three_values_a_vertex_are_not_taken_for_coordinates():
    estimator = Linear(np.ones_like(EFFECT), EFFECT, mesh_kind(has_coordinates=False))
    with pytest.raises(ValueError, match="Choose one with channel"):
        EffectDisplay.from_estimator(estimator, 0, 1)
    display = EffectDisplay.from_estimator(estimator, 0, 1, channel=2)
    assert_allclose(display.values_, EFFECT[:, 2], atol=1e-6)
    assert_array_equal(display.vertices, TEMPLATE)


def test_values_on_a_template_are_coloured_as_they_are_or_as_changes():
    ones = np.ones(len(TEMPLATE))
    estimator = Linear(5 * ones, ones, mesh_kind(has_coordinates=False))
    display = TraversalDisplay.from_estimator(estimator, [0, 2])
    assert display.colorbar_.mappable.get_clim() == (5, 7)
    assert display.plot(show_change=True).colorbar_.mappable.get_clim() == (-1, 1)


def test_part_chooses_among_meshes():
    estimator = Combined(face=Linear(), skull=Linear(slope=-EFFECT))
    with pytest.raises(ValueError, match=r"\['face', 'skull'\]"):
        EffectDisplay.from_estimator(estimator, 0, 1)
    display = EffectDisplay.from_estimator(estimator, 0, 1, part="skull")
    assert_allclose(display.effect, -EFFECT, atol=1e-4)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: EffectDisplay.from_estimator(object(), 0, 1), "not a fitted"),
        (lambda: EffectDisplay.from_estimator(Linear(inputs=object()), 0, 1), "no mesh"),
        (lambda: EffectDisplay.from_estimator(Linear(), 0, 1, part="face"), "Leave it out"),
        (lambda: EffectDisplay.from_estimator(Linear(), 0, 1, view="front"), "view must be"),
        (lambda: EffectDisplay.from_estimator(Linear(), 0, 1, up="-z"), "lies along"),
        (lambda: EffectDisplay.from_estimator(Linear(), 0, 1, vmax=0), "vmax"),
        (lambda: EffectDisplay(TEMPLATE, FACES, EFFECT[1:]).plot(), r"got \(80, 3\)"),
        (lambda: EffectDisplay(TEMPLATE, FACES, EFFECT * np.nan).plot(), "every value is NaN"),
        (lambda: EffectDisplay(TEMPLATE * np.nan, FACES, EFFECT).plot(), "must be finite"),
        (lambda: EffectDisplay(TEMPLATE, FACES + 1, EFFECT).plot(), "index 81"),
        (lambda: TraversalDisplay([TEMPLATE], FACES, [1, 2]).plot(), "one target for each"),
        (lambda: TraversalDisplay([EFFECT[:, 0]], FACES, [1]).plot(), "Without a template"),
        (lambda: TraversalDisplay([[1]], FACES, [1], template=TEMPLATE).plot(), "With a template"),
    ],
)
def test_refusals_leave_no_figure_open(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert not plt.get_fignums()
