import gzip
import struct
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.gifti import GiftiDataArray, GiftiImage
from numpy.testing import assert_array_equal

from fairproj.datasets import make_faces
from fairproj.io import read_meshes, read_vertex_values, write_mesh, write_vertex_values

SCANS = make_faces(4, resolution=5, random_state=0)
VERTICES, FACES = SCANS.vertices.astype(np.float32), SCANS.faces
MAPS = np.random.default_rng(0).uniform(1, 4, (4, 25)).astype(np.float32)
MAPS[:, 3:6] = np.nan
STACKS = ["lh.a.mgh", "lh.a.mgz", "A.MGZ", "a.func.gii", "a.shape.gii", "a.gii.gz"]


def save_gifti(path, *arrays, **options):
    darrays = [GiftiDataArray(array, intent, **options) for intent, array in arrays]
    nib.save(GiftiImage(darrays=darrays), path)
    return path


def save_mgh(path, volume):
    nib.save(nib.MGHImage(volume, np.eye(4)), path)
    return path


@pytest.mark.parametrize("name", ["lh.pial", "rh.sphere.reg", "7_lh.pial.T1", "a.white", "a.surf"])
def test_nibabel_reads_our_freesurfer_surface(tmp_path, name):
    write_mesh(tmp_path / name, VERTICES[0], FACES)
    vertices, faces, stamp = nib.freesurfer.read_geometry(tmp_path / name, read_stamp=True)
    assert_array_equal(vertices, VERTICES[0])
    assert_array_equal(faces, FACES)
    assert stamp == "created by fairproj"


def test_nibabel_reads_our_gifti_surface(tmp_path):
    write_mesh(tmp_path / "a.R.pial.surf.gii", VERTICES[0], FACES)
    image = nib.load(tmp_path / "a.R.pial.surf.gii")
    assert_array_equal(image.agg_data("pointset"), VERTICES[0])
    assert_array_equal(image.agg_data("triangle"), FACES)
    assert image.darrays[0].meta["AnatomicalStructurePrimary"] == "CortexRight"


def test_surfaces_from_nibabel_under_any_name(tmp_path):
    paths = [tmp_path / name for name in ("lh.white", "brain", "a.surf.gii", "a.gii.gz")]
    for path, vertices in zip(paths, VERTICES, strict=True):
        if ".gii" in path.name:
            save_gifti(path, ("triangle", FACES.astype(np.int32)), ("pointset", vertices))
        else:
            nib.freesurfer.write_geometry(path, vertices, FACES, "a stamp")
            path.write_bytes(path.read_bytes() + b"\0\0\0\3a tag, as recon-all appends them")
    vertices, faces = read_meshes(paths)
    assert_array_equal(vertices, VERTICES)
    assert_array_equal(faces, FACES)


@pytest.mark.parametrize("name", ["lh.pial", "a.gii"])
def test_points_without_faces(tmp_path, name):
    write_mesh(tmp_path / name, VERTICES[0], None)
    vertices, faces = read_meshes(tmp_path / name)
    assert_array_equal(vertices, VERTICES[:1])
    assert faces is None


@pytest.mark.parametrize("name", [*STACKS, "lh.thickness", "rh.age_effect", "a.curv"])
def test_a_map_keeps_its_medial_wall(tmp_path, name):
    write_vertex_values(tmp_path / name, MAPS[0])
    values = read_vertex_values(str(tmp_path / name))
    assert_array_equal(values, MAPS[:1], strict=True)
    assert values.flags.writeable


@pytest.mark.parametrize("name", STACKS)
def test_a_stack_has_a_row_a_frame(tmp_path, name):
    write_vertex_values(tmp_path / name, np.asfortranarray(MAPS))
    assert_array_equal(read_vertex_values(tmp_path / name), MAPS, strict=True)


def test_nibabel_reads_our_maps(tmp_path):
    write_vertex_values(tmp_path / "a.mgz", MAPS)
    assert_array_equal(nib.load(tmp_path / "a.mgz").get_fdata()[:, 0, 0], MAPS.T)
    write_vertex_values(tmp_path / "lh.area", MAPS[1])
    assert_array_equal(nib.freesurfer.read_morph_data(tmp_path / "lh.area"), MAPS[1])
    write_vertex_values(tmp_path / "sub-1_hemi-L_thickness.shape.gii", MAPS)
    image = nib.load(tmp_path / "sub-1_hemi-L_thickness.shape.gii")
    assert_array_equal(image.agg_data("shape"), MAPS)
    assert image.meta["AnatomicalStructurePrimary"] == "CortexLeft"


def test_maps_from_nibabel_in_a_tables_order(tmp_path):
    nib.freesurfer.write_morph_data(tmp_path / "anything", MAPS[0])
    save_mgh(tmp_path / "b.mgz", MAPS[1].reshape(-1, 1, 1))
    save_gifti(tmp_path / "c.gii", ("shape", MAPS[2][:, None]), encoding="B64BIN")
    save_gifti(tmp_path / "d.gii", ("pointset", VERTICES[0]), ("none", MAPS[3]))
    names = pd.Series(["anything", "b.mgz", "c.gii", "d.gii"])[[2, 0, 3, 1]]
    assert_array_equal(read_vertex_values(tmp_path / name for name in names), MAPS[names.index])


def test_stacks_from_nibabel(tmp_path):
    assert_array_equal(read_vertex_values(save_gifti(tmp_path / "a.gii", ("none", MAPS.T))), MAPS)
    counts = np.arange(50, dtype=np.int16).reshape(2, 25)
    path = save_mgh(tmp_path / "a.mgh", counts.T[:, None, None])
    assert_array_equal(read_vertex_values(path), counts)


@pytest.mark.parametrize(
    "grid",
    [(27_307, 1, 6), (42, 47, 83), (1707, 1, 6), (107, 1, 6), (16_246, 1, 2), (19_001, 1, 7)],
)
def test_maps_folded_into_slices(tmp_path, grid):
    maps = np.arange(2 * np.prod(grid), dtype=np.float32).reshape(2, -1)
    path = save_mgh(tmp_path / "a.mgh", maps.T.reshape((*grid, 2), order="F"))
    assert_array_equal(read_vertex_values(path), maps)


@pytest.mark.parametrize(
    "values",
    [
        np.ma.masked_equal([1, -9999, 3, 4], -9999),
        pd.Series([1, None, 3, 4], dtype="Float64"),
        np.array([[1], [np.nan], [3], [4]]),
        np.array([[[1], [np.nan], [3], [4]]]),
    ],
    ids=["masked", "nullable", "one channel", "one row of one channel"],
)
def test_other_forms_of_one_map(tmp_path, values):
    write_vertex_values(tmp_path / "lh.effect", values)
    assert_array_equal(read_vertex_values(tmp_path / "lh.effect"), [[1, np.nan, 3, 4]])


@pytest.mark.parametrize(("surface", "map_"), [("pial", "thickness"), ("surf.gii", "shape.gii")])
def test_a_folder_gives_each_reader_its_own_files(tmp_path, surface, map_):
    for row in range(4):
        write_mesh(tmp_path / f"{row}.lh.{surface}", VERTICES[row], FACES)
        write_vertex_values(tmp_path / f"{row}.lh.{map_}", MAPS[row])
    (tmp_path / "lh.notes.txt").write_text("notes")
    assert_array_equal(read_meshes(tmp_path)[0], VERTICES)
    assert_array_equal(read_vertex_values(tmp_path), MAPS)

    (tmp_path / f"2.lh.{map_}").write_bytes(b"")
    with pytest.raises(ValueError, match=rf"2\.lh\.{map_}'. It is empty"):
        read_vertex_values(tmp_path)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["lh.thickness", "lh.area"], "'lh' in 2 formats or kinds"),
        (["1.lh.thickness", "1.rh.thickness"], "both hemispheres"),
        (["1_hemi-L_a.shape.gii", "1_hemi-R_a.shape.gii"], "both hemispheres"),
    ],
)
def test_a_folder_whose_files_are_not_people_is_refused(tmp_path, names, message):
    for name in names:
        write_vertex_values(tmp_path / name, MAPS[0])
    with pytest.raises(ValueError, match=message):
        read_vertex_values(tmp_path)


@pytest.mark.parametrize(
    ("values", "message"), [(MAPS[0, 1:], "has 24 vertices, but"), (MAPS, "holds 4 maps")]
)
def test_the_odd_file_is_named(tmp_path, values, message):
    write_vertex_values(tmp_path / "a.mgh", MAPS[0])
    write_vertex_values(tmp_path / "odd.mgh", values)
    with pytest.raises(ValueError, match=rf"odd\.mgh' {message}"):
        read_vertex_values(tmp_path)


@pytest.mark.parametrize("name", ["lh.a", "a.gii"])
def test_the_wrong_reader_names_the_right_one(tmp_path, name):
    write_mesh(tmp_path / name, VERTICES[0], FACES)
    with pytest.raises(ValueError, match="use read_meshes"):
        read_vertex_values(tmp_path / name)
    write_vertex_values(tmp_path / name, MAPS[0])
    with pytest.raises(ValueError, match="use read_vertex_values"):
        read_meshes(tmp_path / name)


@pytest.mark.parametrize("shape", [(8, 8, 8), (25, 4, 1), (25, 1, 4), (256, 1, 256), (42, 47, 82)])
def test_a_volume_is_refused(tmp_path, shape):
    with pytest.raises(ValueError, match="It is a volume"):
        read_vertex_values(save_mgh(tmp_path / "a.mgz", np.ones(shape, np.float32)))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([("label", np.ones(25, np.int32))], "holds labels"),
        ([("node index", np.arange(25, dtype=np.int32)), ("shape", MAPS[0])], "only some"),
        ([("vector", VERTICES[0])], "holds vectors"),
        ([("shape", MAPS[0]), ("shape", MAPS[0, 1:])], "differ in length"),
    ],
)
def test_gifti_arrays_that_are_no_maps_are_refused(tmp_path, arrays, message):
    with pytest.raises(ValueError, match=message):
        read_vertex_values(save_gifti(tmp_path / "a.gii", *arrays))


def test_gifti_does_not_reach_into_other_files(tmp_path):
    path = save_gifti(tmp_path / "a.gii", ("shape", MAPS[0]))
    MAPS[1].tofile(tmp_path / "other")
    text = path.read_text().replace("GZipBase64Binary", "ExternalFileBinary")
    path.write_text(text.replace('ExternalFileName=""', 'ExternalFileName="other"'))
    with pytest.raises(ValueError, match="keeps its data in another file"):
        read_vertex_values(path)


@pytest.mark.parametrize("share", [0.01, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("name", ["lh.pial", "a.surf.gii", "lh.thickness", *STACKS])
def test_a_cut_file_is_named(tmp_path, name, share):
    path, is_surface = tmp_path / name, name in {"lh.pial", "a.surf.gii"}
    if is_surface:
        write_mesh(path, VERTICES[0], FACES)
    else:
        write_vertex_values(path, MAPS[0])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"Cannot read '.*{name}'"):
        (read_meshes if is_surface else read_vertex_values)(path)


def test_a_huge_declared_size_is_refused_unallocated(tmp_path):
    write_vertex_values(path := tmp_path / "a.mgz", MAPS)
    data = bytearray(gzip.decompress(path.read_bytes()))
    struct.pack_into(">4i", data, 4, 2**31 - 1, 1, 1, 2**31 - 1)
    path.write_bytes(gzip.compress(data))
    with pytest.raises(ValueError, match="ends before its 2147483647 frames"):
        read_vertex_values(path)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("lh.thickness", MAPS, "holds one map"),
        ("a.gii", VERTICES[0], r"got \(25, 3\)"),
        ("a.gii", VERTICES, r"got \(4, 25, 3\)"),
        ("a.gii", [], r"got \(0,\)"),
        ("a.gii", [1, 1e300], "infinite"),
        ("a.gii", ["thick"], "array of numbers"),
        ("a.gii", [1j], "array of numbers"),
        ("lh.effect.csv", MAPS[0], "not a per-vertex data file"),
        ("lh.effect.nii.gz", MAPS[0], "not a per-vertex data file"),
        ("missing/a.gii", MAPS[0], "no folder"),
    ],
)
def test_a_refused_write_leaves_nothing(tmp_path, name, values, message):
    with pytest.raises(ValueError, match=message):
        write_vertex_values(tmp_path / name, values)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["lh.pial", "a.surf.gii"])
def test_values_on_a_surface_point_to_a_file_of_their_own(tmp_path, name):
    with pytest.raises(ValueError, match="write_vertex_values"):
        write_mesh(tmp_path / name, VERTICES[0], FACES, MAPS[0])


@pytest.mark.parametrize("name", ["lh.thickness", "a.gii", "a.mgz"])
def test_without_nibabel_the_extra_is_named(tmp_path, monkeypatch, name):
    write_vertex_values(tmp_path / name, MAPS[0])
    for module in ("freesurfer", "freesurfer.mghformat", "gifti"):
        monkeypatch.setitem(sys.modules, f"nibabel.{module}", None)
    with pytest.raises(ImportError, match="'neuro' extra"):
        read_vertex_values(tmp_path / name)
