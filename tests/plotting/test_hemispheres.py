import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from fairproj import ProjectionFairRegressor
from fairproj.inputs import Combined, Mesh
from fairproj.plotting import HemisphereDisplay
from tests.plotting.test_plotting import color_at, is_red
from tests.samples import quick_fit

BALL = trimesh.creation.icosphere(2)
POINTS, N = np.asarray(BALL.vertices), len(BALL.vertices)
FACES = np.vstack([BALL.faces, BALL.faces + N])
FIRST = np.arange(2 * N) < N


def pair(distance):
    return np.vstack([POINTS - [distance / 2, 0, 0], POINTS + np.array([distance / 2, 0, 0])])


def colors(display, right=0.0, up=0.0):
    """Name the colour in each panel, at an offset from the middle of its unit ball."""
    named = {}
    for text, image in zip(display.ax_.texts, display.ax_.images, strict=True):
        x, y = np.reshape(image.get_extent(), (2, 2)).mean(axis=1)
        color = color_at(display, x + right, y + up)
        assert text.get_position()[0] == pytest.approx(x, abs=0.02)
        named[text.get_text()] = (
            "red" if is_red(color) else "blue" if is_red(color[::-1]) else "grey"
        )
    return named


EXPECTED = {
    "Left, lateral": "red",
    "Right, lateral": "blue",
    "Left, medial": "grey",
    "Right, medial": "red",
}
EFFECT = np.r_[np.where(POINTS[:, 0] < 0, 1, np.nan), -np.sign(POINTS[:, 0])]


@pytest.mark.parametrize("distance", [0, 0.2, 3], ids=["inflated", "nearly", "apart"])
def test_each_panel_shows_its_own_side(distance):
    assert colors(HemisphereDisplay(pair(distance), FACES, EFFECT).plot()) == EXPECTED


@pytest.mark.parametrize("turn", [np.diag([-1, -1, 1]), np.eye(3)[[1, 0, 2]] * [-1, 1, 1]])
def test_the_sides_follow_the_positions_in_other_coordinates(turn):
    display = HemisphereDisplay(pair(3) @ turn, FACES, EFFECT, left=FIRST)
    assert colors(display.plot()) == EXPECTED
    with pytest.raises(ValueError, match="not RAS"):
        HemisphereDisplay(pair(3) @ turn, FACES, EFFECT).plot()


def test_the_front_and_the_top_are_where_an_atlas_has_them():
    front = colors(HemisphereDisplay(pair(0), FACES, pair(0)[:, 1]).plot(), right=-0.7)
    assert list(front.values()) == ["red", "blue", "blue", "red"]
    top = colors(HemisphereDisplay(pair(0), FACES, pair(0)[:, 2]).plot(), up=0.7)
    assert set(top.values()) == {"red"}


def test_one_scale_a_mask_and_plain_text():
    text = r"$\oops{$"
    display = HemisphereDisplay(pair(0), FACES, np.where(FIRST, -2, 5), mask=FIRST, units=text)
    assert list(colors(display.plot(title=text)).values()) == ["blue", "grey", "blue", "grey"]
    assert display.colorbar_.mappable.get_clim() == (-5, 5)
    assert display.colorbar_.ax.get_ylabel() == f"Change ({text})"
    figure = display.figure_
    assert all(figure.bbox_inches.contains(*xy) for xy in figure.get_tightbbox().corners())


def test_a_vertex_in_no_triangle_is_not_a_third_piece():
    vertices = np.vstack([pair(3), [[90, 0, 0]]])
    assert colors(HemisphereDisplay(vertices, FACES, np.r_[EFFECT, 0]).plot()) == EXPECTED


def fit(X, kind):
    return quick_fit(ProjectionFairRegressor, X, AGE, np.arange(60) % 2, inputs=kind)


AGE = pd.Series(np.linspace(20, 60, 60))
THICKNESS = np.outer(AGE, EFFECT) / 50 + np.random.default_rng(0).normal(2, 0.1, (60, 2 * N))
HALF = Mesh(BALL.faces, template=POINTS, hidden_channels=(2,))


def in_columns(right, left):
    frame = pd.DataFrame({right: list(THICKNESS[:, N:]), left: list(THICKNESS[:, :N])})
    return fit(frame, Combined({right: HALF, left: HALF}))


def test_from_one_template():
    model = fit(THICKNESS, Mesh(FACES, template=pair(0), hidden_channels=(2,)))
    display = HemisphereDisplay.from_estimator(model, 30, 50, per="target")
    assert_array_equal(display.values_, model.effect(30, 50, per="target"))
    assert colors(display) == EXPECTED


@pytest.mark.parametrize(
    ("right", "left", "part"), [("rh.pial", "lh.pial", None), ("a", "b", ("b", "a"))]
)
def test_from_two_columns(right, left, part):
    model = in_columns(right, left)
    mask = pd.Series({left: np.ones(N, dtype=bool), right: POINTS[:, 0] < 0})
    display = HemisphereDisplay.from_estimator(model, 30, 50, part=part, mask=mask)
    assert_allclose(display.values_[:N], model.effect(30, 50)[left])
    assert colors(display) == EXPECTED | {"Right, lateral": "grey"}


def from_columns(**options):
    return HemisphereDisplay.from_estimator(in_columns("pial", "shell"), 30, 50, **options)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: HemisphereDisplay(POINTS, BALL.faces, POINTS).plot(), "1 connected piece"),
        (lambda: HemisphereDisplay(pair(3), None, EFFECT).plot(), "Landmarks"),
        (lambda: HemisphereDisplay(pair(3), FACES, EFFECT, left=FIRST * 1).plot(), "True or False"),
        (lambda: HemisphereDisplay(pair(3), FACES, EFFECT, left=FIRST > 1).plot(), "a triangle"),
        (lambda: HemisphereDisplay(pair(3), FACES, EFFECT).plot(up="x"), "lies along"),
        (from_columns, r"part=\(left, right\)"),
        (lambda: from_columns(part=("pial", "pial")), "two as"),
        (lambda: from_columns(part=("pial", "shell"), left=FIRST), "left is for one mesh"),
    ],
)
def test_refusals_leave_no_figure_open(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert not plt.get_fignums()
