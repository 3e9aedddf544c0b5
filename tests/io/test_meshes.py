import struct
import subprocess
import sys
from codecs import BOM_UTF8

import numpy as np
import pandas as pd
import pytest
import trimesh
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkAppendFilter
from vtkmodules.vtkIOLegacy import vtkPolyDataReader, vtkPolyDataWriter, vtkUnstructuredGridWriter
from vtkmodules.vtkIOPLY import vtkPLYReader

from fairproj.datasets import make_faces
from fairproj.io import read_meshes, write_mesh
from tests.shared import SHARED, needs_shared

SUFFIXES = ["obj", "off", "ply", "vtk"]

# A square, a triangle on top of it, and a vertex that no face uses.
HOUSE = [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [1, 3, 0.5], [9, 9, 9]]
HOUSE_TRIANGLES = {(0, 1, 2), (0, 2, 3), (2, 3, 4)}
POINTS = "0 0 0\n2 0 0\n2 2 0\n0 2 0\n1 3 0.5\n9 9 9\n"
POLYGONS = "4 0 1 2 3\n3 3 2 4\n"
VTK = f"# vtk DataFile Version 3.0\nREMARK\nASCII\nDATASET POLYDATA\nPOINTS 6 float\n{POINTS}"
GRID = VTK.replace("POLYDATA", "UNSTRUCTURED_GRID")
TEXTS = {
    "obj": "# REMARK\n"
    + "".join(f"v {line}\n" for line in POINTS.splitlines())
    + "vn 0 0 1\nf 1//1 2//1 3//1 4//1 # REMARK\nf 4 3 5\n",
    "off": f"OFF\n6 2 0\n{POINTS}# REMARK\n{POLYGONS}",
    "ply": "ply\ncomment REMARK\nformat ascii 1.0\nelement vertex 6\n"
    + "".join(f"property float {axis}\n" for axis in "xyz")
    + f"element face 2\nproperty list uchar int vertex_indices\nend_header\n{POINTS}{POLYGONS}",
    "vtk": f"{VTK}POLYGONS 2 9\n{POLYGONS}",
}
HABITS = {
    "clean": lambda data: data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: BOM_UTF8 + data,
    "blank lines": lambda data: b"\n" + data.replace(b"0\n2", b"0\n\n \n2") + b"\n\n",
    "tabs": lambda data: data.replace(b" 0", b"\t0").replace(b"v ", b"\tv\t"),
    "latin-1 comment": lambda data: data.replace(b"REMARK", b"J\xfcrgen \x85 v 1 2 3 C:\\"),
    "no last newline": lambda data: data.rstrip(),
}


@pytest.fixture(scope="module")
def scans():
    return make_faces(4, resolution=5, random_state=0)


def save(path, text):
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def corner_sets(faces):
    return {tuple(sorted(face)) for face in faces.tolist()}


def read_with_vtk(reader, path):
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


@needs_shared
def test_files_from_other_programs():
    folder = SHARED / "data/mesh/formats"
    table = pd.read_csv(folder / "expected.csv")
    assert len(table) > 10
    for row in table.itertuples():
        if row.file.lower().endswith(".stl"):
            with pytest.raises(ValueError, match="no vertex order"):
                read_meshes(folder / row.file)
            continue
        [vertices], faces = read_meshes(folder / row.file)
        assert (len(vertices), len(faces)) == (row.vertices, row.triangles), row.file
        ends = np.loadtxt([row.first_vertex, row.last_vertex])
        assert_allclose(vertices[[0, -1]], ends, rtol=1e-5, atol=1e-6, err_msg=row.file)


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_untidy_text_reads_like_clean_text(tmp_path, suffix, habit):
    path = save(tmp_path / f"hütte.{suffix.upper()}", HABITS[habit](TEXTS[suffix].encode()))
    vertices, faces = read_meshes(path)
    assert_array_equal(vertices, [HOUSE])
    assert corner_sets(faces) == HOUSE_TRIANGLES


def test_formats_that_split_polygons_in_other_orders_can_be_mixed(tmp_path):
    vertices, _ = read_meshes(save(tmp_path / f"a.{key}", text) for key, text in TEXTS.items())
    assert_array_equal(vertices, [HOUSE] * 4)


def test_obj_counts_negative_indices_from_their_own_line(tmp_path):
    text = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf -3 -2 \\\n-1\nv 1 1 0\nf 2 -1 -2\n"
    _, faces = read_meshes(save(tmp_path / "a.obj", text))
    assert_array_equal(faces, [[0, 1, 2], [1, 3, 2]])


def binary_ply(polygons, order="<"):
    """The house, with a number before each polygon's corners and a list after them."""
    header = TEXTS["ply"].partition("element face")[0] + (
        f"element face {len(polygons)}\nproperty short flags\n"
        "property list uchar uint vertex_indices\nproperty list int float texcoord\nend_header\n"
    )
    header = header.replace("ascii", f"binary_{'little' if order == '<' else 'big'}_endian")
    rows = (struct.pack(f"{order}hB{len(p)}Iif", 7, len(p), *p, 1, 0.5) for p in polygons)
    return header.encode() + np.array(HOUSE, f"{order}f4").tobytes() + b"".join(rows)


@pytest.mark.parametrize("ending", [b"", b"\n", b"\r\n"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "polygons", [[(0, 1, 2, 3), (3, 2, 4)], [(3, 2, 4), (0, 1, 2, 3)], sorted(HOUSE_TRIANGLES)]
)
def test_binary_ply_with_polygons_of_any_sizes(tmp_path, polygons, order, ending):
    vertices, faces = read_meshes(save(tmp_path / "a.ply", binary_ply(polygons, order) + ending))
    assert_array_equal(vertices, [HOUSE])
    assert corner_sets(faces) == HOUSE_TRIANGLES


def test_binary_ply_with_more_faces_than_it_declares_is_refused(tmp_path):
    data = binary_ply(sorted(HOUSE_TRIANGLES)).replace(b"face 3", b"face 2")
    with pytest.raises(ValueError, match="23 more bytes"):
        read_meshes(save(tmp_path / "a.ply", data))


def test_text_ply_with_texture_lists_of_unequal_lengths(tmp_path):
    text = TEXTS["ply"].replace("end_header", "property list uchar float texcoord\nend_header")
    text = text.replace(POLYGONS, "4 0 1 2 3 8 0 0 1 0 1 1 0 1\n3 3 2 4 0\n")
    vertices, faces = read_meshes(save(tmp_path / "a.ply", text))
    assert_array_equal(vertices, [HOUSE])
    assert_array_equal(faces, [[0, 1, 2], [0, 2, 3], [3, 2, 4]])


@pytest.mark.parametrize("title", ["Cells of a house", "DATASET UNSTRUCTURED_GRID", ""])
def test_a_vtk_title_is_free_text(tmp_path, title):
    vertices, faces = read_meshes(save(tmp_path / "a.vtk", TEXTS["vtk"].replace("REMARK", title)))
    assert_array_equal(vertices, [HOUSE])
    assert corner_sets(faces) == HOUSE_TRIANGLES


def test_off_needs_no_keyword_but_must_be_text(tmp_path):
    vertices, faces = read_meshes(save(tmp_path / "a.off", TEXTS["off"].removeprefix("OFF\n")))
    assert_array_equal(vertices, [HOUSE])
    assert corner_sets(faces) == HOUSE_TRIANGLES
    with pytest.raises(ValueError, match="binary OFF"):
        read_meshes(save(tmp_path / "a.off", b"OFF BINARY\n" + struct.pack(">3i3f", 1, *[0] * 5)))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_tiny_coordinates_come_back_as_written(tmp_path, scans, suffix):
    tiny = (scans.template * 1e-11).astype(np.float32)
    write_mesh(tmp_path / f"a.{suffix}", tiny, scans.faces)
    assert_array_equal(read_meshes(tmp_path / f"a.{suffix}")[0], [tiny])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("n_files", [2, 260])
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_other_joblib_backends(tmp_path, backend, n_files):
    paths = [save(tmp_path / f"{n}.obj", f"v {n} 0 0") for n in range(n_files)]
    with parallel_config(backend=backend):
        vertices, _ = read_meshes(paths, n_jobs=2, verbose=False)
    assert_array_equal(vertices[:, 0, 0], range(n_files))


@pytest.mark.parametrize("version", [42, 51])
@pytest.mark.parametrize("file_type", [1, 2], ids=["text", "binary"])
@pytest.mark.parametrize("as_grid", [False, True])
def test_what_vtk_writes_around_the_geometry_is_passed_over(tmp_path, as_grid, file_type, version):
    text = TEXTS["vtk"].replace("6 float", "6 double") + "LINES 1 3\n2 0 5\n"
    text += "POINT_DATA 6\nSCALARS depth float\nLOOKUP_TABLE default\n1 2 3 4 5 6\n"
    fields = "FIELD FieldData 2\nSPACE 1 1 string\nLPS\nPoints 1 2 int\n4 5\nPOINTS"
    source = save(tmp_path / "a.vtk", text.replace("POINTS", fields))
    mesh = read_with_vtk(vtkPolyDataReader(), source)
    if as_grid:
        (append := vtkAppendFilter()).SetInputData(mesh)
        append.Update()
        append.GetOutput().SetFieldData(mesh.GetFieldData())
        mesh = append.GetOutput()
    mesh.GetPoints().GetData().GetRange(-1)  # VTK saves the range that it has cached.
    mesh.GetPoints().GetData().SetComponentName(1, "y")
    (writer := vtkUnstructuredGridWriter() if as_grid else vtkPolyDataWriter()).SetInputData(mesh)
    writer.SetFileName(str(path := tmp_path / "b.vtk"))
    writer.SetFileType(file_type)
    writer.SetFileVersion(version)
    writer.Write()
    assert all(word in path.read_bytes() for word in (b"METADATA", b"SPACE"))
    assert (b"OFFSETS" in path.read_bytes()) == (version == 51)

    vertices, faces = read_meshes(path)
    assert_array_equal(vertices, [HOUSE])
    assert_array_equal(faces, [[0, 1, 2], [0, 2, 3], [3, 2, 4]])


def test_vtk_strips_keep_their_winding(tmp_path):
    _, faces = read_meshes(save(tmp_path / "a.vtk", f"{VTK}TRIANGLE_STRIPS 1 6\n5 0 1 3 2 4\n"))
    assert_array_equal(faces, [[0, 1, 3], [3, 1, 2], [3, 2, 4]])


def test_strips_and_pixels_in_a_vtk_grid_keep_their_winding(tmp_path):
    cells = "CELLS 4 18\n5 0 1 3 2 4\n2 0 5\n3 1 5 2\n4 0 1 3 2\nCELL_TYPES 4\n6 3 5 8\n"
    _, faces = read_meshes(save(tmp_path / "a.vtk", GRID + cells))
    assert_array_equal(faces, [[1, 5, 2], [0, 1, 3], [3, 1, 2], [3, 2, 4], [0, 1, 3], [3, 1, 2]])


def test_vtk_grids_give_their_polygons_and_refuse_solids(tmp_path):
    text = f"{GRID}CELLS 3 12\n2 0 5\n{POLYGONS}CELL_TYPES 3\n3\n9\n5\n"
    assert corner_sets(read_meshes(save(tmp_path / "a.vtk", text))[1]) == HOUSE_TRIANGLES
    with pytest.raises(ValueError, match="Extract Surface"):
        read_meshes(save(tmp_path / "a.vtk", text.replace("\n9\n", "\n10\n")))
    with pytest.raises(ValueError, match="ends before"):
        read_meshes(save(tmp_path / "a.vtk", text.partition("CELL_TYPES")[0]))


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda text: "", id="empty"),
        pytest.param(lambda text: "<html>Not found</html>\n", id="not a mesh"),
        pytest.param(lambda text: text[:-3], id="cut in a face"),
        pytest.param(lambda text: text[: text.index(" 0.5")], id="cut in a vertex"),
        pytest.param(lambda text: text.replace("0.5", "nan"), id="nan"),
        pytest.param(lambda text: text.replace("0.5", "0,5"), id="decimal comma"),
        pytest.param(lambda text: text[:-2] + "7\n", id="index too high"),
        pytest.param(lambda text: text[:-2] + "-7\n", id="index too low"),
    ],
)
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_damaged_file_is_named(tmp_path, suffix, damage):
    with pytest.raises(ValueError, match=rf"Cannot read '.*broken\.{suffix}'"):
        read_meshes(save(tmp_path / f"broken.{suffix}", damage(TEXTS[suffix])))


def test_obj_indices_from_zero_are_refused(tmp_path):
    with pytest.raises(ValueError, match="index 0, but the vertices are numbered 1 to 6"):
        read_meshes(save(tmp_path / "a.obj", TEXTS["obj"] + "f 0 1 2\n"))


@pytest.mark.parametrize("share", [0.1, 0.4, 0.7, 0.98])
@pytest.mark.parametrize("suffix", ["off", "ply", "vtk"])
def test_a_file_shorter_than_its_header_says_is_refused(tmp_path, scans, suffix, share):
    path = tmp_path / f"cut.{suffix}"
    write_mesh(path, scans.template, scans.faces)
    save(path, path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=path.name):
        read_meshes(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda v, f: (np.vstack([v, v[:1]]), f), "26 vertices, but .* has 25"),
        (lambda v, f: (v, f[1:]), "other faces"),
        (lambda v, f: (v, (f + 1) % len(v)), "other faces"),
        (lambda v, f: (v, None), "other faces"),
    ],
)
def test_the_file_that_is_not_registered_is_named(tmp_path, scans, change, message):
    write_mesh(tmp_path / "a.obj", scans.template, scans.faces)
    write_mesh(tmp_path / "odd.obj", *change(scans.template, scans.faces))
    write_mesh(tmp_path / "z.obj", scans.template, scans.faces)
    with pytest.raises(ValueError, match=rf"odd\.obj' has {message}"):
        read_meshes(tmp_path)


@pytest.mark.parametrize("has_faces", [True, False])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_round_trip_through_a_folder(tmp_path, scans, suffix, has_faces):
    faces = scans.faces if has_faces else None
    for number, scan in enumerate(scans.vertices):
        write_mesh(tmp_path / f"{number}.{suffix}", np.asfortranarray(scan), faces)
    save(tmp_path / "traits.csv", "id\n")
    save(tmp_path / f"._0.{suffix}", "left by macOS")
    vertices, found = read_meshes(str(tmp_path))
    assert vertices.dtype == np.float32
    assert_allclose(vertices, scans.vertices, rtol=0, atol=1e-9)
    assert_array_equal(found, faces)


def test_workers_keep_a_tables_order_and_name_a_bad_file(tmp_path, scans, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"file": [f"{n}.obj" for n in range(260)]}).sample(frac=1, random_state=0)
    for number, name in table["file"].items():
        write_mesh(name, scans.template + number, scans.faces)
    vertices, _ = read_meshes(table["file"], n_jobs=2, verbose=False)
    assert_array_equal(vertices, [scans.template + number for number in table.index])

    save(tmp_path / "7.obj", "")
    with pytest.raises(ValueError, match=r"7\.obj'. It is empty"):
        read_meshes(table["file"], n_jobs=2, verbose=False)


def test_a_folder_whose_order_is_ambiguous_is_read_by_number_with_a_warning(tmp_path):
    for number in (10, 2, 1):
        write_mesh(tmp_path / f"scan{number}.obj", [[number, 0, 0]], None)
    with pytest.warns(UserWarning, match="'scan2.obj' is read before 'scan10.obj'") as caught:
        vertices, _ = read_meshes(tmp_path)
    assert_array_equal(vertices[:, 0, 0], [1, 2, 10])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("names", "message"),
    [([], "holds no"), (["a.obj", "a.ply"], "in 2 formats"), (["a.obj", "b.STL"], "vertex order")],
)
def test_folders_that_would_shift_rows_are_refused(tmp_path, names, message):
    for name in names:
        save(tmp_path / name, TEXTS["obj"])
    with pytest.raises(ValueError, match=message):
        read_meshes(tmp_path)


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ([], "empty"),
        ({"a.obj"}, "no order"),
        (["gone.obj"], "no file .*gone.obj"),
        (pd.Series(["a.obj", None]), "rows that have no file"),
        (None, "Expected a path"),
        (__file__, "not a mesh file"),
    ],
)
def test_bad_paths(paths, message):
    with pytest.raises(ValueError, match=message):
        read_meshes(paths)


@pytest.mark.parametrize("columns", [0, slice(None)], ids=["numbers", "vectors"])
def test_vtk_reads_back_the_values(tmp_path, scans, columns):
    values = scans.effects["bmi"][:, columns]
    write_mesh(tmp_path / "a.vtk", scans.template, scans.faces, values)
    mesh = read_with_vtk(vtkPolyDataReader(), tmp_path / "a.vtk")
    assert_array_equal(vtk_to_numpy(mesh.GetPointData().GetArray("values")), values)
    assert mesh.GetNumberOfPolys() == len(scans.faces)


@pytest.mark.parametrize("has_faces", [True, False])
def test_ply_holds_values_as_quality(tmp_path, scans, has_faces):
    path, effect = tmp_path / "a.ply", scans.effects["bmi"]

    def stored(values):
        write_mesh(path, scans.template, scans.faces if has_faces else None, values)
        return trimesh.load(path, process=False).metadata["_ply_raw"]["vertex"]["data"]

    assert_array_equal(stored(effect[:, 2])["quality"], effect[:, 2])
    assert_allclose(stored(effect)["quality"], np.linalg.norm(effect, axis=1))
    assert_array_equal(stored(effect)["value_y"], effect[:, 1])
    mesh = read_with_vtk(vtkPLYReader(), path)
    assert_array_equal(vtk_to_numpy(mesh.GetPoints().GetData()), scans.template)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("a.obj", {"values": np.ones(25)}, "cannot hold values"),
        ("a.off", {"values": np.ones(25)}, "cannot hold values"),
        ("a.ply", {"values": np.ones(24)}, r"got \(24,\)"),
        ("a.ply", {"vertices": np.ones((1, 25, 3))}, r"got \(1, 25, 3\)"),
        ("a.ply", {"vertices": np.full((25, 3), np.nan)}, "Vertex 0"),
        ("a.vtk", {"faces": [[0, 1, 99]]}, "99"),
        ("a.stl", {}, "no vertex order"),
        ("missing/a.obj", {}, "no folder"),
    ],
)
def test_a_refused_write_leaves_nothing(tmp_path, scans, name, change, message):
    with pytest.raises(ValueError, match=message):
        write_mesh(tmp_path / name, **{"vertices": scans.template, "faces": scans.faces} | change)
    assert not list(tmp_path.iterdir())


def test_a_write_that_fails_midway_keeps_the_old_file(tmp_path, scans, monkeypatch):
    def fill_the_disk(file, *args, **kwargs):
        file.write(b"v 1")
        raise OSError("No space left on device")

    path = save(tmp_path / "a.obj", TEXTS["obj"])
    monkeypatch.setattr(np, "savetxt", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_mesh(path, scans.template, scans.faces)
    assert path.read_text() == TEXTS["obj"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("suffix", "module", "extra"),
    [("ply", "trimesh", "mesh"), ("vtk", "vtkmodules.vtkIOLegacy", "vtk")],
)
def test_a_missing_package_names_its_extra(tmp_path, monkeypatch, suffix, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"'{extra}' extra"):
        write_mesh(tmp_path / f"a.{suffix}", HOUSE, None)


def test_importing_loads_no_heavy_or_optional_package():
    code = "import sys, fairproj.io, fairproj.plotting, fairproj.datasets; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "matplotlib", "nibabel", "trimesh", "vtkmodules"} & set(loaded)
