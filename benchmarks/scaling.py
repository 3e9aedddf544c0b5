"""Time and memory as the data grow: `python benchmarks/scaling.py [PART ...]`."""

from __future__ import annotations

import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from reporting import row, run, seconds, status_gib
from skorch.callbacks import Callback

from fairproj import ProjectionFairRegressor
from fairproj.datasets import make_faces
from fairproj.inputs import Mesh
from fairproj.nn.model import Batch


def table(n_rows: int, n_columns: int = 20) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((n_rows, n_columns)))
    s = X[0] + rng.standard_normal(n_rows)
    return X, (s + X[1] * X[2] + X[3]).to_numpy(), s.to_numpy()


class BesideBareLoop(Callback):
    """Time each epoch, with its validation, and then a plain loop over the same network's loss."""

    def __init__(self) -> None:
        self.times: list[tuple[float, float]] = []

    def on_epoch_begin(self, net: Any, **_: Any) -> None:
        self.start_ = time.perf_counter()

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        self.times.append((time.perf_counter() - self.start_, seconds(self.bare_epoch, net)))

    def bare_epoch(self, net: Any) -> None:
        data, [update] = net.data, net.stage.updates
        optimizer = torch.optim.AdamW(net.module_.train().parameters(), net.lr, fused=True)

        def loss(block: torch.Tensor) -> torch.Tensor:
            rows = block.flatten()
            batch = Batch(data.x.held[rows], data.y[rows], data.s[rows], data.noise)
            return update.total(update.terms(batch))

        train, valid = map(torch.from_numpy, (data.split.train, data.split.valid))
        for block in train[:, torch.randperm(train.shape[1])].split(net.batch_size, dim=1):
            optimizer.zero_grad()
            loss(block).backward()
            optimizer.step()
        with torch.no_grad():
            sum(map(loss, valid.split(4096, dim=1)))


def overhead() -> None:
    (X, y, s), timer = table(40_000), BesideBareLoop()
    model = ProjectionFairRegressor(max_epochs=15, early_stopping=False, callbacks=[timer])
    model.set_params(device="cpu").fit(X, y, sensitive_features=s)
    ours, bare = np.array(timer.times).T
    row("An epoch, and a bare loop's", np.median(ours), np.median(bare), np.median(ours / bare))


def rows() -> None:
    few, many = (
        seconds(ProjectionFairRegressor(random_state=0).fit, X, y, sensitive_features=s)
        for X, y, s in map(table, (100_000, 1_000_000))
    )
    row("100,000 and 1,000,000 rows", few, many, many / few)


def columns() -> None:
    few, many = (
        seconds(ProjectionFairRegressor(random_state=0).fit, X, y, sensitive_features=s)
        for X, y, s in (table(5000, 200), table(5000, 2000))
    )
    row("200 and 2,000 columns", few, many, many / few)


def vertices() -> None:
    times, sizes = [], []
    for resolution in (45, 143):
        data = make_faces(400, resolution=resolution, random_state=0)
        model = ProjectionFairRegressor(inputs=Mesh(data.faces), max_epochs=5, early_stopping=False)
        y, s = data.traits["bmi"], data.traits["female"]
        times.append(seconds(model.fit, data.vertices, y, sensitive_features=s))
        sizes.append(f"{len(data.template):,}")
    row(f"{' and '.join(sizes)} vertices", *times, times[1] / times[0])


def anonymous_peak(path: Path, faces: np.ndarray, traits: pd.DataFrame) -> float:
    X = np.load(path, mmap_mode="r")[: len(traits)]
    model = ProjectionFairRegressor(inputs=Mesh(faces), max_epochs=1, device="cpu")
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], status_gib("RssAnon"))

    threading.Thread(target=watch, daemon=True).start()
    model.fit(X, traits["bmi"], sensitive_features=traits["female"]).predict(X)
    done.set()
    return peak[0]


def memmap() -> None:
    data, peaks = make_faces(2000, resolution=70, random_state=0), []
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "scans.npy"), np.tile(data.vertices, (10, 1, 1)))
        for copies in (1, 10):
            traits = pd.concat([data.traits] * copies, ignore_index=True)
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                peaks.append(fresh.submit(anonymous_peak, path, data.faces, traits).result())
        size = path.stat().st_size / 2**30
    row(f"GiB for 2,000 and 20,000 meshes ({size:.1f} GiB)", *peaks, peaks[1] / peaks[0])


if __name__ == "__main__":
    run(overhead, rows, columns, vertices, memmap)
