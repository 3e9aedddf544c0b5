import tracemalloc

import numpy as np
import pandas as pd
import pytest

from fairproj import FDVAEClassifier, ProjectionFairRegressor
from fairproj._data import blocks
from fairproj._training import net, rows
from fairproj.datasets import make_faces
from fairproj.inputs import Image, Mesh
from fairproj.methods import Autoencoder
from tests.samples import confounded, output, quick_fit

N = 90
_, Y, S = confounded(N)
SHAPES = make_faces(N, resolution=5, random_state=0)
PIXELS = np.random.default_rng(0).integers(256, size=(N, 8, 8, 3), dtype=np.uint8)

pytestmark = pytest.mark.filterwarnings(
    "ignore:The model predicts a constant", "ignore:.* is not met"
)


def on_disk(array, folder):
    np.save(folder / "X.npy", array)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inputs", "X"),
    [
        (Mesh(SHAPES.faces, hidden_channels=(4, 4), align=True), SHAPES.vertices),
        (Mesh(None), SHAPES.vertices),
        (Image(hidden_channels=(4,)), PIXELS),
        (Image(hidden_channels=(4,)), PIXELS / 255),
    ],
)
def test_a_memmap_gives_the_same_model(inputs, X, tmp_path):
    mapped = on_disk(X, tmp_path)
    streamed, resident = (
        quick_fit(FDVAEClassifier, data, Y, S, inputs=inputs, device="cpu") for data in (mapped, X)
    )
    np.testing.assert_array_equal(output(streamed, mapped), output(resident, X))


@pytest.mark.parametrize("kind", ["mesh", "image"])
@pytest.mark.slow
def test_a_memmap_is_never_copied_whole(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 2**15)
    monkeypatch.setattr(net, "BATCH_CELLS", 2**15)
    monkeypatch.setattr(rows.Rows, "resident_if_possible", None)  # torch's memory is not traced
    faces = make_faces(1, resolution=30).faces
    inputs, shape = {
        "mesh": (Mesh(faces, hidden_channels=(2,)), (faces.max() + 1, 3)),
        "image": (Image(hidden_channels=(2,)), (48, 48)),
    }[kind]

    def peak(n_rows):
        X = on_disk(np.random.default_rng(0).random((n_rows, *shape)), tmp_path)[1:]
        _, y, s = confounded(len(X))
        tracemalloc.start()
        quick_fit(ProjectionFairRegressor, X, y, s, inputs=inputs, max_epochs=1).predict(X)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most, X.nbytes

    (few, few_bytes), (many, many_bytes) = peak(1000), peak(2000)
    assert many - few < 0.4 * (many_bytes - few_bytes)


@pytest.mark.parametrize(
    ("inputs", "shape", "message"),
    [
        (Image(), (10**5, 4096, 4096, 3), "values in an image, and at most 16,777,216.*Shrink"),
        (Mesh(None), (10**5, 10**6 + 1, 3), "at most 3,000,000.*million vertices"),
        (None, (2, 100_001), "100,001 columns, and at most 100,000"),
    ],
)
def test_sizes_past_the_limits_are_refused_unread(inputs, shape, message):
    with pytest.raises(ValueError, match=message):
        Autoencoder(inputs=inputs).fit(np.broadcast_to(np.float32(0), shape))


@pytest.mark.slow
def test_too_many_levels_in_all_are_refused():
    X = pd.DataFrame(dict.fromkeys(range(2001), pd.Categorical(range(50))))
    with pytest.raises(ValueError, match="100,050 numeric columns and levels"):
        Autoencoder().fit(X)
