"""The order of GIFTI's numbers as text, and which side of which structure a file holds."""

import re

import nibabel as nib
import numpy as np
import pytest
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiMetaData
from numpy.testing import assert_array_equal

from fairproj.io import read_meshes, read_vertex_values, write_mesh, write_vertex_values
from tests.io.test_neuro import FACES, VERTICES, save_gifti

KEY = "AnatomicalStructurePrimary"
VALUES = np.arange(24, dtype=np.float32)


def save_by_columns(path, n_lines, *arrays):
    """Write each array's columns one after another, as the standard has it."""
    save_gifti(path, *arrays, encoding="ASCII", ordering="F")
    lines = (array.ravel("F").reshape(n_lines, -1).tolist() for _, array in arrays)
    texts = ("\n".join(" ".join(map(str, line)) for line in each) for each in lines)
    data = re.sub(r"(?<=<Data>)[^<]+", lambda _: f"\n{next(texts)}\n ", path.read_text())
    path.write_text(data)
    return path


@pytest.mark.parametrize("n_lines", [1, 3])
def test_a_surface_as_text_by_columns(tmp_path, n_lines):
    arrays = ("pointset", VERTICES[0]), ("triangle", FACES.astype(np.int32))
    vertices, faces = read_meshes(save_by_columns(tmp_path / "a.gii", n_lines, *arrays))
    assert_array_equal(vertices, VERTICES[:1])
    assert_array_equal(faces, FACES)


@pytest.mark.parametrize("n_lines", [1, 2, 4, 24])
@pytest.mark.parametrize("shape", [(24,), (24, 1), (12, 2)])
def test_line_breaks_do_not_reorder_a_map(tmp_path, shape, n_lines):
    path = save_by_columns(tmp_path / "a.gii", n_lines, ("none", VALUES.reshape(shape, order="F")))
    assert_array_equal(read_vertex_values(path), VALUES.reshape(-1, shape[0]))


def test_text_by_columns_that_looks_like_rows_is_refused(tmp_path):
    # The same layout of text holds other numbers from nibabel than the standard asks for.
    points = "pointset", VERTICES[0]
    standard = save_by_columns(tmp_path / "a.gii", 25, points)
    from_nibabel = save_gifti(tmp_path / "b.gii", points, encoding="ASCII", ordering="F")
    for path in (standard, from_nibabel):
        with pytest.raises(ValueError, match=f"{path.name}.*column-major.*-gifti-convert"):
            read_meshes(path)
    for options in ({"ordering": "F"}, {"encoding": "ASCII"}):
        path = save_gifti(tmp_path / "c.gii", ("none", VALUES.reshape(12, 2)), **options)
        assert_array_equal(read_vertex_values(path), VALUES.reshape(12, 2).T)


def save_maps(folder, names, structures=("", "", "")):
    for name, structure in zip(names.split(), structures, strict=False):
        if ".gii" in name:
            meta = GiftiMetaData({KEY: structure} if structure else {})
            nib.save(GiftiImage(darrays=[GiftiDataArray(VALUES)], meta=meta), folder / name)
        else:
            nib.freesurfer.write_morph_data(folder / name, VALUES)


@pytest.mark.parametrize(
    "names",
    [
        "thick_left.gii.gz thick_right.gii.gz",
        "L.thick.gii R.thick.gii mean.gii",
        "s1_L.func.gii s2_R.func.gii",
        "thickLeft.gii thickRight.gii",
        "LEFT-1.gii RIGHT-1.gii",
        "thick_left thick_right",
    ],
)
def test_two_hemispheres_by_name(tmp_path, names):
    save_maps(tmp_path, names)
    with pytest.raises(ValueError, match="both hemispheres"):
        read_vertex_values(tmp_path)


@pytest.mark.parametrize(
    ("names", "structures"),
    [
        ("a.gii b.gii.gz", ["CortexLeft", "CortexRight"]),
        ("lh.a.gii lh.b.gii", ["HippocampusLeft", "HippocampusRight"]),
        ("a.gii rh.b.gii", ["CortexLeft", "Invalid"]),
    ],
)
def test_two_hemispheres_by_their_own_structure(tmp_path, names, structures):
    save_maps(tmp_path, names, structures)
    with pytest.raises(ValueError, match="both hemispheres"):
        read_vertex_values(tmp_path)


def test_surfaces_state_their_structure_on_their_points_and_workbench_uses_cdata(tmp_path):
    for side, name in [("lh", "a"), ("rh", "b")]:
        write_mesh(path := tmp_path / f"{side}.pial.gii", VERTICES[0], FACES)
        text = re.sub(rf">({KEY}|Cortex\w+)(</\w+>)", r"><![CDATA[\1]]>\2\n  ", path.read_text())
        path.rename(tmp_path / f"{name}.gii").write_text(text)
    with pytest.raises(ValueError, match="both hemispheres"):
        read_meshes(tmp_path)


@pytest.mark.parametrize(
    ("names", "structures"),
    [
        ("J.L.Smith.gii J.R.Jones.gii", ["CortexLeft"] * 2),
        ("cleft.gii wright.gii", [""] * 2),
        ("sub-K.gii sub-L.gii sub-R.gii", [""] * 3),
        ("hemi-L_task-left.gii hemi-L_task-right.gii", [""] * 2),
    ],
)
def test_people_are_not_taken_for_hemispheres(tmp_path, names, structures):
    save_maps(tmp_path, names, structures)
    assert len(read_vertex_values(tmp_path)) == len(structures)


@pytest.mark.parametrize(
    ("name", "structure"),
    [
        ("sub.L.hippocampus", None),
        ("sub-1_hemi-R_label-hipp_midthickness", None),
        ("lh.Amygdala", None),
        ("sub.R.meanThalamus", None),
        ("rh.cerebellum.pial", None),
        ("left_hand", None),
        ("age.r", None),
        ("L.midthickness", "CortexLeft"),
        ("rh.parahippocampal", "CortexRight"),
        ("lh.accuracy", "CortexLeft"),
    ],
)
def test_only_cortex_is_marked_as_cortex(tmp_path, name, structure):
    write_mesh(surface := tmp_path / f"{name}.surf.gii", VERTICES[0], FACES)
    write_vertex_values(map_ := tmp_path / f"{name}.shape.gii", VALUES)
    assert nib.load(surface).darrays[0].meta.get(KEY) == nib.load(map_).meta.get(KEY) == structure
