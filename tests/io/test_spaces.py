"""Meshes whose headers state a coordinate system, as 3D Slicer writes them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkIOGeometry import vtkOBJReader
from vtkmodules.vtkIOLegacy import vtkPolyDataReader, vtkPolyDataWriter
from vtkmodules.vtkIOPLY import vtkPLYReader, vtkPLYWriter

from fairproj.io import read_landmarks, read_meshes, write_mesh
from tests.io.test_landmarks import fcsv
from tests.io.test_meshes import read_with_vtk

LPS = np.array([[1.5, 2.5, 3.5], [-4, 5, 6], [7, -8, 9.25]])
POINTS = {"LPS": LPS, "RAS": LPS * [-1, -1, 1]}
FACES = [[0, 1, 2]]
KINDS = ["text.vtk", "binary.vtk", "text.field.vtk", "binary.field.vtk", "text.ply", "binary.ply"]
kinds = pytest.mark.parametrize("kind", [*KINDS, "text.obj"])


def save_as_slicer(folder, kind, space):
    path, header = folder / f"{space}.{kind}", f"3D Slicer output. SPACE={space}"
    write_mesh(path, POINTS[space], FACES)
    if path.suffix == ".obj":
        path.write_text(f"# {header}\n\n{path.read_text()}")
        return path
    is_ply = path.suffix == ".ply"
    mesh = read_with_vtk(vtkPLYReader() if is_ply else vtkPolyDataReader(), path)
    writer = vtkPLYWriter() if is_ply else vtkPolyDataWriter()
    if is_ply:
        writer.AddComment(f"SPACE={space}")
    elif "field" in kind:  # Slicer's VTP, saved as legacy VTK by another program.
        (field := vtkStringArray()).SetName("SPACE")
        field.InsertNextValue(space)
        mesh.GetFieldData().AddArray(field)
    else:
        writer.SetHeader(header)
    writer.SetInputData(mesh)
    writer.SetFileName(str(path))
    writer.SetFileType(2 if "binary" in kind else 1)
    writer.Write()
    return path


@kinds
def test_two_systems_are_refused_until_one_is_chosen(tmp_path, kind):
    save_as_slicer(tmp_path, "binary.vtk", "LPS")
    save_as_slicer(tmp_path, kind, "RAS")
    with pytest.raises(ValueError, match=rf"RAS\.{kind}' .*LPS\.binary\.vtk' .*space='LPS'"):
        read_meshes(tmp_path)
    for space, points in POINTS.items():
        vertices, faces = read_meshes(tmp_path, space=space)
        assert_array_equal(vertices, [points, points])
        assert_array_equal(faces, FACES)


@kinds
def test_one_system_is_read_as_stored_and_ras_is_pointed_out(tmp_path, kind):
    assert_array_equal(read_meshes(save_as_slicer(tmp_path, kind, "LPS"))[0], [LPS])
    with pytest.warns(UserWarning, match="in RAS.*read_landmarks.*space='LPS'") as caught:
        assert_array_equal(read_meshes(save_as_slicer(tmp_path, kind, "RAS"))[0], [POINTS["RAS"]])
    assert caught[0].filename == __file__


def test_meshes_in_lps_meet_their_landmarks(tmp_path):
    save_as_slicer(tmp_path, "text.ply", "RAS")
    (tmp_path / "a.fcsv").write_text(fcsv(POINTS["RAS"], system="RAS"))
    assert_array_equal(read_meshes(tmp_path, space="LPS")[0], read_landmarks(tmp_path)[0])


def test_a_file_that_states_no_system_is_never_turned(tmp_path):
    save_as_slicer(tmp_path, "text.obj", "RAS")
    write_mesh(tmp_path / "plain.obj", LPS, FACES)
    with pytest.warns(UserWarning, match=r"1 of 2 files state no .*plain\.obj"):
        assert_array_equal(read_meshes(tmp_path, space="LPS")[0], [LPS, LPS])


@pytest.mark.parametrize("space", POINTS)
@pytest.mark.parametrize(
    ("suffix", "make_reader", "header"),
    [
        ("vtk", vtkPolyDataReader, lambda reader: reader.GetHeader()),
        ("obj", vtkOBJReader, lambda reader: reader.GetComment().strip()),
        ("ply", vtkPLYReader, lambda reader: reader.GetComments().GetValue(1)),
    ],
)
def test_the_system_is_written_where_slicer_looks(tmp_path, suffix, make_reader, header, space):
    write_mesh(path := tmp_path / f"a.{suffix}", POINTS[space], FACES, space=space)
    mesh = read_with_vtk(reader := make_reader(), path)
    assert header(reader) == f"SPACE={space}"
    assert_array_equal(mesh.GetPoint(0), POINTS[space][0])
    assert_array_equal(read_meshes(path, space="LPS")[0], [LPS])


def test_a_system_that_is_unknown_or_cannot_be_stored_is_refused(tmp_path):
    with pytest.raises(ValueError, match="space must be"):
        write_mesh(tmp_path / "a.obj", LPS, FACES, space="ras")
    with pytest.raises(ValueError, match="cannot state a coordinate system"):
        write_mesh(tmp_path / "a.off", LPS, FACES, space="RAS")
    with pytest.raises(ValueError, match="space must be"):
        read_meshes(save_as_slicer(tmp_path, "text.obj", "LPS"), space="IJK")
