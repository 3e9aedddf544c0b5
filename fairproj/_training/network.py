"""A fitted network, which runs a trained model on standardised rows, and feeds a rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Generator, Tensor

from fairproj._data.blocks import by_blocks
from fairproj._learners import HeldOut, Learner, Sample, TrainingData
from fairproj._limits.ridge import Ridge, apply
from fairproj._training.fixed import FixedLayers
from fairproj._training.global_state import plain_torch
from fairproj._training.kind import InputKind
from fairproj.nn.model import Model, Networks

Method = Callable[..., Model]

_REFIT_ROWS = 4000
_CACHED_ROWS = 128  # the members' copies of more would fall out of the processor's cache


@dataclass(eq=False)
class Network:
    """With several members, it gives their mean. `each` and `pool` take rows as `seen`."""

    model: Any  # a `Model` and, where there is a target, a `Predictor`
    design: dict[str, Any]  # the model's arguments
    members: int
    n_values: int  # in a row
    fixed: FixedLayers | None = None
    decoder_offset: np.ndarray | None = None

    def __post_init__(self) -> None:
        # In float64 a row gives the same result alone as in a batch. Of accelerators, only CUDA
        # is sure to have it.
        self.model.zero_grad()
        model = self.model if next(self.model.parameters()).is_cuda else self.model.cpu()
        self.model = model.double().eval().requires_grad_(False)
        width = len(self.fixed.restored) if self.fixed else self.n_values
        self.code_width = self._encode(np.zeros((1, width))).shape[1]

    def save(self) -> dict[str, Any]:
        # Training is in float32, so this loses nothing.
        weights = {k: v.float().cpu().numpy() for k, v in self.model.state_dict().items()}
        return {
            "weights": weights,
            "design": self.design,
            "members": self.members,
            "decoder_offset": self.decoder_offset,
        }

    @classmethod
    @plain_torch(gradients=False)
    def load(cls, saved: dict[str, Any], method: Method, kind: InputKind) -> Self:
        fixed = kind._fixed_layers()
        model = build(method, saved["design"], kind, fixed, saved["members"], Generator())
        return cls.around(model, saved, kind.n_values_, fixed)

    @classmethod
    def around(
        cls, model: Model, saved: dict[str, Any], n_values: int, fixed: FixedLayers | None = None
    ) -> Self:
        model.load_state_dict({name: torch.tensor(a) for name, a in saved["weights"].items()})
        return cls(
            model, saved["design"], saved["members"], n_values, fixed, saved["decoder_offset"]
        )

    def run(self, function: Callable[[Tensor], Tensor], x: np.ndarray) -> np.ndarray:
        with plain_torch(gradients=False):
            like = next(self.model.parameters())
            return function(torch.from_numpy(np.array(x)).to(like)).cpu().numpy()

    def each(self, of_code: Callable[[Tensor], Tensor], x: np.ndarray) -> np.ndarray:
        """Return a function of each member's code, side by side."""

        def side_by_side(x: Tensor) -> Tensor:
            return torch.cat(of_code(self.model.encode(x.repeat(self.members, 1))).split(len(x)), 1)

        return self.run(lambda x: torch.cat([*map(side_by_side, x.split(_CACHED_ROWS))]), x)

    def pool(self, of_code: Callable[[Tensor], Tensor], x: np.ndarray) -> np.ndarray:
        """Average a function of the code over the members."""
        return self.each(of_code, x).reshape(len(x), self.members, -1).mean(1)

    @plain_torch(gradients=True)
    def pull_back(
        self,
        of_code: Callable[[Tensor], Tensor],
        x: np.ndarray,
        slopes: np.ndarray,
        *,
        first_fold: bool,
    ) -> np.ndarray:
        """Turn slopes on a function of the code, pooled or the first member's, into slopes on x."""
        rows, like = torch.tensor(x, requires_grad=True), next(self.model.parameters())
        seen = (self.fixed.first(rows) if self.fixed else rows).to(like)
        each = of_code(self.model.encode(seen.repeat(self.members, 1))).unflatten(0, (-1, len(x)))
        outputs = each[0] if first_fold else each.mean(0)
        return torch.autograd.grad(outputs, rows, torch.tensor(slopes).to(like))[0].numpy()

    def seen(self, sample: Sample) -> Sample:
        """Return the rows as the model takes them: past any fixed layers."""
        return sample.through(self.fixed.features) if self.fixed else sample

    def encode(self, sample: Sample) -> np.ndarray:
        return self.seen(sample).map(self._encode)

    def decode(self, code: np.ndarray) -> np.ndarray:
        def decoded(rows: slice) -> np.ndarray:
            x = self._decode(code[rows])
            return self.fixed.rows(x) if self.fixed else x

        return by_blocks(decoded, len(code), self.n_values)

    def refit_decoder(self, sample: Sample) -> None:
        """Make up for most of what a cross-fitted decoder lacks, by a linear map of the code.

        It saw each member's code and never their mean, and it stopped when the heads did.
        """
        x = self.seen(sample).read(slice(None, None, max(1, sample.n_rows // _REFIT_ROWS)))
        code = by_blocks(lambda rows: self._encode(x[rows]), *x.shape)
        x = x[:, self.fixed.restored] if self.fixed else x
        residual = x - by_blocks(lambda rows: self._decode(code[rows]), *x.shape)
        self.decoder_offset = Ridge(code).regress(residual)
        self.decoder_offset[-1] += residual.mean(0)

    def _encode(self, x: np.ndarray) -> np.ndarray:
        return self.pool(lambda code: code, x)

    def _decode(self, code: np.ndarray) -> np.ndarray:
        x = self.run(self.model.decoder, code)
        return x if self.decoder_offset is None else x + apply(self.decoder_offset, code)


def build(
    method: Method,
    design: dict[str, Any],
    kind: InputKind,
    fixed: FixedLayers | None,
    members: int,
    generator: Generator,
) -> Model:
    networks = Networks(
        partial(kind._encoder, members=members, generator=generator),
        partial(kind._decoder, generator=generator),
        generator,
        # A mean over fewer values, of the same total error.
        precision=kind._precision * (fixed.n_restored / kind.n_values_ if fixed else 1),
        code_cost=kind._code_cost,
        members=members,
        is_pooled=fixed is not None,
    )
    return method(networks, **design).float()


@dataclass(frozen=True, eq=False)
class NetworkOutputs(Learner):
    """A model's own score and, for a solve, its heads. The estimator keeps the network itself."""

    for_solve: bool
    network: Any = None
    train: Callable[[TrainingData, HeldOut], Network] | None = None

    name, saved = "network", ("for_solve",)

    @property
    def is_optional(self) -> bool:
        # With one member, it leaves the solve only the rows that it held out.
        return self.for_solve and self.network.members == 1

    def fit(self, data: TrainingData, known: HeldOut) -> Self:
        assert self.train
        return replace(self, network=self.train(data, known), train=None)

    def predict(self, sample: Sample) -> np.ndarray:
        return self.network.seen(sample).map(self._pooled)

    def by_fold(self, sample: Sample) -> Iterator[np.ndarray]:
        if self.for_solve and self.network.members > 1:
            each = self.network.seen(sample).map(partial(self.network.each, self._of_code))
            yield from np.hsplit(each, self.network.members)

    def held_out(self, data: TrainingData) -> np.ndarray:
        if not self.for_solve:  # the papers fit their last step to the training rows
            return self.predict(data.sample)
        sample, rows = self.network.seen(data.sample), data.folds.holdout[1]
        own = by_blocks(lambda some: self._pooled(sample.read(rows[some])), len(rows), sample.width)
        outputs = np.full((sample.n_rows, own.shape[1]), np.nan)
        outputs[rows] = own
        return outputs

    def pull_back(self, sample: Sample, slopes: np.ndarray, *, first_fold: bool) -> np.ndarray:
        x = sample.read(slice(None))
        return self.network.pull_back(self._of_code, x, slopes, first_fold=first_fold)

    def _pooled(self, x: np.ndarray) -> np.ndarray:
        return self.network.pool(self._of_code, x)

    def _of_code(self, code: Tensor) -> Tensor:
        model = self.network.model
        if not self.for_solve:
            return model.score(code)
        # A model that was trained by its paper's method, and solved afterwards, has no heads.
        if (heads := getattr(model, "heads", None)) is None:
            return torch.cat([code, model.score(code)], 1)
        if heads.members:  # the score is shared, and so has trained on every row
            return heads(code)
        return torch.cat([heads(code), model.score(code)], 1)


class NetworkCode(NetworkOutputs):
    """The code itself, as the members' mean."""

    def predict(self, sample: Sample) -> np.ndarray:
        return self.network.encode(sample)

    def _of_code(self, code: Tensor) -> Tensor:
        return code
