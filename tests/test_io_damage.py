"""A damaged file is read as finite numbers or refused by name, soon and in little memory."""

import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairproj.io import (
    read_landmarks,
    read_meshes,
    read_vertex_values,
    write_mesh,
    write_vertex_values,
)
from tests.test_io import HOUSE, HOUSE_TRIANGLES, TEXTS, binary_ply
from tests.test_io_landmarks import TPS, fcsv, markups

SAMPLES = {
    "a.obj": (read_meshes, TEXTS["obj"].encode()),
    "a.off": (read_meshes, TEXTS["off"].encode()),
    "text.ply": (read_meshes, TEXTS["ply"].encode()),
    "even.ply": (read_meshes, binary_ply(sorted(HOUSE_TRIANGLES))),
    "mixed.ply": (read_meshes, binary_ply([(0, 1, 2, 3), (3, 2, 4)])),
    "lh.pial": (read_meshes, None),
    "lh.thickness": (read_vertex_values, None),
    "a.mgh": (read_vertex_values, None),
    "a.tps": (read_landmarks, TPS.encode()),
    "a.fcsv": (read_landmarks, fcsv(statuses=(2, 2, 3)).encode()),
    "a.mrk.json": (read_landmarks, markups().encode()),
}
JUNK = st.binary(max_size=4) | st.sampled_from(
    [b"-1", b"2000000000", b"9" * 30, b"1e999", b"nan", b"\x7f\xff\xff\xff", b"\n", b'"', b"[]"]
)


@st.composite
def damaged(draw, data):
    # Counts are where damage costs most, and a uniform draw seldom hits one.
    numbers = [match.span() for match in re.finditer(rb"\d+", data)] or [(0, 0)]
    junk = draw(JUNK)
    start = draw(st.integers(0, len(data) - 1))
    ends = [start, start + 1, start + len(junk), len(data)]
    start, end = draw(st.sampled_from([(start, end) for end in ends]) | st.sampled_from(numbers))
    return data[:start] + junk + data[end:]


@pytest.mark.parametrize("name", SAMPLES)
def test_damage(tmp_path, name):
    path, (read, data) = tmp_path / name, SAMPLES[name]
    if data:
        path.write_bytes(data)
    elif read is read_meshes:
        write_mesh(path, HOUSE, sorted(HOUSE_TRIANGLES))
    else:
        write_vertex_values(path, np.arange(30))
    read(path)
    refusals = []

    @settings(max_examples=150, derandomize=True, database=None, deadline=2000)
    @given(damaged(path.read_bytes()))
    def check(data):
        path.write_bytes(data)
        tracemalloc.start()
        try:
            result = read(path)
        except ValueError as error:
            refusals.append(error)
            assert name in str(refusals[-1])
        else:
            # A map may hold any bits, but a coordinate may not.
            assert read is read_vertex_values or not np.isinf(result[0]).any()
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert peak < 5e6

    check()
    assert len(refusals) > 10
