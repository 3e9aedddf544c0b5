"""One training step, as the same operations on the same memory every time.

It reads nothing back from the device, and keeps no count on the host, so a CUDA graph can hold it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fairproj.nn.model import Batch, Model, Stage, Terms, Update

_AVERAGING = 0.98

Onlooker = Callable[[list[nn.Parameter], Batch], None]


class Step:
    """A stage's updates, each with its own optimiser, and a moving average of the weights."""

    def __init__(self, model: Model, stage: Stage, rate: float, weight_decay: float) -> None:
        self.updates = stage.updates
        self.parameters = [list(nn.ModuleList(u.modules).parameters()) for u in self.updates]
        device = self.parameters[0][0].device
        self.optimizers = [
            torch.optim.AdamW(
                _by_rate(model, parameters, rate * update.rate),
                betas=update.betas,
                weight_decay=weight_decay,
                fused=True,
                capturable=device.type == "cuda",
            )
            for update, parameters in zip(self.updates, self.parameters, strict=True)
        ]
        self._first_rates = [group["lr"] for group in self._groups]
        # Saved buffers too, since a batch norm's statistics only suit the weights of their time.
        trained = nn.ModuleList(module for update in self.updates for module in update.modules)
        saved = dict.fromkeys(trained.state_dict(keep_vars=True).values())
        self.weights = [weight.detach() for weight in saved if weight.is_floating_point()]
        self.average = [weight.clone() for weight in self.weights]
        self.count = torch.zeros((), dtype=torch.float32, device=device)

    def __call__(
        self, batch: Batch, unlabelled: Batch | None = None, onlooker: Onlooker | None = None
    ) -> Terms:
        """Take Algorithm 1's step on unlabelled rows, if there are any, then every update's."""
        terms: Terms = {}
        for index, update in enumerate(self.updates):
            if unlabelled is not None and update.unlabelled_terms:
                self._descend(index, update.unlabelled_terms(unlabelled), unlabelled, onlooker)
            own = update.terms(batch)
            loss = self._descend(index, own, batch, onlooker)
            terms = {"loss": loss} | terms | own
        self.count += 1
        # The warm-up keeps the random start out of a short run's average.
        share = (9 / (self.count + 9)).clamp(min=1 - _AVERAGING)
        torch._foreach_lerp_(self.average, self.weights, [share] * len(self.weights))
        return terms

    def follow_first_rate(self) -> None:
        """Change the other optimisers' rates as a scheduler has changed the first's."""
        factor, own = self._groups[0]["lr"] / self._first_rates[0], self.optimizers[0].param_groups
        for group, first in list(zip(self._groups, self._first_rates, strict=True))[len(own) :]:
            group["lr"] = factor * first

    @property
    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def _descend(self, index: int, terms: Terms, batch: Batch, onlooker: Onlooker | None) -> Tensor:
        update: Update = self.updates[index]
        loss, free = update.total(terms), []
        for weight in self.parameters[index]:
            weight.grad = None  # not zero, so that Adam leaves alone what this loss did not reach
            free += [weight] * weight.requires_grad
        if free and loss.requires_grad:
            loss.backward(inputs=free)
            if onlooker:
                onlooker(free, batch)
            self.optimizers[index].step()
        return loss


def load(weights: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for weight, value in zip(weights, values, strict=True):
        weight.copy_(value)


def _by_rate(model: Model, parameters: list[nn.Parameter], rate: float) -> list[dict[str, Any]]:
    """Group the parameters, since a module may ask for a `relative_rate` of learning."""
    rates: dict[nn.Parameter, Any] = {
        weight: module.relative_rate
        for module in model.modules()
        if hasattr(module, "relative_rate")
        for weight in module.parameters()
    }
    groups = defaultdict(list)
    for weight in parameters:
        groups[rates.get(weight, 1.0)].append(weight)
    return [{"params": groups[r], "lr": rate * r} for r in sorted(groups, reverse=True)]
