"""The paper's schedule on a CUDA GPU, and a step beside the textbook's on the same card."""

from __future__ import annotations

import sys
import time
from typing import Any

import numpy as np
import torch
from reference import tasks, textbook
from reporting import row, seconds
from skorch.callbacks import Callback
from torch.nn.functional import mse_loss

from fairproj import ProjectionFairRegressor
from fairproj.inputs import Mesh
from fairproj.methods import Autoencoder

BATCH, EPOCHS, MESHES = 64, 600, 4000
LONGEST = 360  # seconds, so that the whole command ends within ten minutes


class EpochTimer(Callback):
    """An epoch ends by reading its losses, so by then the GPU has finished it."""

    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        self.ends.append(time.perf_counter())


def textbook_step(template: np.ndarray, repeats: int = 100) -> float:
    with torch.device("cuda"):
        model, x = textbook.Textbook(template), torch.randn(BATCH, len(template), 3)
    optimizer = torch.optim.Adam(model.parameters())

    def steps() -> None:
        for _ in range(repeats):
            optimizer.zero_grad()
            mse_loss(model(x), x).backward()
            optimizer.step()
        torch.cuda.synchronize()

    steps()
    return seconds(steps) / repeats


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA GPU.")
    data = tasks.face_cohort(MESHES)
    options: dict[str, Any] = {
        "inputs": Mesh(data.faces, end_to_end=True),
        "batch_size": BATCH,
        "device": "cuda",
    }
    timer, theirs = EpochTimer(), textbook_step(data.vertices[0])
    Autoencoder(max_epochs=6, validation_fraction=0, callbacks=[timer], **options).fit(
        data.vertices
    )
    epoch = float(np.median(np.diff(timer.ends)))
    ours = epoch / -(-MESHES // BATCH)
    row(torch.cuda.get_device_name(), "Textbook step, ms", "Our step, ms", "Ratio")
    row("", 1000 * theirs, 1000 * ours, theirs / ours)

    epochs = min(EPOCHS, int(LONGEST / epoch))
    model = ProjectionFairRegressor(max_epochs=epochs, early_stopping=False, **options)
    y, S = data.traits["bmi"], data.traits[["height", "female"]]
    row(f"{epochs} epochs", f"{seconds(model.fit, data.vertices, y, sensitive_features=S):.0f} s")


if __name__ == "__main__":
    main()
