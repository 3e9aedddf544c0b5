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
from fairproj._training.ambient import plain_torch
from fairproj._training.batches import Data
from fairproj._training.network import Method, Network, build
from fairproj._training.rows import Rows
from fairproj._training.stages import Schedule, run_stages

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
) -> tuple[Network, list[dict[str, Any]]]:
    """Return the trained network, and a row of history for each epoch."""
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
        model = build(method, design, kind, split.members, _generator(rng, "cpu"))
        history = run_stages(model, data, schedule, labels.attributes.columns)
    network = Network(model, design, split.members, kind.n_values_)
    if split.members > 1:
        network.refit_decoder(inputs.read, len(labels.y))
    return network, history


def _generator(rng: np.random.Generator, device: torch.device | str) -> Generator:
    return Generator(device).manual_seed(int(rng.integers(2**63)))
