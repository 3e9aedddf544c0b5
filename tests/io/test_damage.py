"""A damaged file is read as finite numbers or refused by name, soon and in little memory."""

import base64
import gzip
import re
import struct
import tracemalloc
import zlib
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairproj.io import _inflation, read_meshes, read_vertex_values, write_vertex_values
from tests.damage import JUNK, SAMPLES, gifti, whole

MIB = 2**20


@contextmanager
def in_memory_of(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


@st.composite
def damaged(draw, data):
    # Counts are where damage costs most, and a uniform draw seldom hits one.
    numbers = [match.span() for match in re.finditer(rb"\d+", data)] or [(0, 0)]
    junk = draw(st.binary(max_size=4) | st.sampled_from(JUNK))
    start = draw(st.integers(0, len(data) - 1))
    ends = [start, start + 1, start + len(junk), len(data)]
    start, end = draw(st.sampled_from([(start, end) for end in ends]) | st.sampled_from(numbers))
    return data[:start] + junk + data[end:]


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_damage(tmp_path, name):
    path, read = tmp_path / name, SAMPLES[name].read
    sample = whole(path)
    read(path)
    refusals = []

    @settings(max_examples=100, derandomize=True, database=None, deadline=2000)
    @given(damaged(sample))
    def check(data):
        path.write_bytes(data)
        with in_memory_of(50e6 if ".gii" in name else 5e6):  # nibabel's own buffer is 35 MB
            try:
                result = read(path)
            except ValueError as error:
                refusals.append(error)
                assert name in str(refusals[-1])
            else:
                # A map may hold any bits, but a coordinate may not.
                assert read is read_vertex_values or not np.isinf(result[0]).any()

    check()
    assert len(refusals) > 10


@pytest.mark.parametrize(
    ("name", "right", "wrong", "message"),
    [
        # VTK's own reader crashes on the first.
        ("text.vtk", b"\n4 0 1", b"\n99999999 0 1", "do not make 2 cells"),
        ("text.vtk", b"\n4 0 1", b"\n-1 0 1", "do not make 2 cells"),
        ("text.vtk", b"POINTS 6", b"POINTS 5", "'9' where a keyword belongs"),
        ("text.vtk", b"POLYGONS", b"METADATA\nINFORMATION 0\n\nPOLYGON", "'POLYGON' where"),
        ("binary.vtk", b"POINTS 6", b"POINTS 2000000000", "ends before the 6000000000 numbers"),
        ("grid.vtk", b"TYPES 2\n9 5", b"TYPES 1\n9", "2 CELLS, but 1 CELL_TYPES"),
        ("offsets.vtk", b"0 4 7", b"0 9 7", "do not rise from 0 to 7"),
        ("text.gii", b'ality="1"', b'ality="2000000000"', "2000000000 dimensions"),
        ("text.gii", b'Dim0="6"', b'Dim0="-1"', r"the shape \(-1,\)"),
        ("text.gii", b'Dim0="6"', b'Dim0="2000000000"', "would expand to over 256 MiB"),
        ("text.gii", b'Arrays="1"', b'Arrays="2"', "declares 2 arrays, but 1 follow"),
        ("text.gii", b'.dtd">', b'.dtd" [<!ENTITY a "b">]>', "entities"),
    ],
)
def test_a_wrong_count_is_not_believed(tmp_path, name, right, wrong, message):
    (path := tmp_path / name).write_bytes(whole(path).replace(right, wrong))
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        SAMPLES[name].read(path)


@pytest.mark.parametrize("name", ["lh.pial", "binary.vtk"])
def test_a_signalling_nan_is_refused_without_a_warning(tmp_path, name):
    (path := tmp_path / name).write_bytes(whole(path).replace(struct.pack(">f", 9), b"\x7f\x81ab"))
    with pytest.raises(ValueError, match=f"{name}.*must be finite"):
        read_meshes(path)


def bombs(tmp_path):
    zeros, mgh = bytes(32 * MIB), whole(tmp_path / "a.mgh")
    packed = b"<Data>%s</Data>" % base64.b64encode(zlib.compress(zeros))
    inner = re.sub(rb"<Data>.*</Data>", packed, gifti("B64GZ"))
    return {
        "tail.mgz": gzip.compress(mgh + zeros),
        "frames.mgz": gzip.compress(mgh[:16] + struct.pack(">i", 200_000) + mgh[20:] + zeros),
        "blanks.gii.gz": gzip.compress(gifti("ASCII") + b" " * len(zeros)),
        "undeclared.gii": inner,
        "declared.gii": inner.replace(b'Dim0="6"', b'Dim0="%d"' % (len(zeros) // 4)),
    }


def test_compressed_data_cannot_fill_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(_inflation, "_ALWAYS_BYTES", MIB)
    for name, data in bombs(tmp_path).items():
        (tmp_path / name).write_bytes(data)
        for read in [read_vertex_values, read_meshes][: 1 + (".gii" in name)]:
            refusal = pytest.raises(ValueError, match=f"{name}.*(would expand|more than it decl)")
            with in_memory_of(8 * MIB), refusal:
                read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.mgz", "a.func.gii", "a.gii.gz"])
def test_measurements_of_any_size_and_small_masks_are_read(tmp_path, monkeypatch, name):
    maps = np.random.default_rng(0).uniform(1, 4, (3, 163_842)).astype(np.float32)
    write_vertex_values(tmp_path / name, maps > 4)
    assert not read_vertex_values(tmp_path / name).any()
    monkeypatch.setattr(_inflation, "_ALWAYS_BYTES", 0)
    write_vertex_values(tmp_path / name, maps)
    np.testing.assert_array_equal(read_vertex_values(tmp_path / name), maps)
