import json
import re

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from fairproj.io import read_landmarks

TPS = """LM=3
10.5 20
-1.00000 -1.00000
30 40
CURVES=2
POINTS=1
2 4
POINTS=2
6 8
10 12
IMAGE=wing #1.jpg
ID=007
SCALE=0.5
LM=3
1 2
3 -1
NA NA
CURVES=2
POINTS=1
5 6
POINTS=2
7 8
9 10
IMAGE=b.jpg
COMMENT=torn; LM=2 is a guess
VARIABLES=OrigNum=2
SCALE=2.0
"""
WINGS = np.array(
    [
        [[5.25, 10], [nan, nan], [15, 20], [1, 2], [3, 4], [5, 6]],
        [[2, 4], [6, -2], [nan, nan], [10, 12], [14, 16], [18, 20]],
    ]
)
SKULL = np.array([[1.5, 2.5, 3.5], [-4, 5, 6], [7, -8, 9.25]])
LABELS = np.array(["nasion", "bregma, left", "lambda"])


def fcsv(points=SKULL, labels=LABELS, system="LPS", statuses=None):
    endings = [f",{status},0" for status in statuses] if statuses else [""] * len(points)
    return (
        f"# Markups fiducial file version = 5.6\n# CoordinateSystem = {system}\n"
        "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    ) + "".join(
        f'7,{x:g},{y:g},{z:g},0,0,0,1,1,1,0,"{label}",,{ending}\n'
        for (x, y, z), label, ending in zip(points, labels, endings, strict=True)
    )


def markups(points=SKULL, labels=LABELS, system="LPS", statuses=(2, 2, 2), **fields):
    words = ["undefined", "preview", "defined", "missing"]
    control_points = [
        {"label": label, "position": point if status else "", "positionStatus": words[status]}
        for point, label, status in zip(points.tolist(), labels, statuses, strict=True)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": system, "controlPoints": control_points}
    return json.dumps({"markups": [markup | fields]}, indent=1)


def save(path, text):
    path.write_text(text, encoding="utf-8", newline="")
    return path


slicer_formats = pytest.mark.parametrize(
    ("suffix", "write"), [("fcsv", fcsv), ("mrk.json", markups)]
)
HABITS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n\t\n").replace('" \n', '"\n'),
    "no last newline": str.rstrip,
}
TPS_HABITS = HABITS | {
    "lower case": str.lower,
    "decimal commas": lambda text: text.replace(".", ",").replace(",jpg", ".jpg"),
    "spaces": lambda text: text.replace("=", " = ").replace("0 ", "0\t"),
    "outlines": lambda text: text.replace("ID=", "OUTLINES=2\nPOINTS=1\n1 1\nCHAIN=2\n3 4\nID="),
}


@pytest.mark.parametrize("habit", TPS_HABITS)
def test_tps(tmp_path, habit):
    landmarks, names = read_landmarks(str(save(tmp_path / "a.TPS", TPS_HABITS[habit](TPS))))
    assert_array_equal(landmarks, WINGS)
    assert names == ["007", "b.jpg"]


def test_tps_options(tmp_path):
    path = save(tmp_path / "a.tps", TPS)
    assert_array_equal(read_landmarks(path, curves=False)[0], WINGS[:, :3])
    assert_array_equal(read_landmarks(path, missing=())[0][0, 1], [-0.5, -0.5])
    assert read_landmarks(path, name_from="image")[1] == ["wing #1.jpg", "b.jpg"]
    with pytest.raises(ValueError, match="name_from must be"):
        read_landmarks(path, name_from="path")
    with pytest.raises(ValueError, match="missing must be"):
        read_landmarks(path, missing="NA")


def test_tps_in_3d_over_several_files_without_names(tmp_path):
    save(tmp_path / "a.tps", "LM3=1\n1 -2 3e-2\nLM3=1\n9999 9999 9999\n")
    save(tmp_path / "b.tps", "LM3=1\n4 NA 6\n")
    landmarks, names = read_landmarks(tmp_path)
    assert_array_equal(landmarks[:, 0], [[1, -2, 0.03], [nan] * 3, [nan] * 3])
    assert names == ["a_1", "a_2", "b"]


def test_tps_of_curves_alone(tmp_path):
    path = save(tmp_path / "a.tps", "LM=0\nCURVES=1\nPOINTS=2\n1 2\n3 4\n")
    assert_array_equal(read_landmarks(path)[0], [[[1, 2], [3, 4]]])
    with pytest.raises(ValueError, match="no points"):
        read_landmarks(path, curves=False)


@pytest.mark.parametrize("line", ["", "SCALE=", "SCALE=0", "SCALE=-2"])
def test_units_are_never_mixed(tmp_path, line):
    path = save(tmp_path / "a.tps", TPS.replace("SCALE=2.0", line))
    with pytest.raises(ValueError, match=r"1 of 2 .*'b\.jpg' at line 14 .*a\.tps.*scale=False"):
        read_landmarks(path)
    assert_array_equal(read_landmarks(path, scale=False)[0], WINGS / [[[0.5]], [[2]]])


def test_units_are_not_mixed_between_files(tmp_path):
    save(tmp_path / "a.tps", "LM=1\n1 2\nSCALE=3\n")
    save(tmp_path / "b.tps", "LM=1\n1 2\n")
    with pytest.raises(ValueError, match=r"no positive SCALE.*b\.tps"):
        read_landmarks(tmp_path)
    save(tmp_path / "b.tps", "LM3=1\n1 2 3\nSCALE=3\n")
    with pytest.raises(ValueError, match=r"in 3-D .*b\.tps.* in 2-D"):
        read_landmarks(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("30 40\n", "", "Line 1 declares LM=3, but 2 follow"),
        ("30 40\n", "30 40\n5 5\n", "but 4 follow"),
        ("LM=3", "LM=99999999999", "but 3 follow"),
        ("30 40", "30 40 50", "Line 4.*LM3="),
        ("30 40", "30,40", "Line 4.*by spaces"),
        ("30 40", "30 1,234.5", "Line 4 has '1,234.5'"),
        ("30 40", "30 1e999", "finite number"),
        ("SCALE=0.5", "SCALE=1e308", "infinite"),
        ("POINTS=1\n2 4\n", "", "CURVES=2, but 1 follow"),
        ("POINTS=1\n2 4\n", "POINTS=2\n2 4\n2 5\n", r"\[1, 2\] points.*curves=False"),
        ("LM=3\n1 2\n", "LM=2\n", "2 points in 2-D"),
        ("ID=007", "ID=007\nID=8", "second ID="),
        ("LM=3\n1 2", "1 2", "Line 14.*neither"),
        ("LM=3\n10.5", "ID=1\nLM=3\n10.5", "before the LM="),
    ],
)
def test_bad_tps_is_refused(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message) as caught:
        read_landmarks(save(tmp_path / "bad.tps", TPS.replace(old, new)))
    assert "bad.tps" in str(caught.value)


@slicer_formats
@pytest.mark.parametrize("habit", HABITS)
def test_slicer(tmp_path, suffix, write, habit):
    landmarks, names = read_landmarks(save(tmp_path / f"s.1.{suffix}", HABITS[habit](write())))
    assert_array_equal(landmarks, [SKULL])
    assert names == ["s.1"]


@slicer_formats
@pytest.mark.parametrize(("system", "sign"), [("LPS", 1), (1, 1), ("RAS", -1), (0, -1)])
def test_every_system_becomes_lps(tmp_path, suffix, write, system, sign):
    path = save(tmp_path / f"a.{suffix}", write(SKULL * [sign, sign, 1], system=system))
    assert_array_equal(read_landmarks(path)[0], [SKULL])


@pytest.mark.parametrize("unit", ["cm", "m", "um", "µm", "nm", ["um", "UCUM", "micrometer"]])
def test_slicers_display_unit_scales_nothing(tmp_path, unit):
    path = save(tmp_path / "a.mrk.json", markups(coordinateUnits=unit))
    assert_array_equal(read_landmarks(path)[0], [SKULL])


def test_the_markups_of_one_file_are_joined(tmp_path):
    both = [json.loads(markups(system=system))["markups"][0] for system in ("LPS", "RAS")]
    path = save(tmp_path / "a.mrk.json", json.dumps({"markups": both}))
    assert_array_equal(read_landmarks(path)[0], [[*SKULL, *SKULL * [-1, -1, 1]]])


@slicer_formats
@pytest.mark.parametrize("status", [0, 1, 3])
def test_points_that_are_not_defined_are_nan(tmp_path, suffix, write, status):
    path = save(tmp_path / f"a.{suffix}", write(-np.ones((3, 3)), statuses=(2, status, 2)))
    assert_array_equal(read_landmarks(path)[0], [[[-1] * 3, [nan] * 3, [-1] * 3]])


@slicer_formats
def test_points_are_paired_by_label(tmp_path, suffix, write):
    order = [2, 0, 1]
    save(tmp_path / "a.fcsv", fcsv())
    save(tmp_path / f"b.{suffix}", write(SKULL[order], np.char.upper(LABELS[order])))
    assert_array_equal(read_landmarks(tmp_path)[0], [SKULL, SKULL])
    assert_array_equal(read_landmarks(tmp_path, by_label=False)[0], [SKULL, SKULL[order]])


def test_slicers_own_labels_are_paired_by_number(tmp_path):
    save(tmp_path / "a.fcsv", fcsv(labels=["ape-1-1", "ape-1-2", "ape-1-3"]))
    save(tmp_path / "b.fcsv", fcsv(labels=["F_2-1", "F_2-2", "F_2-3"]))
    save(tmp_path / "c.fcsv", fcsv(labels=[""] * 3))
    assert_array_equal(read_landmarks(tmp_path)[0], [SKULL] * 3)
    save(tmp_path / "c.fcsv", fcsv(SKULL[[1, 2, 0]], ["c-2", "c-3", "c-1"]))
    with pytest.warns(UserWarning, match=r"c\.fcsv.*paired by number") as caught:
        assert_array_equal(read_landmarks(tmp_path)[0], [SKULL] * 3)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("a b c", "a b d", "labelled 'd'"),
        ("F-1 F-2 F-3", "F-1 F-3 F-4", "labelled 'F-4'"),
        ("a a b", "a b a", "some repeat"),
    ],
)
def test_labels_that_cannot_be_paired_are_refused(tmp_path, first, second, message):
    save(tmp_path / "a.fcsv", fcsv(labels=first.split()))
    save(tmp_path / "b.fcsv", fcsv(labels=second.split()))
    with pytest.raises(ValueError, match=rf"b\.fcsv.*{message}.*by_label=False"):
        read_landmarks(tmp_path)


@pytest.mark.parametrize(
    "resave",
    [
        pytest.param(lambda text: text.replace(",", "\t"), id="tabs"),
        pytest.param(lambda text: text.replace(",", ";").replace(".", ","), id="semicolons"),
        pytest.param(lambda text: text.replace("\n", ",\n"), id="trailing separator"),
        pytest.param(lambda text: re.sub(r",(\d)(?=[,\n])", r",\1.0", text), id="all as floats"),
    ],
)
def test_fcsv_that_another_program_saved_again(tmp_path, resave):
    path = save(tmp_path / "a.fcsv", resave(fcsv(statuses=(2, 3, 2))))
    assert_array_equal(read_landmarks(path)[0], [[SKULL[0], [nan] * 3, SKULL[2]]])


def test_fcsv_follows_its_columns_line_as_a_spreadsheet_saves_it(tmp_path):
    text = "# CoordinateSystem = RAS,,,\n# columns = label,z,y,x\na,1,2,3\n,,,\n"
    assert_array_equal(read_landmarks(save(tmp_path / "a.fcsv", text))[0], [[[-3, -2, 1]]])


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("fcsv", fcsv(system=2), "coordinate system is '2'"),
        ("fcsv", fcsv().replace("# CoordinateSystem = LPS\n", ""), "LPS or RAS"),
        ("fcsv", fcsv(SKULL[:1], ["a"]).replace(".5", ",5"), "decimal points"),
        ("fcsv", fcsv([[1.5, 2.5, 3]], ["a"]).replace(".5", ",5"), "decimal points"),
        ("fcsv", fcsv([[1.5, 2, 3]], ["a"]).replace(".5", ",5"), "decimal points"),
        ("fcsv", fcsv(SKULL[:1], ["2"]).replace(".5", ",5"), "decimal points"),
        ("fcsv", fcsv().partition("25,")[0], "Line 6 has 4 fields"),
        ("fcsv", fcsv([], []), "no points"),
        ("mrk.json", markups(system="IJK"), "coordinate system is 'IJK'"),
        ("mrk.json", markups(coordinateUnits="px"), "unit is 'px'"),
        ("mrk.json", markups(SKULL[:, :2]), "not three numbers"),
        ("mrk.json", markups(SKULL * np.inf), "infinite"),
        ("mrk.json", markups()[:-5], "not JSON"),
        ("mrk.json", "{}", "no 'markups'"),
        ("mrk.json", "[" * 100_000, "malformed"),
        ("csv", fcsv(), "not a landmark file"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_slicer_files_are_refused(tmp_path, suffix, text, message):
    with pytest.raises(ValueError, match=message) as caught:
        read_landmarks(save(tmp_path / f"bad.{suffix}", text))
    assert f"bad.{suffix}" in str(caught.value)


def test_tps_and_slicer_are_not_mixed(tmp_path):
    save(tmp_path / "a.fcsv", fcsv())
    save(tmp_path / "b.tps", "LM3=3\n" + "1 2 3\n" * 3)
    with pytest.raises(ValueError, match="neither axes nor a unit"):
        read_landmarks(tmp_path)


@pytest.mark.parametrize("value", ["nan", "NA", "?", "", "0"])
def test_a_scale_that_is_no_number_is_not_taken_for_none(tmp_path, value):
    path = save(tmp_path / "a.tps", f"LM=1\n1 2\nSCALE={value}\n" * 2)
    with pytest.raises(ValueError, match=r"2 of 2 .*no positive SCALE.*scale=False"):
        read_landmarks(path)
    assert_array_equal(read_landmarks(path, scale=False)[0], [[[1, 2]]] * 2)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new"), [(",,,", ",,node\r,"), (",,,", ",a\rb,\r,"), ('",', '\r",')]
)
def test_a_carriage_return_inside_a_row_of_fcsv(tmp_path, old, new, line_end):
    text = fcsv(statuses=(2, 3, 2)).replace(old, new).replace("\n", line_end)
    save(tmp_path / "a.fcsv", fcsv())
    save(tmp_path / "b.fcsv", text)
    assert_array_equal(read_landmarks(tmp_path)[0], [SKULL, [SKULL[0], [nan] * 3, SKULL[2]]])


def test_markups_named_json_are_told_from_other_json(tmp_path):
    save(tmp_path / "a.mrk.json", markups())
    save(tmp_path / "b.JSON", markups(SKULL + 1))
    save(tmp_path / "a.json", '{"scanner": "CT", "markups": 3}')
    landmarks, names = read_landmarks(tmp_path)
    assert_array_equal(landmarks, [SKULL, SKULL + 1])
    assert names == ["a", "b"]
    save(tmp_path / "c.json", markups()[:-5])
    with pytest.raises(ValueError, match=r"c\.json.*not JSON"):
        read_landmarks(tmp_path)
