"""The only fit, and the autoencoder that every estimator has."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Generator, Tensor

from fairproj._base import saving
from fairproj._base.fingerprints import fingerprint_fit
from fairproj._base.labels import Labels, keep_weighted
from fairproj._base.parameters import Parameters
from fairproj._data.frames import check_aligned, preview
from fairproj._projection.ridge import Ridge, apply
from fairproj._training import train
from fairproj._training.batches import Data, Folds, Split, draw_split
from fairproj._training.checkpoints import Checkpoint
from fairproj._training.rows import is_file_backed
from fairproj.inputs import Table
from fairproj.inputs._kind import InputKind, Reader, blocks
from fairproj.nn.model import Model, Networks

_REFIT_ROWS = 4000


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Parameters):
    """A method names its `_model_class`, and gives that class's arguments in `_design`."""

    _model_class: ClassVar[Callable[..., Model]]
    _fields = saving.FIELDS

    def transform(self, X: Any) -> np.ndarray:
        """Return the representation of X that the class describes, with a row for each of X's."""
        return self._map(self._represent, *self._read(X))

    def encode(self, X: Any) -> np.ndarray:
        """Return the whole latent code, which keeps the sensitive information on purpose."""
        return self._map(self._encode, *self._read(X))

    def decode(self, Z: Any) -> Any:
        """Return the inputs that the codes stand for, in X's own shape and units."""
        check_is_fitted(self)
        Z = check_array(Z, dtype=np.float64, input_name="Z")
        if Z.shape[1] != self._code_width:
            raise ValueError(
                f"Z has {Z.shape[1]} columns, but this model's code has {self._code_width}. "
                "Pass what encode returns, not what transform does."
            )
        return self.inputs_._restore(self._map(self._decode, Z.__getitem__, len(Z)))

    def reconstruct(self, X: Any) -> Any:
        """Return ``decode(encode(X))``, with X's index if it has one."""
        result = self.decode(self.encode(X))
        has_index = hasattr(result, "set_axis") and hasattr(X, "set_axis")
        return result.set_axis(X.index) if has_index else result

    def _fit(self, X: Any, y: Any, sensitive_features: Any, sample_weight: Any) -> Self:
        self._check_parameters()
        # A fit that fails leaves the estimator as it was, fitted or not.
        before = dict(vars(self))
        try:
            self.inputs_: InputKind = Table() if self.inputs is None else clone(self.inputs)
            X, labels = self._take_labels(X, y, sensitive_features, sample_weight)
            with _remedy_for_memory():
                self._finish(labels, *self._train(X, labels))
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _train(self, X: Any, labels: Labels) -> tuple[Split, Reader]:
        device, seed = self._training_device(), self._seed()
        rng = np.random.default_rng(seed)
        validate_data(self, X, skip_check_array=True)
        self._columns = _column_names(X)
        self.inputs_._device = str(device)
        self.inputs_._learn(X, labels.y, rng)

        self._folds: Folds = {
            "generator": dict(rng.bit_generator.state),
            "validation_fraction": float(self.validation_fraction),
            "cross_fit": self._solves and self.inputs_._cross_fits,
        }
        split, rng = draw_split(self._folds, labels.y, labels.labelled)
        self._check_problem(labels, split)
        read = self.inputs_._read(X)
        x = self.inputs_._training_rows(X, read, device)
        checkpoint = None
        if self.checkpoint_dir is not None:
            checkpoint = Checkpoint(self.checkpoint_dir, fingerprint_fit(self, seed, x, labels))
        x = x if is_file_backed(X) else x.resident_if_possible()
        y, s = (torch.from_numpy(a).float().to(device) for a in (labels.y, labels.s))
        weights = self._training_weights(labels)
        noise, vary = _generator(rng, device), self.inputs_._vary
        data = Data(x, y, s, weights if np.ptp(weights) else None, split, rng, noise, vary)

        self._members, self._model_arguments = split.members, self._design(labels)
        model = self._build(_generator(rng, "cpu"))
        pace = self.inputs_._pace(int(labels.labelled.sum()))
        self.history_ = train(
            model,
            data,
            self._schedule(pace, split.train.shape[1], halve_batches=split.unlabelled.size > 0),
            columns=labels.attributes.columns,
            callbacks=self.callbacks or [],
            verbose=bool(self.verbose),
            checkpoint=checkpoint,
        )
        self.n_epochs_ = len(self.history_)
        self._model = _for_inference(model)
        return split, read

    @property
    def _solves(self) -> bool:
        """Whether the fit ends with a solve, which wants out-of-fold outputs."""
        return False

    def _take_labels(
        self, X: Any, y: Any, sensitive_features: Any, sample_weight: Any
    ) -> tuple[Any, Labels]:
        X = self.inputs_._accept(X)
        check_aligned(X=X, sample_weight=sample_weight)
        weights, X = keep_weighted(sample_weight, X)
        return X, Labels.none(weights)

    def _training_weights(self, labels: Labels) -> np.ndarray:
        return labels.weights

    def _check_problem(self, labels: Labels, split: Split) -> None:
        """Refuse now what would otherwise fail once the training is over."""

    def _design(self, labels: Labels) -> dict[str, Any]:
        """Return the model's arguments. They are saved, so they must be plain values."""
        return {"latent_dim": int(self.latent_dim)}

    def _build(self, generator: Generator) -> Model:
        networks = Networks(
            partial(self.inputs_._encoder, members=self._members, generator=generator),
            partial(self.inputs_._decoder, generator=generator),
            generator,
            precision=self.inputs_._precision,
            code_cost=self.inputs_._code_cost,
            cross_fitted=self._members > 1,
        )
        return type(self)._model_class(networks, **self._model_arguments)

    def _finish(self, labels: Labels, split: Split, read: Reader) -> None:
        """Do what is left once the networks are trained."""
        self._code_width = self._encode(read(slice(1))).shape[1]
        self._decoder_offset: np.ndarray | None = None
        if self._members > 1:
            # The decoder saw each member's code, and never their mean. It also stopped when the
            # heads did. A linear map of the code makes up for most of both.
            x = read(slice(None, None, max(1, len(labels.y) // _REFIT_ROWS)))
            code = self._map(self._encode, x.__getitem__, len(x))
            residual = x - self._map(self._decode, code.__getitem__, len(x))
            self._decoder_offset = Ridge(code).regress(residual)
            self._decoder_offset[-1] += residual.mean(0)
        self._conclude(labels, split, read)
        self._n_features_out = self._represent(read(slice(1))).shape[1]

    def _conclude(self, labels: Labels, split: Split, read: Reader) -> None:
        """Fit whatever reads the code."""

    def _features_of(self, X: Any) -> Any:
        return self.inputs_._accept(X)

    def _read(self, X: Any) -> tuple[Reader, int]:
        check_is_fitted(self)
        X = self._features_of(X)
        self.inputs_._check_shape(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        # scikit-learn checks the columns only if their names are strings.
        names = _column_names(X)
        if names and self._columns and names != self._columns:
            raise ValueError(
                f"X has the columns {preview(X.columns)}, but they must be those of fit, in the "
                f"same order: {', '.join(self._columns[:5])}, ..."
            )
        return self.inputs_._read(X), len(X)

    def _blocks(self, n_rows: int) -> Iterator[slice]:
        return blocks(n_rows, self.inputs_.n_values_ * self._members)

    def _map(
        self, function: Callable[[np.ndarray], np.ndarray], read: Reader, n_rows: int
    ) -> np.ndarray:
        """Apply a function block by block, so that only the result takes memory."""
        result = None
        for rows in self._blocks(n_rows):
            block = function(read(rows))
            if result is None:
                result = np.empty((n_rows, block.shape[1]))
            result[rows] = block
        return np.asarray(result)

    @torch.no_grad()
    def _run(self, network: Callable[[Tensor], Tensor], x: np.ndarray | Tensor) -> np.ndarray:
        like = next(self._model.parameters())
        x = x if isinstance(x, Tensor) else torch.from_numpy(np.array(x))
        with _remedy_for_memory():
            return network(x.to(like)).cpu().numpy()

    def _pool(self, of_code: Callable[[Tensor], Tensor], x: np.ndarray) -> np.ndarray:
        """Average a function of the code over the encoder's members."""

        def network(x: Tensor) -> Tensor:
            outputs = of_code(self._model.encode(x.repeat(self._members, 1)))
            return outputs.unflatten(0, (self._members, -1)).mean(0)

        return self._run(network, x)

    def _encode(self, x: np.ndarray) -> np.ndarray:
        return self._pool(lambda code: code, x)

    def _decode(self, code: np.ndarray) -> np.ndarray:
        x = self._run(self._model.decoder, code)
        return x if self._decoder_offset is None else x + apply(self._decoder_offset, code)

    def _represent(self, x: np.ndarray) -> np.ndarray:
        return self._encode(x)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = getattr(self.inputs, "_allows_nan", True)
        return tags

    def _pack(self, state: dict[str, Any]) -> dict[str, Any]:
        return saving.pack(state)

    def _unpack(self, fitted: dict[str, Any]) -> dict[str, Any]:
        if (weights := fitted.pop("weights", None)) is not None:
            vars(self).update(fitted)
            fitted["_model"] = _for_inference(
                saving.load_weights(self._build(Generator()), weights)
            )
        return fitted


@contextmanager
def _remedy_for_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(
            "The GPU ran out of memory. Lower batch_size or the input kind's hidden_channels, run "
            'fewer fits on it at once, or set device="cpu".'
        ) from error


def _column_names(X: Any) -> list[str]:
    return [str(name) for name in getattr(X, "columns", [])]


def _generator(rng: np.random.Generator, device: torch.device | str) -> Generator:
    return Generator(device).manual_seed(int(rng.integers(2**63)))


def _for_inference(model: Model) -> Model:
    """Switch to float64, in which a row gives the same result alone as in a batch."""
    model.zero_grad()
    on_cuda = next(model.parameters()).is_cuda  # other accelerators may lack float64
    return (model if on_cuda else model.cpu()).double().eval().requires_grad_(False)
