"""The contract between methods, input kinds and the trainer.

A method is a `Model`: it is handed `Networks` by an input kind, and declares its training as
`Stage`s of `Update`s. It has no training loop, and never learns what its inputs are.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from torch import Generator, Tensor, nn

Terms = dict[str, Tensor]


@dataclass(frozen=True)
class Batch:
    """Rows on the training device. `y` and `s` mean nothing on unlabelled rows."""

    x: Tensor  # (rows, inputs), flat and standardised
    y: Tensor  # one standardised column, or an indicator a class
    s: Tensor  # the attribute columns: standardised numbers and 0/1 indicators
    generator: Generator
    kept: Terms = field(default_factory=dict)  # what one update leaves for the next, detached
    obscured: Tensor | None = None
    known: Tensor | None = None  # 0 where `s` is missing, and holds its column's mean

    @property
    def seen(self) -> Tensor:
        """What an encoder is given. A decoder must still restore the whole of `x`."""
        return self.x if self.obscured is None else self.obscured


@dataclass(frozen=True)
class Task:
    """What there is to predict, and to be fair to."""

    n_classes: int  # zero for regression
    indicators: list[bool]  # for each attribute column, whether it is 0/1
    within_target: bool  # separation, as opposed to independence

    @property
    def n_scores(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1


@dataclass(frozen=True)
class Networks:
    """Makers of an encoder to, and a decoder from, a given number of features."""

    encoder: Callable[[int], nn.Module]
    decoder: Callable[[int], nn.Module]
    generator: Generator
    precision: float  # weight of the mean squared reconstruction error
    code_cost: float  # weight of what a VAE's code holds: its divergence and total correlation
    members: int  # of the encoder
    is_pooled: bool  # whether it reads the output of fixed convolutions

    @property
    def cross_fitted(self) -> bool:
        """Whether the encoder has a member for each fold."""
        return self.members > 1


@dataclass(frozen=True)
class Update:
    """A weighted sum of named loss terms, and the modules that its own optimiser may change."""

    terms: Callable[[Batch], Terms]
    weights: Mapping[str, float]
    modules: Sequence[nn.Module]
    unlabelled_terms: Callable[[Batch], Terms] | None = None
    betas: tuple[float, float] = (0.9, 0.999)
    rate: float = 1.0  # times the learning rate

    def total(self, terms: Terms) -> Tensor:
        first, *others = (self.weights[name] * term for name, term in terms.items())
        return sum(others, first)


@dataclass(frozen=True)
class Stage:
    """Updates that run in turn on every batch.

    The first must leave the model's scores in `batch.kept["score"]`, if the model has any.
    """

    updates: Sequence[Update]
    monitor: Collection[str]  # the first update's terms that decide when to stop; none never stops
    prefix: str = ""  # of this stage's names in the history
    on_code: bool = False  # the encoder is frozen, and `batch.x` is its code, computed once
    patience: int = 1  # in multiples of the schedule's


class Model(nn.Module, ABC):
    """A method's networks and losses."""

    encoder: nn.Module
    decoder: nn.Module

    @abstractmethod
    def stages(self) -> list[Stage]:
        """Declare the training."""

    def encode(self, x: Tensor) -> Tensor:
        """Return the whole code, with no sampling."""
        return self.encoder(x)


class Predictor(Model):
    """A model of a target. One that ends with a solve also has `heads`."""

    scores_are_predictions = True  # or logits; otherwise a regression on them predicts

    @abstractmethod
    def score(self, code: Tensor) -> Tensor:
        """Return `Task.n_scores` columns that rise with the target, or with each class."""

    def represent(self, code: Tensor) -> Tensor:
        """Return the part of the code that is meant to be fair."""
        return code

    def to_path(self, code: Tensor) -> Tensor:
        """Return where a traversal that passes this code is decoded. It must be an affine map."""
        return code
