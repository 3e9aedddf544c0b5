"""Whatever feeds the solve: the linear view, a network, a user's model, and sizes.

Each is a `Learner`, and a fit knows no more of it than that. Nothing here imports torch.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fairproj._data.blocks import by_blocks, empty_on_disk, is_file_backed
from fairproj._data.containers import take_rows
from fairproj._data.folds import Folds
from fairproj._data.labels import Labels
from fairproj._data.moments import inverse_spread
from fairproj._data.table import Reader
from fairproj._learners.deployed import FoldOutputs, misleads
from fairproj._limits.estimates import Estimates, Nudges
from fairproj._limits.start import Start
from fairproj._schema import Saved

OfRows = Callable[[np.ndarray], np.ndarray]  # a function of what a `Reader` gives


@dataclass(frozen=True)
class Sample:
    """Some rows of X, checked once for all the learners."""

    X: Any  # as a user's model takes it
    read: Reader
    n_rows: int
    width: int  # of an encoded row
    to_view: OfRows
    _: KW_ONLY
    in_memory: bool = False  # whether `read` only looks rows up
    from_view: OfRows = np.asarray  # turns slopes on the view into slopes on the rows
    _results: dict[OfRows, np.ndarray] = field(default_factory=dict, init=False)
    _turned: dict[OfRows, Self] = field(default_factory=dict, init=False)

    @property
    def view(self) -> np.ndarray:
        """Features that are linear in X."""
        return self.map(self.to_view)

    def map(self, function: OfRows) -> np.ndarray:
        """Apply a function to all the rows, a block at a time. The result is kept and shared."""
        if function not in self._results:
            result = by_blocks(lambda rows: function(self.read(rows)), self.n_rows, self.width)
            self._results[function] = result
        return self._results[function]

    def through(self, function: OfRows) -> Self:
        """Return these rows as a function turns them out. They are kept, on disk if X is."""
        if function not in self._turned:
            empty = empty_on_disk if is_file_backed(self.X) and not self.in_memory else np.empty
            x = by_blocks(lambda rows: function(self.read(rows)), self.n_rows, self.width, empty)
            self._turned[function] = replace(self, read=x.__getitem__, width=x.shape[1])
        return self._turned[function]

    def take(self, rows: np.ndarray | slice) -> Self:
        X, x = take_rows(self.X, rows), self.read(rows)
        return replace(self, X=X, read=x.__getitem__, n_rows=len(x), in_memory=True)

    def only(self, rows: np.ndarray) -> Self:
        """Return some rows, which are still read as they are needed."""
        X = take_rows(self.X, rows)
        return replace(self, X=X, read=lambda some: self.read(rows[some]), n_rows=len(rows))

    def by_parts(self, function: Callable[[Self], np.ndarray]) -> np.ndarray:
        """Stack what a function gives for each block, which is read only once."""
        if self.in_memory:
            return function(self)
        return by_blocks(lambda rows: function(self.take(rows)), self.n_rows, self.width)


@dataclass(frozen=True)
class TrainingData:
    sample: Sample
    labels: Labels
    folds: Folds
    seed: int = 0
    rng: np.random.Generator | None = None  # as drawing the folds left it, for a network to go on
    given: Given | None = None  # if some rows were set aside, and so are not among these


class Given(NamedTuple):
    """All the rows that the user gave, and which of them nothing may learn from."""

    sample: Sample
    labels: Labels
    aside: np.ndarray


@dataclass(frozen=True, eq=False)
class Learner(ABC):
    """Gives the solve some features of each row."""

    name: ClassVar[str]  # by which it is found in a saved model
    saved: ClassVar[tuple[str, ...]] = ()  # the fields that `fit` fills in, as plain values
    wording: ClassVar = ""  # ends "the prediction is", where no network is left beside it
    is_scaled: ClassVar = False  # whether its outputs suit a unit ridge penalty as they are

    @property
    def is_optional(self) -> bool:
        """Whether it is dropped unless the held-out rows show that it helps."""
        return False

    @property
    def start(self) -> Start | None:
        """How its outputs begin with a model's own, if the solve is to start from that."""
        return None

    @abstractmethod
    def fit(self, data: TrainingData, known: HeldOut) -> Self | None:
        """Return a fitted copy, or None if it cannot learn here. `known` is from earlier ones."""

    @abstractmethod
    def predict(self, sample: Sample) -> np.ndarray:
        """Return the outputs for new rows."""

    def by_fold(self, sample: Sample) -> Iterator[np.ndarray]:
        """Yield the outputs of each fold's model, if `predict` gives their mean."""
        return iter(())

    def held_out(self, data: TrainingData) -> np.ndarray:
        """With no `by_fold`, return the training rows' outputs as new rows have them, or NaN."""
        return self.predict(data.sample)

    def pull_back(self, sample: Sample, slopes: np.ndarray, *, first_fold: bool) -> np.ndarray:
        """Turn each row's slopes on the outputs into its slopes on the row's own values."""
        raise ValueError(
            f"This saved model predicts from {self.name}, which have no saliency, since they "
            "cannot be traced back to X. Fit it again to get a model that has it."
        )

    def seems_trained_on(self, sample: Sample, labels: Labels) -> bool:
        """Whether it errs less on these rows than it could on new ones."""
        return False

    def save(self) -> dict[str, Any]:
        return {"name": self.name} | {name: getattr(self, name) for name in self.saved}

    def load(self, saved: dict[str, Any]) -> Self:
        return replace(self, **{name: saved[name] for name in self.saved})


@dataclass(frozen=True)
class HeldOut:
    """What some learners make of rows that they have not seen, unless those are `memorised`."""

    sample: Sample
    labels: Labels
    outputs: dict[Learner, np.ndarray] = field(default_factory=dict)
    memorised: bool = False
    folds: dict[Learner, FoldOutputs] = field(default_factory=dict)
    nudges: dict[Learner, np.ndarray] = field(default_factory=dict)
    is_new: bool = False  # whether these rows took no part at all in fitting the learners
    aside: HeldOut | None = None  # further rows, of which that is so

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        """Return these rows with no learners yet."""
        if (given := data.given) is None:
            return cls(data.sample, data.labels)
        rows = np.flatnonzero(given.aside)
        aside = cls(given.sample.only(rows), given.labels.take(rows), is_new=True)
        return cls(data.sample, data.labels, aside=aside)

    @property
    def n_given(self) -> int:
        return self.sample.n_rows + (self.aside.sample.n_rows if self.aside else 0)

    def of_rows(self, rows: np.ndarray) -> HeldOut:
        outputs = {learner: own[rows] for learner, own in self.outputs.items()}
        sample, labels = self.sample.only(rows), self.labels.take(rows)
        return HeldOut(sample, labels, outputs, self.memorised, is_new=self.is_new)

    def adding(self, learner: Learner, data: TrainingData) -> Self:
        """Add a learner that was fitted to these rows."""
        if not data.folds.each:
            outputs = self.outputs | {learner: learner.predict(self.sample)}
            return replace(self, outputs=outputs, memorised=True)
        if len(each := [*learner.by_fold(self.sample)]) != len(data.folds.each):
            return replace(self, outputs=self.outputs | {learner: learner.held_out(data)})
        folds = FoldOutputs(np.stack(each), data.folds.numbers(self.sample.n_rows))
        outputs = self.outputs | {learner: folds.held_out()}
        return replace(self, outputs=outputs, folds=self.folds | {learner: folds})

    def as_deployed(self, *, first_alone: bool) -> Self:
        """Return outputs that stand for a `predict` that takes all the folds, or the first."""
        new, barred = self._judged(first_alone, {}), {}
        rows, start = usable_rows(self.features, self.labels), 0
        for learner, honest in self.outputs.items():
            columns = slice(start, start := start + honest.shape[1])
            if learner in self.folds and (recalled := (new.outputs[learner] - honest)[rows]).any():
                barred[learner] = misleads(new.estimates, columns, recalled)
        return self._judged(first_alone, barred) if any(map(np.any, barred.values())) else new

    def _judged(self, first_alone: bool, barred: dict[Learner, np.ndarray]) -> Self:
        outputs, nudges = dict(self.outputs), {}
        for k in (k for k in outputs if k in self.folds):
            outputs[k], nudges[k] = self.folds[k].judged(
                self.labels, barred.get(k, False), first_alone=first_alone
            )
        return replace(self, outputs=outputs, nudges=nudges)

    def only(self, learners: Iterable[Learner]) -> Self:
        chosen = set(learners)
        return replace(self, outputs={k: own for k, own in self.outputs.items() if k in chosen})

    @property
    def features(self) -> np.ndarray:
        return np.hstack([*self.outputs.values()])

    def predicted(self) -> np.ndarray:
        """Return `predict_all` of these rows, without running a learner's folds again."""
        return np.hstack(
            [
                self.folds[k].each.mean(0) if k in self.folds else k.predict(self.sample)
                for k in self.outputs
            ]
        )

    @property
    def scaled(self) -> np.ndarray:
        features, _, scale = self._stacked()
        return features * scale

    @cached_property
    def estimates(self) -> Estimates:
        features, rows, scale = self._stacked()
        moved = {k: self.nudges[k][:, rows] for k in self.outputs if k in self.nudges}
        moved = {learner: own for learner, own in moved.items() if own.any()}
        columns = np.repeat(
            [k in moved for k in self.outputs], [a.shape[1] for a in self.outputs.values()]
        )
        nudges = Nudges(columns, np.concatenate([*moved.values()], 2)) if moved else None
        start = next(iter(self.outputs)).start
        return Estimates(features[rows], scale, self.labels.take(rows), nudges, start)

    def _stacked(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the features, the rows that have all, and the scale for a unit ridge penalty."""
        features = self.features
        rows = usable_rows(features, self.labels)
        weights = self.labels.weights[rows]
        scales = [
            np.ones(own.shape[1]) if learner.is_scaled else inverse_spread(own[rows], weights)
            for learner, own in self.outputs.items()
        ]
        return features, rows, np.concatenate(scales)


def usable_rows(features: np.ndarray, labels: Labels) -> np.ndarray:
    """Return the labelled rows that every learner has held out."""
    return np.flatnonzero(labels.labelled & ~np.isnan(features).any(1))


def predict_all(
    learners: Iterable[Learner], sample: Sample, *, first_fold: bool = False
) -> np.ndarray:
    """Return the features that a rule reads."""

    def predict(learner: Learner) -> np.ndarray:
        first = next(learner.by_fold(sample), None) if first_fold else None
        return learner.predict(sample) if first is None else first

    return np.hstack([*map(predict, learners)])


class HasLearners(Saved):
    """Saves an estimator's `_learners` as plain values."""

    _learners: list[Learner]

    def _pack(self, state: dict[str, Any]) -> dict[str, Any]:
        if learners := state["fitted"].get("_learners"):
            state["fitted"]["_learners"] = [learner.save() for learner in learners]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if saved := vars(self).get("_learners"):
            blank = {learner.name: learner for learner in self._blank_learners()}
            self._learners = [blank[own["name"]].load(own) for own in saved]

    def _blank_learners(self) -> Iterable[Learner]:
        """Return an unfitted learner of each kind that a saved model may have."""
        raise NotImplementedError
