"""Linear heads that make the target and the attributes readable from a code."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from fairproj.nn.layers import Linear
from fairproj.nn.losses import attribute_loss, target_loss
from fairproj.nn.model import Batch, Networks, Task, Terms

# Heavy enough to be heard over the noise of a correlation or an adversary on one batch.
HEAD_WEIGHTS = {"target_head": 5.0, "attribute_head": 5.0}


class AttributeGuess(nn.Module):
    """Read a network's outputs as a guess at the attributes or, `by_class`, as one a class."""

    indicators: Tensor

    def __init__(self, task: Task, *, by_class: bool) -> None:
        super().__init__()
        self.n_guesses = task.n_classes if by_class and task.n_classes else 1
        self.width = self.n_guesses * len(task.indicators)
        indicators = torch.tensor(task.indicators, dtype=torch.bool)
        self.register_buffer("indicators", indicators, persistent=False)

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        if self.n_guesses > 1:
            guesses = outputs.unflatten(1, (self.n_guesses, len(self.indicators)))
            outputs = (guesses * batch.y[:, :, None]).sum(1)
        return attribute_loss(outputs, batch.s, self.indicators, batch.known)

    def from_class(self, batch: Batch) -> Tensor:
        """Return the outputs that each row's class alone would lead to."""
        means = batch.y @ ((batch.y.T @ batch.s + 0.5) / (batch.y.sum(0)[:, None] + 1))
        return torch.where(self.indicators, means.logit(1e-6), means)

    def means(self, outputs: Tensor) -> Tensor:
        return torch.where(self.indicators.repeat(self.n_guesses), outputs.sigmoid(), outputs)


class Heads(nn.Module):
    """Estimates of E[y|x], and of E[s|x] or, for equalized odds, E[s|x, y].

    The best fair predictor is a simple function of these, so they are what the solve combines.
    """

    def __init__(self, width: int, task: Task, networks: Networks) -> None:
        super().__init__()
        self.guess = AttributeGuess(task, by_class=task.within_target)
        # Pooled members' codes hold the same scores, from which a shared head would recall any row.
        members = networks.members if networks.is_pooled and networks.cross_fitted else None
        self.members = members
        self.target = Linear(width, task.n_scores, networks.generator, members=members)
        self.attributes = Linear(width, self.guess.width, networks.generator, members=members)

    def terms(self, code: Tensor, batch: Batch) -> Terms:
        return {
            "target_head": target_loss(self.score(code), batch.y),
            "attribute_head": self.guess.loss(self._read(self.attributes, code), batch),
        }

    def score(self, code: Tensor) -> Tensor:
        return self._read(self.target, code)

    def forward(self, code: Tensor) -> Tensor:
        return torch.cat([self.score(code), self.guess.means(self._read(self.attributes, code))], 1)

    def _read(self, head: Linear, code: Tensor) -> Tensor:
        if self.members is None:
            return head(code)
        return head(code.unflatten(0, (self.members, -1))).flatten(0, 1)
