"""What an input kind does for the estimators."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Generator, Tensor, nn

from fairproj._data.table import Reader
from fairproj._learners import Learner
from fairproj._learners.linear import TABLE_PENALTY, LinearView
from fairproj._schema import Saved
from fairproj._training.examples import Examples
from fairproj._training.fixed import FixedLayers
from fairproj._training.rows import Rows


@dataclass(frozen=True)
class Pace:
    """A kind's defaults for training on a given number of rows."""

    batch_size: int
    learning_rate: float
    weight_decay: float
    steps: int
    patience: int  # in steps
    slack: float = 0  # a validation loss within this share of the lowest counts as better


class InputKind(Saved, ABC):
    """Reads one kind of X, and makes encoders and decoders for it.

    What `_learn` keeps is named in `_fields`, and must be plain arrays, lists and dicts.
    """

    _input_tags: ClassVar[dict[str, bool]] = {}  # scikit-learn's, where they are not the usual
    _least_penalty = TABLE_PENALTY  # of a ridge regression on the linear view
    _device = "cpu"  # where the fit runs; not saved

    n_values_: int  # in a flat, standardised row

    @property
    @abstractmethod
    def _cross_fits(self) -> bool:
        """Whether the encoder is cheap enough to have a member for each fold."""

    @property
    def _has_linear_view(self) -> bool:
        """Whether the linear view covers all of X, so that it could predict with no network."""
        return True

    def _may_stay_linear(self, width: int) -> bool:
        """Whether the network is a costly addition to `width` components that may do as well."""
        return False

    @property
    def _keeps_values(self) -> bool:
        """Whether each value of a standardised row is one of X's own."""
        return True

    @property
    def _precision(self) -> float:
        """The weight that makes the mean squared reconstruction error a match for other losses."""
        return 1.0

    @property
    def _code_cost(self) -> float:
        """The variance of a VAE's noise on a standardised row, and so the cost of a nat of code."""
        return 1.0

    @abstractmethod
    def _accept(self, X: Any) -> Any:
        """Return X as an array or a frame, or refuse its form."""

    @abstractmethod
    def _learn(self, X: Any, y: np.ndarray, rng: np.random.Generator) -> None:
        """Learn X's statistics. The encoded `y` is NaN on unlabelled rows, or has no columns."""

    def _admit(self, X: Any) -> None:
        """Take these rows' values as usual ones, although `_learn` saw only some of the rows."""

    def _warn_of_strays(self, X: Any, positions: np.ndarray | None) -> None:
        """Warn of training rows that lie far out. Their `positions` are as the user gave them."""

    def _warn_of_mirrors(self, X: Any, rows: Any) -> None:
        """Warn of rows that are mirror images of the training rows, by their names in `rows`."""

    def _check_shape(self, X: Any) -> None:
        """Refuse what counting X's columns would miss."""

    @abstractmethod
    def _read(self, X: Any) -> Reader:
        """Check X against what was learned."""

    def _training_rows(self, X: Any, read: Reader, device: torch.device) -> Rows:
        """Return the rows in the most compact form from which a batch is quickly made."""
        return Rows(
            lambda rows: read(rows).astype(np.float32),
            nn.Identity(),
            X.shape[0],
            self.n_values_,
            device,
        )

    def _vary(self, x: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        """Return a training batch changed at random, and the same as the encoder is to see it."""
        return x, x

    @abstractmethod
    def _restore(self, x: np.ndarray) -> Any:
        """Return standardised rows in X's own shape and units."""

    def _difference(self, x: np.ndarray) -> Any:
        """Return the second of two standardised rows less the first, in X's shape and units."""
        first, last = self._restore(x)
        return last - first

    def _linear_view(self, x: np.ndarray) -> np.ndarray:
        """Return features that are linear in x."""
        return x

    def _from_view(self, slopes: np.ndarray) -> np.ndarray:
        """Turn slopes on the linear view into slopes on x."""
        return slopes

    @property
    def _columns(self) -> list[np.ndarray]:
        """For each of a table's columns, the positions in x that encode it."""
        return []

    def _as_saliency(self, slopes: np.ndarray, X: Any) -> Any:
        """Return the sizes of slopes on x in X's own shape, and per unit of X."""
        raise NotImplementedError

    @property
    def _view_parts(self) -> list[tuple[int, float]]:
        return [(self._linear_view(np.zeros((1, self.n_values_))).shape[1], self._least_penalty)]

    def _learners(self) -> list[Learner]:
        """Return what suits this kind beside the network, unfitted and the cheapest first."""
        return [LinearView(self._view_parts)]

    def _learn_filters(self, examples: Examples, *, solves: bool) -> None:
        """Choose the networks, and learn their fixed layers.

        A kind that is never asked has the networks of model formats 1 to 3.
        """

    def _fixed_layers(self) -> FixedLayers | None:
        """Return what comes before `_encoder` and after `_decoder`, if anything does."""
        return None

    @property
    def _n_seen(self) -> int:
        """The number of features that `_encoder` takes."""
        return self.n_values_

    def _pictures(self, x: np.ndarray) -> list[np.ndarray]:
        """Return any pixels in x at unit variance, for `TextureRegressions`."""
        return []

    @abstractmethod
    def _encoder(self, width: int, members: int, generator: Generator) -> nn.Module: ...

    @abstractmethod
    def _decoder(self, width: int, generator: Generator) -> nn.Module: ...

    @abstractmethod
    def _pace(self, n_rows: int) -> Pace: ...

    def _pack(self, state: dict[str, Any]) -> dict[str, Any]:
        state["foreign"].pop("_device", None)
        return state


def check_widths(hidden_channels: Any) -> list[int]:
    widths = list(hidden_channels) if np.iterable(hidden_channels) else []
    if not widths or not all(isinstance(width, Integral) and int(width) > 0 for width in widths):
        raise ValueError(
            "hidden_channels must be a sequence of positive whole numbers, such as (64, 64); "
            f"got {hidden_channels!r}."
        )
    return [int(width) for width in widths]
