"""The surface of the autoencoder that every network estimator has."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from fairproj._base import migrations
from fairproj._base.fingerprints import find_checkpoint
from fairproj._base.parameters import check_parameters, draw_seed, make_schedule, training_device
from fairproj._base.reading import FIELDS, check_columns, check_not_attributes
from fairproj._data.containers import take_rows, unmasked, with_index_of, without
from fairproj._data.folds import folds_of_fraction, set_aside
from fairproj._data.labels import Labels
from fairproj._data.ranges import row_names
from fairproj._data.table import Reader
from fairproj._learners import Given, HeldOut, Learner, Sample, TrainingData
from fairproj._learners.linear import LinearView
from fairproj._schema import Saved
from fairproj._training import train
from fairproj._training.batches import Split
from fairproj._training.callbacks import without_training_state
from fairproj._training.examples import Examples
from fairproj._training.global_state import plain_torch
from fairproj._training.kind import InputKind
from fairproj._training.network import Method, Network, NetworkOutputs
from fairproj._training.rows import Rows
from fairproj.exceptions import FairnessWarning
from fairproj.inputs import Table
from fairproj.inputs._retired import TextureRegressions


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Saved):
    """A method names its `_model_class`, and gives that class's arguments in `_design`.

    Each subclass that adds a parameter needs this same decorator.
    """

    inputs: InputKind | None = None
    latent_dim: int = 32
    max_epochs: int | Literal["auto"] = "auto"
    batch_size: int | Literal["auto"] = "auto"
    learning_rate: float | Literal["auto"] = "auto"
    early_stopping: bool = True
    validation_fraction: float = 0.2
    callbacks: Sequence[Any] | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None
    device: str | torch.device = "auto"
    random_state: int | np.random.RandomState | None = None
    verbose: int = 0

    _model_class: ClassVar[Method]
    _fields: ClassVar[tuple[str, ...]] = (*FIELDS, "inputs_", "_folds", "_network")
    _fields += ("history_", "stopped_by_", "n_epochs_")

    def transform(self, X: Any) -> np.ndarray:
        """Return the representation of X that the class describes, with a row for each of X's."""
        return self._read(X).by_parts(self._represent)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        """Fit, and return ``transform(X)``. It warns if that code may still show the attributes."""
        code = self.fit(X, y, **fit_params).transform(X)
        if getattr(self, "sensitive_kinds_", None) and not self._is_bounded:
            warnings.warn(
                f"{type(self).__name__}'s transform is not bounded: nothing limits what its "
                "output reveals, so a later model can read the attributes from it. Use "
                "FairTransformer, or a ProjectionFair or FDVAE estimator with limits=Leakage(...).",
                FairnessWarning,
                stacklevel=3,
            )
        return code

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of ``transform``. `input_features` may include the attributes."""
        check_is_fitted(self)
        if input_features is not None:
            input_features = [name for name in input_features if name not in self._not_features]
        return super().get_feature_names_out(input_features)

    def encode(self, X: Any) -> np.ndarray:
        """Return the whole latent code, which keeps the sensitive information on purpose."""
        return self._read(X).by_parts(self._network.encode)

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
        return with_index_of(X, self.decode(self.encode(X)))

    @property
    def _n_features_out(self) -> int:
        x = np.zeros((1, self._network.n_values))
        return self._represent(self._sample(x, x.__getitem__)).shape[1]

    @property
    def _share_aside(self) -> float:
        """The share of the rows that nothing learns from, so that they can judge the code."""
        return 0.0

    @property
    def _is_bounded(self) -> bool:
        return False

    def _design(self, labels: Labels) -> dict[str, Any]:
        """Return the model's arguments. They are saved, so they must be plain values."""
        return {"latent_dim": int(self.latent_dim)}

    def _represent(self, sample: Sample) -> np.ndarray:
        return self._network.encode(sample)

    def _accept(self, X: Any) -> Any:
        """Start a fit: check the parameters, and return X's features."""
        check_parameters(self)
        self.inputs_: InputKind = Table() if self.inputs is None else clone(self.inputs)
        return self.inputs_._accept(without(X, self._not_features))

    def _training_data(self, X: Any, labels: Labels) -> TrainingData:
        """Fit the input kind, and draw the folds."""
        device, seed, kind = training_device(self), draw_seed(self), self.inputs_
        rng = np.random.default_rng(seed)
        check_columns(self, X, reset=True)
        kind._device = str(device)
        self._folds: dict[str, Any] = {"aside": (self._share_aside, seed)}
        if (aside := self._aside(labels)).any():
            rows = np.flatnonzero(~aside)
            kind._learn(take_rows(X, rows), labels.standardised_on(~aside).y[rows], rng)
            kind._admit(X)  # which changes nothing that is done to a value within their range
        else:
            kind._learn(X, labels.y, rng)
        kind._warn_of_strays(X, labels.kept)
        self._folds |= {
            "generator": dict(rng.bit_generator.state),
            "validation_fraction": float(self.validation_fraction),
        }
        sample = self._sample(X, kind._read(X))
        kind._warn_of_mirrors(X, row_names(X, labels.kept, sample.n_rows))
        return replace(self._with_folds(sample, labels), seed=seed)

    def _with_folds(self, sample: Sample, labels: Labels) -> TrainingData:
        rng = np.random.Generator(np.random.PCG64())
        rng.bit_generator.state = self._folds["generator"]
        given = None
        if (aside := self._aside(labels)).any():
            given = Given(sample, labels.standardised_on(~aside), aside)
            rows = np.flatnonzero(~aside)
            sample, labels = sample.only(rows), given.labels.take(rows)
        folds = folds_of_fraction(self._folds["validation_fraction"], labels, rng)
        return TrainingData(sample, labels, folds, rng=rng, given=given)

    def _aside(self, labels: Labels) -> np.ndarray:
        return set_aside(labels, *self._folds.get("aside", (0, 0)))

    def _candidates(self, data: TrainingData) -> list[Learner]:
        """Return the learners to try beside the network, before a solve."""
        kind = self.inputs_
        if not kind._has_linear_view:
            checkpoint = find_checkpoint(self, data.seed, self._rows(data.sample), data.labels)
            if checkpoint and checkpoint.predates_filters():  # it must end as it would have
                return [LinearView(kind._view_parts), TextureRegressions(kind._pictures)]
        return kind._learners()

    def _train(self, data: TrainingData, weights: np.ndarray, known: HeldOut | None) -> Network:
        """Train, drawing each row by its weight. What is `known` is given only before a solve."""
        kind, labels, rows = self.inputs_, data.labels, self._rows(data.sample)
        checkpoint = find_checkpoint(self, data.seed, rows, labels)
        if not (checkpoint and checkpoint.predates_filters()):
            with plain_torch(gradients=False):
                kind._learn_filters(Examples.of(data), solves=known is not None)
        folds = data.folds.each if known is not None and kind._cross_fits else []
        split = Split.of(folds or [data.folds.holdout], ~labels.labelled)
        schedule = make_schedule(self, kind._pace(int(labels.labelled.sum())), split, checkpoint)
        method, design = type(self)._model_class, self._design(labels)
        data = replace(data, labels=replace(labels, weights=weights))
        self._network, log = train(method, design, kind, data, rows, split, schedule, known)
        self.history_, self.stopped_by_, self.n_epochs_ = *log, len(log.history)
        return self._network

    def _blank_learners(self) -> list[Learner]:
        retired = TextureRegressions(self.inputs_._pictures)
        return [*self.inputs_._learners(), retired, NetworkOutputs(True, self._network)]

    def _rows(self, sample: Sample) -> Rows:
        return self.inputs_._training_rows(sample.X, sample.read, training_device(self))

    def _read(self, X: Any) -> Sample:
        check_is_fitted(self)
        check_not_attributes(self, X := without(X, self._not_features))
        X = self.inputs_._accept(X)
        self.inputs_._check_shape(X)
        check_columns(self, X, reset=False)
        sample = self._sample(X, self.inputs_._read(X))
        self.inputs_._warn_of_mirrors(X, row_names(X, None, sample.n_rows))
        return sample

    def _sample(self, X: Any, read: Reader) -> Sample:
        kind = self.inputs_
        return Sample(
            X, read, X.shape[0], kind.n_values_, kind._linear_view, from_view=kind._from_view
        )

    def __sklearn_tags__(self) -> Tags:
        tags, kind = super().__sklearn_tags__(), Table() if self.inputs is None else self.inputs
        own = {"allow_nan": True} | getattr(kind, "_input_tags", {})
        tags.input_tags = replace(tags.input_tags, **own)
        return tags

    def _pack(self, state: dict[str, Any]) -> dict[str, Any]:
        parameters, fitted = state["parameters"], state["fitted"]
        if "_network" in fitted:
            fitted["_network"] = fitted["_network"].save()
        if isinstance(parameters["device"], torch.device):
            parameters["device"] = str(parameters["device"])
        if isinstance(parameters["checkpoint_dir"], os.PathLike):
            parameters["checkpoint_dir"] = os.fspath(parameters["checkpoint_dir"])
        if isinstance(parameters["callbacks"], list | tuple):
            parameters["callbacks"] = without_training_state(parameters["callbacks"])
        return super()._pack(state)

    def _unpack(self, fitted: dict[str, Any]) -> dict[str, Any]:
        if saved := fitted.get("_network"):
            fitted["_network"] = Network.load(saved, type(self)._model_class, fitted["inputs_"])
        return fitted

    def _from_format_2(self, fitted: dict[str, Any]) -> dict[str, Any]:
        return migrations.from_format_2(fitted)

    def _from_format_1(self, flat: dict[str, Any]) -> dict[str, Any]:
        return super()._from_format_1(migrations.from_format_1(flat))


def design_task(labels: Labels, *, within_target: bool) -> dict[str, Any]:
    """Return the arguments of a model's `Task`, as plain values."""
    return {
        "n_classes": 0 if labels.target.classes is None else labels.y.shape[1],
        "indicators": labels.attributes.indicators,
        "within_target": within_target,
    }
