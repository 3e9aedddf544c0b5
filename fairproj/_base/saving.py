"""The saved form of an estimator: a format version, the parameters and plain arrays."""

from __future__ import annotations

import copy
import os
from typing import Any

import torch

from fairproj.nn.model import Model

FIELDS = (
    "inputs_",
    "feature_names_in_",
    "n_features_in_",
    "_columns",
    "_not_features",
    "classes_",
    "_y_mean",
    "_y_scale",
    "sensitive_kinds_",
    "_folds",
    "_members",
    "_model_arguments",
    "_model",
    "weights",
    "history_",
    "n_epochs_",
    "_code_width",
    "_decoder_offset",
    "_n_features_out",
    "_readout",
    "_paths",
    "_is_solved",
    "_sketch",
    "_split_digest",
    "dropped_",
    "subspaces_",
)


def pack(state: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's state with no torch object in it."""
    parameters, fitted = state["parameters"], state["fitted"]
    if (model := fitted.pop("_model", None)) is not None:
        # Training is in float32, so this loses nothing.
        fitted["weights"] = {k: v.float().cpu().numpy() for k, v in model.state_dict().items()}
    if isinstance(parameters["device"], torch.device):
        parameters["device"] = str(parameters["device"])
    if isinstance(parameters["checkpoint_dir"], os.PathLike):
        parameters["checkpoint_dir"] = os.fspath(parameters["checkpoint_dir"])
    if isinstance(parameters["callbacks"], list | tuple):
        parameters["callbacks"] = _without_training_state(parameters["callbacks"])
    return state


def load_weights(model: Model, weights: dict[str, Any]) -> Model:
    model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return model


def _without_training_state(callback: Any) -> Any:
    """Drop what a skorch callback gathered, such as optimisers and weights on a GPU."""
    if isinstance(callback, list | tuple):
        return type(callback)(map(_without_training_state, callback))
    if isinstance(callback, str | type | None):
        return callback
    bare = copy.copy(callback)
    bare.__dict__ = {name: value for name, value in vars(callback).items() if name[-1] != "_"}
    return bare
