import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.quiver import Quiver
from numpy.testing import assert_allclose

from fairproj import ProjectionFairRegressor
from fairproj.inputs import Mesh
from fairproj.plotting import AdjustmentDisplay, EffectDisplay, TraversalDisplay

KITE = np.array([[0, 0, 0], [40, -20, 5], [100, 0, 0], [40, 20, -5.0]])
EDGES = np.array([[0, 1], [1, 2], [2, 3], [3, 0]])
MOVES = np.array([[-0.01, 0, 0], [0, 0, 0], [0.03, 0, 0], [0, 0.01, 0]])


def drawn(ax, kind):
    return [one for one in ax.collections if isinstance(one, kind)]


def stated(ax):
    [note] = [text.get_text() for text in ax.texts if "Arrows" in text.get_text()]
    return float(note.split()[-1])


def tips_are_inside(ax):
    tips = np.vstack([one.get_offsets() + np.c_[one.U, one.V] for one in drawn(ax, Quiver)])
    return all(ax.viewLim.contains(*tip) for tip in tips)


@pytest.mark.parametrize("n_axes", [2, 3])
def test_edges_join_the_landmarks_that_are_there(n_axes):
    points, moves = KITE[:, :n_axes].copy(), MOVES[:, :n_axes]
    points[3] = np.nan
    expected = KITE[EDGES[:2], :2] * [-1, 1]
    effect = EffectDisplay(points, None, moves, edges=EDGES.tolist()).plot(view="-z")
    assert_allclose(drawn(effect.ax_, LineCollection)[0].get_segments(), expected)
    strip = TraversalDisplay([points] * 2, None, [0, 1], edges=EDGES).plot(view="-z")
    first, second = (np.array(one.get_segments()) for one in drawn(strip.ax_, LineCollection))
    assert_allclose(first, expected)
    assert second[..., 0].min() > first[..., 0].max()


@pytest.mark.parametrize("size", [1e-6, 1, 1e5])
def test_arrows_can_be_seen_whatever_their_true_size(size):
    display = EffectDisplay(KITE, None, size * MOVES).plot()
    [arrows] = drawn(display.ax_, Quiver)
    assert 10 <= arrows.U.max() <= 20
    assert_allclose(arrows.U, stated(display.ax_) * size * MOVES[:, 0])
    assert display.magnify_ == pytest.approx(stated(display.ax_))


def test_the_user_sets_the_factor_and_long_arrows_stay_in_the_picture():
    frames = [KITE - MOVES, KITE + MOVES]
    for display in (
        EffectDisplay(KITE, None, MOVES).plot(magnify=4000),
        TraversalDisplay(frames, None, [0, 1]).plot(show_change=True, magnify=4000),
    ):
        assert stated(display.ax_) == 4000
        assert_allclose(drawn(display.ax_, Quiver)[-1].U, 4000 * MOVES[:, 0])
        assert tips_are_inside(display.ax_)


def test_a_masked_landmark_has_no_arrow_and_does_not_set_the_factor():
    display = EffectDisplay(KITE, None, MOVES, mask=np.arange(4) != 2).plot()
    assert_allclose(drawn(display.ax_, Quiver)[0].U, [-20, 0, 0, 0])


def test_a_move_towards_the_viewer_is_not_drawn_as_a_sideways_one():
    display = EffectDisplay(KITE, None, np.tile([1e-9, 0, 1], (4, 1))).plot()
    assert drawn(display.ax_, Quiver)[0].U.max() < 1e-3


def test_frames_share_one_arrow_scale():
    frames = [KITE + step * MOVES for step in (-3, 1, 2)]
    display = TraversalDisplay(frames, None, [0, 1, 2]).plot(show_change=True)
    lengths = [arrows.U[2] for arrows in drawn(display.ax_, Quiver)]
    assert_allclose(lengths, stated(display.ax_) * 0.03 * np.array([-3, 1, 2]))
    assert -20 <= lengths[0] <= -10


@pytest.mark.parametrize(("magnify", "factor"), [(None, 500), (3000, 3000)])
def test_panels_share_one_arrow_scale_and_one_spatial_scale(magnify, factor):
    small, large = EffectDisplay(KITE / 2, None, MOVES / 10), EffectDisplay(KITE, None, MOVES)
    display = AdjustmentDisplay({"small": small, "large": large}).plot(magnify=magnify)
    display.figure_.canvas.draw()
    assert [stated(ax) for ax in display.axes_] == [factor, factor]
    assert_allclose(*(np.diag(ax.transData.get_matrix()) for ax in display.axes_))
    assert all(map(tips_are_inside, display.axes_))


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
def test_from_estimator_takes_edges():
    rng = np.random.default_rng(0)
    y, s = rng.normal(size=(2, 100))
    X = KITE + 100 * y[:, None, None] * MOVES + rng.normal(size=(100, 4, 3))
    model = ProjectionFairRegressor(inputs=Mesh(None), max_epochs=1, random_state=0)
    model.fit(X, y, sensitive_features=s)
    panels = AdjustmentDisplay.from_estimator(model, X, y, 0, 1, sensitive_features=s, edges=EDGES)
    for ax in (
        EffectDisplay.from_estimator(model, 0, 1, edges=EDGES).ax_,
        TraversalDisplay.from_estimator(model, [0], edges=EDGES).ax_,
        *panels.axes_,
    ):
        assert len(drawn(ax, LineCollection)[0].get_segments()) == 4


@pytest.mark.parametrize(
    ("faces", "edges", "magnify", "message"),
    [
        (None, [0, 1], None, r"shape \(n_edges, 2\)"),
        (None, EDGES.T, None, r"got shape \(2, 4\)"),
        (None, [[0, 1], [2]], None, "differ in length"),
        (None, [[0, 1.5]], None, "whole numbers"),
        (None, [[0, np.nan]], None, "whole numbers"),
        (None, [["a", "b"]], None, "whole numbers"),
        (None, [[0, -1]], None, "index -1"),
        (None, [[0, 4]], None, r"numbered 0 to 3\.$"),
        (None, EDGES + 1, None, "pass edges - 1"),
        ([[0, 1, 2]], EDGES, None, "edges is for landmarks"),
        (None, None, 0, "magnify must be"),
        (None, None, "auto", "magnify must be"),
    ],
)
def test_refusals_leave_no_figure_open(faces, edges, magnify, message):
    effect = EffectDisplay(KITE, faces, MOVES, edges=edges)
    strip = TraversalDisplay([KITE, KITE + MOVES], faces, [0, 1], edges=edges)
    for display in (effect, AdjustmentDisplay({"one": effect})):
        with pytest.raises(ValueError, match=message):
            display.plot(magnify=magnify)
    with pytest.raises(ValueError, match=message):
        strip.plot(show_change=True, magnify=magnify)
    assert not plt.get_fignums()
