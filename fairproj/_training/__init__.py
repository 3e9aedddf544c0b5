"""Training for every method and input kind. It returns a fitted network."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Generator

from fairproj._data.blocks import is_file_backed
from fairproj._learners import HeldOut, TrainingData
from fairproj._training.batches import Data, Split
from fairproj._training.global_state import plain_torch
from fairproj._training.kind import InputKind
from fairproj._training.network import Method, Network, build
from fairproj._training.rows import Rows
from fairproj._training.stages import Log, Schedule, run_stages
from fairproj._training.trial import Trial
from fairproj.nn.model import Predictor


def train(
    method: Method,
    design: dict[str, Any],
    kind: InputKind,
    given: TrainingData,
    rows: Rows,
    split: Split,
    schedule: Schedule,
    known: HeldOut | None,
) -> tuple[Network, Log]:
    """Train a network. One that starts from PCA must soon beat that, or add to what is `known`."""
    labels, rng, device = given.labels, np.random.default_rng(given.rng), rows.device
    with plain_torch(gradients=False):
        fixed = kind._fixed_layers()
    if fixed:
        seen = given.sample.through(fixed.features)
        rows = Rows(seen.read, torch.nn.Identity(), seen.n_rows, seen.width, device)

    def send(values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values).float().to(device)

    with plain_torch(gradients=True):
        data = Data(
            x=rows if is_file_backed(given.sample.X) else rows.resident_if_possible(),
            y=send(labels.y),
            s=send(labels.filled_s),
            known=send(~np.isnan(labels.s)) if labels.has_gaps else None,
            weights=labels.weights if np.ptp(labels.weights) else None,
            split=split,
            shuffler=rng,
            noise=_generator(rng, device),
            vary=kind._vary,
            restored=send(np.flatnonzero(fixed.restored)).long() if fixed else None,
        )
        model = build(method, design, kind, fixed, split.members, _generator(rng, "cpu")).to(device)
        # A method with no solve has only its network to predict with.
        can_spare = known is not None or not isinstance(model, Predictor)
        may_stop = schedule.patience is not None and split.valid.size
        trial = None
        if can_spare and may_stop and kind._may_stay_linear(design["latent_dim"]):
            trial = Trial(model, data, known, schedule.batch_size)
        log = run_stages(model, data, schedule, labels.attributes.columns, trial)
    network = Network(model, design, split.members, kind.n_values_, fixed)
    if split.members > 1:
        network.refit_decoder(given.sample)
    return network, log


def _generator(rng: np.random.Generator, device: torch.device | str) -> Generator:
    return Generator(device).manual_seed(int(rng.integers(2**63)))
