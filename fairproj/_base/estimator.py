"""The surface of the autoencoder that every network estimator has."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from fairproj._base import saving
from fairproj._base.fingerprints import find_checkpoint
from fairproj._base.parameters import Parameters
from fairproj._base.reading import check_columns
from fairproj._data.containers import unmasked, without
from fairproj._data.folds import Folds, Split, draw_split
from fairproj._data.labels import Labels
from fairproj._data.table import Reader
from fairproj._training import Inputs, train
from fairproj._training.magnitudes import load_magnitudes
from fairproj._training.network import Method, Network
from fairproj._training.rows import is_file_backed
from fairproj._training.trial import Baseline
from fairproj.inputs import Combined, Image, Mesh, Table
from fairproj.inputs._kind import InputKind


@dataclass(frozen=True)
class Study:
    """A fit's rows, read and split, with the generator that the training goes on drawing from."""

    inputs: Inputs
    labels: Labels
    split: Split
    seed: int
    rng: np.random.Generator


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Parameters):
    """A method names its `_model_class`, and gives that class's arguments in `_design`."""

    _model_class: ClassVar[Method]
    _fields = saving.FIELDS

    def transform(self, X: Any) -> np.ndarray:
        """Return the representation of X that the class describes, with a row for each of X's."""
        read, n_rows = self._read(X)
        return self._network.map(self._represent, read, n_rows)

    def encode(self, X: Any) -> np.ndarray:
        """Return the whole latent code, which keeps the sensitive information on purpose."""
        read, n_rows = self._read(X)
        return self._network.map(self._network.encode, read, n_rows)

    def decode(self, Z: Any) -> Any:
        """Return the inputs that the codes stand for, in X's own shape and units."""
        check_is_fitted(self)
        Z = check_array(unmasked(Z), dtype=np.float64, input_name="Z")
        if Z.shape[1] != self._network.code_width:
            raise ValueError(
                f"Z has {Z.shape[1]} columns, but this model's code has "
                f"{self._network.code_width}. Pass what encode returns, not what transform does."
            )
        return self.inputs_._restore(self._network.decode(Z))

    def reconstruct(self, X: Any) -> Any:
        """Return ``decode(encode(X))``, with X's index if it has one."""
        result = self.decode(self.encode(X))
        has_index = hasattr(result, "set_axis") and hasattr(X, "set_axis")
        return result.set_axis(X.index) if has_index else result

    @property
    def _n_features_out(self) -> int:
        return self._represent(np.zeros((1, self._network.n_values))).shape[1]

    def _design(self, labels: Labels) -> dict[str, Any]:
        """Return the model's arguments. They are saved, so they must be plain values."""
        return {"latent_dim": int(self.latent_dim)}

    def _represent(self, x: np.ndarray) -> np.ndarray:
        return self._network.encode(x)

    def _accept(self, X: Any, not_features: list[Any]) -> Any:
        """Start a fit: check the parameters, and return X's features."""
        self._check_parameters()
        self.inputs_: InputKind = Table() if self.inputs is None else clone(self.inputs)
        self._not_features = not_features
        return self.inputs_._accept(without(X, not_features))

    def _study(self, X: Any, labels: Labels, *, cross_fit: bool) -> Study:
        """Fit the input kind, and draw the folds."""
        device, seed, kind = self._training_device(), self._seed(), self.inputs_
        rng = np.random.default_rng(seed)
        check_columns(self, X, reset=True)
        kind._device = str(device)
        kind._learn(X, labels.y, rng)
        kind._warn_of_strays(X, labels.kept)
        self._folds = Folds(
            generator=dict(rng.bit_generator.state),
            validation_fraction=float(self.validation_fraction),
            cross_fit=cross_fit and kind._cross_fits,
        )
        split, rng = draw_split(self._folds, labels)
        read = kind._read(X)
        inputs = Inputs(kind, read, kind._training_rows(X, read, device), is_file_backed(X))
        return Study(inputs, labels, split, seed, rng)

    def _train(self, study: Study, weights: np.ndarray, baseline: Baseline | None = None) -> None:
        """Train the network, drawing each row by its weight."""
        labels, split = study.labels, study.split
        checkpoint = find_checkpoint(self, study.seed, study.inputs.rows, labels)
        schedule = self._schedule(self.inputs_._pace(int(labels.labelled.sum())), split, checkpoint)
        self._network, (self.history_, self.stopped_by_) = train(
            type(self)._model_class,
            self._design(labels),
            study.inputs,
            replace(labels, weights=weights),
            split,
            schedule,
            study.rng,
            baseline,
        )
        self.n_epochs_ = len(self.history_)

    def _read(self, X: Any) -> tuple[Reader, int]:
        check_is_fitted(self)
        X = self.inputs_._accept(without(X, self._not_features))
        self.inputs_._check_shape(X)
        check_columns(self, X, reset=False)
        return self.inputs_._read(X), X.shape[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        takes, kind = tags.input_tags, Table() if self.inputs is None else self.inputs
        takes.allow_nan = getattr(kind, "_allows_nan", True)
        takes.sparse = isinstance(kind, Table)
        takes.categorical = isinstance(kind, Table | Combined)
        takes.two_d_array = not isinstance(kind, Image | Combined)
        takes.three_d_array = isinstance(kind, Image | Mesh)
        return tags

    def _pack(self, state: dict[str, Any]) -> dict[str, Any]:
        return saving.pack(state)

    def _unpack(self, fitted: dict[str, Any]) -> dict[str, Any]:
        if saved := fitted.get("_network"):
            fitted["_network"] = Network.load(saved, type(self)._model_class, fitted["inputs_"])
        if saved := fitted.get("_magnitudes"):
            fitted["_magnitudes"] = load_magnitudes(saved)
        return fitted

    def _from_format_1(self, flat: dict[str, Any]) -> dict[str, Any]:
        return super()._from_format_1(saving.migrate(flat))
