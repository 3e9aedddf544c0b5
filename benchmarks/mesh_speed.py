"""One training step of `Autoencoder` against SpiralNet++ as its paper states it."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
import torch
from reference import tasks, textbook
from reporting import row
from skorch.callbacks import Callback

from fairproj.geometry.hierarchy import build_hierarchy
from fairproj.inputs import Mesh
from fairproj.methods import Autoencoder


class StepTimer(Callback):
    """Time whole steps, from drawing the batch to averaging the weights."""

    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_batch_end(self, net: Any, **_: Any) -> None:
        self.ends.append(time.perf_counter())


def main() -> None:
    cohort = tasks.face_cohort(640)
    start = time.perf_counter()
    build_hierarchy(cohort.vertices.mean(0), cohort.faces, 4)
    print(f"Hierarchy: {time.perf_counter() - start:.1f} s. Threads: {torch.get_num_threads()}.")
    row("Round", "Textbook step, s", "Our step, s", "Ratio")
    for round_ in range(3):
        theirs, timer = textbook.step_seconds(cohort.vertices[0]), StepTimer()
        options = {"batch_size": 64, "max_epochs": 2, "validation_fraction": 0, "device": "cpu"}
        Autoencoder(inputs=Mesh(cohort.faces), callbacks=[timer], **options).fit(cohort.vertices)
        ours = float(np.median(np.diff(timer.ends)))
        row(round_ + 1, theirs, ours, f"{theirs / ours:.1f}")


if __name__ == "__main__":
    main()
