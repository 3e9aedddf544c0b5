"""Training for every method and input kind. It returns a fitted network."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Generator

from fairproj._data.folds import Split
from fairproj._data.labels import Labels
from fairproj._data.table import Reader
from fairproj._training.batches import Data
from fairproj._training.global_state import plain_torch
from fairproj._training.network import Method, Network, build
from fairproj._training.rows import Rows
from fairproj._training.stages import Log, Schedule, run_stages
from fairproj._training.trial import Baseline, Trial
from fairproj.nn.model import Predictor

if TYPE_CHECKING:
    from fairproj.inputs._kind import InputKind


@dataclass(frozen=True)
class Inputs:
    """X, as a fitted input kind reads it."""

    kind: InputKind
    read: Reader
    rows: Rows
    is_file_backed: bool


def train(
    method: Method,
    design: dict[str, Any],
    inputs: Inputs,
    labels: Labels,
    split: Split,
    schedule: Schedule,
    rng: np.random.Generator,
    baseline: Baseline | None = None,
) -> tuple[Network, Log]:
    """Train a network. One that starts from PCA must soon beat that, or the `baseline` for y."""
    kind, device = inputs.kind, inputs.rows.device

    def send(values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values).float().to(device)

    with plain_torch(gradients=True):
        data = Data(
            x=inputs.rows if inputs.is_file_backed else inputs.rows.resident_if_possible(),
            y=send(labels.y),
            s=send(labels.filled_s),
            known=send(~np.isnan(labels.s)) if labels.has_gaps else None,
            weights=labels.weights if np.ptp(labels.weights) else None,
            split=split,
            shuffler=rng,
            noise=_generator(rng, device),
            vary=kind._vary,
        )
        model = build(method, design, kind, split.members, _generator(rng, "cpu")).to(device)
        # A method with no solve has only its network to predict with.
        can_spare = baseline is not None or not isinstance(model, Predictor)
        may_stop = schedule.patience is not None and split.valid.size and kind._starts_linear
        trial = None
        if can_spare and may_stop and not kind._bends(design["latent_dim"]):
            trial = Trial(model, data, baseline, schedule.batch_size)
        log = run_stages(model, data, schedule, labels.attributes.columns, trial)
    network = Network(model, design, split.members, kind.n_values_)
    if split.members > 1:
        network.refit_decoder(inputs.read, len(labels.y))
    return network, log


def _generator(rng: np.random.Generator, device: torch.device | str) -> Generator:
    return Generator(device).manual_seed(int(rng.integers(2**63)))
