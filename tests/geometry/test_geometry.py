import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from fairproj.geometry.alignment import align, mean_shape
from fairproj.geometry.faces import check_faces
from fairproj.geometry.hierarchy import build_hierarchy
from fairproj.geometry.upsampling import interpolation
from tests.shared import SHARED, needs_shared

quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def grid(side):
    x, y = np.divmod(np.arange(side**2), side)
    corner = np.flatnonzero((x < side - 1) & (y < side - 1))[:, None]
    faces = np.vstack([np.add(corner, (0, side, side + 1)), np.add(corner, (0, side + 1, 1))])
    return np.column_stack([x, y, np.zeros(side**2)]), faces


def sphere(n_vertices):
    points = np.random.default_rng(0).normal(size=(n_vertices, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return points, ConvexHull(points).simplices


@st.composite
def triangle_soups(draw):
    """Meshes with every defect: few distinct coordinates, and faces that are arbitrary triples."""
    n_vertices, n_faces = draw(st.integers(1, 40)), draw(st.integers(1, 60))
    points = draw(arrays(int, (n_vertices, 3), elements=st.integers(-3, 3), fill=st.nothing()))
    index = st.integers(0, n_vertices - 1)
    return points.astype(float), draw(arrays(int, (n_faces, 3), elements=index, fill=st.nothing()))


def assert_valid(levels, n_vertices):
    for level in levels:
        spirals, kept, corners, weights = (
            level[name] for name in ("spirals", "kept", "corners", "weights")
        )
        assert spirals.shape == (n_vertices, 9)
        assert_array_equal(spirals[:, 0], np.arange(n_vertices))
        assert_array_equal(np.unique(spirals), np.arange(n_vertices))
        assert {len(set(spiral)) for spiral in spirals.tolist()} == {min(9, n_vertices)}
        assert_array_equal(kept, np.intersect1d(kept, np.arange(n_vertices)))
        assert corners.shape == weights.shape == (n_vertices, 3)
        assert_array_equal(np.unique(corners), np.arange(len(kept)))
        assert weights.min() >= 0
        assert_allclose(weights.sum(axis=1), 1)
        assert_array_equal((kept[corners] * weights).sum(axis=1)[kept], kept)
        n_vertices = math.ceil(n_vertices / 4)
        assert len(kept) == n_vertices


def assert_same(levels, others, atol=0.0):
    for level, other in zip(levels, others, strict=True):
        for name, array in level.items():
            assert_allclose(other[name], array, rtol=0, atol=atol, err_msg=name)


def interpolated(points, level):
    return np.einsum("vc,vcx->vx", level["weights"], points[level["kept"]][level["corners"]])


@quick
@given(triangle_soups())
def test_any_mesh_has_a_valid_hierarchy(mesh):
    assert_valid(build_hierarchy(*mesh, 4), len(mesh[0]))


@quick
@given(triangle_soups())
def test_any_spiral_starts_with_the_first_ring(mesh):
    points, faces = mesh
    triangles = [set(face) for face in faces.tolist() if len(set(face)) == 3]
    for vertex, spiral in enumerate(build_hierarchy(points, faces, 1)[0]["spirals"]):
        ring = {vertex}.union(*(triangle for triangle in triangles if vertex in triangle))
        assert set(spiral[: len(ring)]) <= ring


@quick
@given(triangle_soups())
def test_any_hierarchy_ignores_units_and_position(mesh):
    points, faces = mesh
    assert_same(build_hierarchy(points, faces, 3), build_hierarchy(points / 1000 + 0.3, faces, 3))


@pytest.mark.parametrize("n_vertices", [4, 12, 500])
def test_closed_meshes_go_through_four_levels(n_vertices):
    assert_valid(build_hierarchy(*sphere(n_vertices), 4), n_vertices)


def test_a_spiral_winds_with_the_faces():
    points, faces = grid(7)
    spiral = build_hierarchy(points, faces, 1)[0]["spirals"][24]
    x, y, _ = (points[spiral[1:]] - points[24]).T
    turns = np.diff(np.unwrap(np.arctan2(y, x)))
    assert (np.delete(turns, 5) > 0).all()  # the sixth step goes out to the second ring


def test_rings_are_walked_along_edges_despite_flipped_faces_and_boundaries():
    points, faces = grid(7)
    faces[::3] = faces[::3, ::-1]
    triangles = {frozenset(face) for face in faces.tolist()}
    for centre, *ring in build_hierarchy(points, faces, 1)[0]["spirals"].tolist():
        degree = len(np.unique(faces[(faces == centre).any(axis=1)])) - 1
        assert all({centre, *ring[i : i + 2]} in triangles for i in range(degree - 1))


def test_degenerate_and_duplicate_faces_change_nothing():
    points, faces = sphere(60)
    untidy = np.vstack([faces, faces[:9], faces[5:20, ::-1], [[3, 3, 40], [7, 7, 7]]])
    assert_same(build_hierarchy(points, faces, 3), build_hierarchy(points, untidy, 3))


def test_a_small_component_outlives_unused_vertices():
    (large, large_faces), (small, small_faces) = sphere(200), sphere(4)
    points = np.vstack([large, small / 100 + 2, large[:50] * 5])
    vertices = np.arange(len(points))
    for level in build_hierarchy(points, np.vstack([large_faces, small_faces + 200]), 3):
        vertices = vertices[level["kept"]]
        assert 200 <= vertices.max() < 204


def test_decimation_keeps_a_peak_and_spreads_over_a_plane():
    points, faces = grid(21)
    points[220, 2] = 3
    (level,) = build_hierarchy(points, faces, 1)
    assert 220 in level["kept"]
    assert np.linalg.norm(points[:, None] - points[level["kept"]], axis=2).min(axis=1).max() < 3


@pytest.mark.parametrize(("scale", "shift"), [(1e-3, 0.0), (25.4, -100.0), (0.1, 0.7)])
def test_float32_rounding_does_not_break_the_ties_of_a_grid(scale, shift):
    points, faces = grid(20)
    moved = (points * scale + shift).astype(np.float32)
    assert_same(build_hierarchy(points, faces, 4), build_hierarchy(moved, faces, 4), atol=1e-4)


def test_interpolation_finds_the_closest_point_of_the_surface():
    rng = np.random.default_rng(0)
    coarse, faces = sphere(25)
    points = np.vstack([coarse, rng.normal(size=(100, 3))])
    corners, weights = interpolation(points, np.arange(25), faces)
    found = np.linalg.norm(np.einsum("vc,vcx->vx", weights, coarse[corners]) - points, axis=1)
    samples = (rng.dirichlet([0.3] * 3, size=500) @ coarse[faces]).reshape(-1, 3)
    sampled = np.array([np.linalg.norm(samples - point, axis=1).min() for point in points])
    assert (found <= sampled + 1e-5).all()
    assert_allclose(found, sampled, atol=0.05)


def test_callers_cannot_corrupt_the_cache():
    mesh = sphere(30)
    build_hierarchy(*mesh, 2)[0]["spirals"][:] = -1
    build_hierarchy(*mesh, 2)[1]["kept"] = None
    assert_valid(build_hierarchy(*mesh, 2), 30)


def test_a_missing_vertex_is_named():
    points, faces = sphere(12)
    points[5, 1] = np.nan
    with pytest.raises(ValueError, match="vertex 5"):
        build_hierarchy(points, faces, 2)


@needs_shared
def test_a_face_is_well_approximated_in_any_units():
    model = np.load(SHARED / "data/mesh/ict_face_model.npz")
    millimetres, faces = model["vertices"], model["faces"]
    levels = build_hierarchy(millimetres, faces, 4)
    assert_valid(levels, 6706)
    assert np.linalg.norm(interpolated(millimetres, levels[0]) - millimetres, axis=1).mean() < 0.25
    assert_same(levels, build_hierarchy(millimetres / 1000, faces, 4), atol=1e-3)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, float, object])
def test_whole_numbers_of_any_type_are_faces(dtype):
    faces = check_faces(np.array([[0, 1, 2]], dtype=dtype), 300)
    assert faces.dtype == np.int64
    assert_array_equal(faces, [[0, 1, 2]])


@pytest.mark.parametrize(
    ("faces", "message"),
    [
        ([[1, 2, 3], [2, 3, 4]], "index 4 in row 1.*counted from 1"),
        ([[0, 1, 2], [2, 3, 4]], r"index 4 in row 1.*0 to 3\.$"),
        ([[0, 1, 2], [2, 3, -1]], "index -1 in row 1.*negative"),
        ([[0, 1.5, 2]], "index 1.5 in row 0.*integers"),
        ([[0, np.nan, 2]], "index nan in row 0"),
        ([[0, np.inf, 2]], "index inf in row 0"),
        ([["0", "1", "2"]], "integer"),
        ([[0, None, 2]], "integer"),
        ([[0, 1, 2, 3]], r"got shape \(1, 4\)"),
        ([0, 1, 2], r"got shape \(3,\)"),
        (np.empty((0, 3)), r"got shape \(0, 3\)"),
        ([[0, 1, 2], [0, 1, 2, 3]], "differ in length"),
    ],
)
def test_bad_faces_are_explained(faces, message):
    with pytest.raises(ValueError, match=message):
        check_faces(faces, 4)


def scattered(shapes):
    rng = np.random.default_rng(1)
    rotations = Rotation.from_quat(rng.normal(size=(len(shapes), 4))).as_matrix()
    return shapes @ rotations + rng.normal(scale=5, size=(len(shapes), 1, 3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_align_undoes_rigid_motion(dtype):
    reference = np.random.default_rng(0).normal(loc=2, size=(20_000, 3))
    copies = np.tile(reference, (7, 1, 1))
    aligned = align(scattered(copies).astype(dtype), reference)
    assert aligned.dtype == dtype
    assert_allclose(aligned, copies, atol=1e-5)


def test_align_neither_scales_nor_reflects():
    reference, _ = sphere(4)
    (aligned,) = align(-2 * reference[None], reference)
    volume = np.linalg.det(reference[1:] - reference[0])
    assert_allclose(np.linalg.det(aligned[1:] - aligned[0]), -8 * volume)


def test_the_mean_shape_is_a_centred_fixed_point_that_faces_as_the_first_shape():
    rng = np.random.default_rng(0)
    shapes = scattered(rng.normal(size=(30, 3)) + rng.normal(scale=0.3, size=(9, 30, 3)))
    mean = mean_shape(shapes)
    assert_allclose(mean.mean(axis=0), 0, atol=1e-12)
    assert_allclose(align(shapes, mean).mean(axis=0), mean, atol=1e-6)
    assert_allclose(align(shapes[:1], mean)[0], shapes[0] - shapes[0].mean(axis=0), atol=1e-9)
    assert_allclose(mean_shape(np.vstack([shapes[:1], scattered(shapes[1:])])), mean, atol=1e-9)
