"""The saved form of an estimator: a format version, the parameters and plain arrays."""

from __future__ import annotations

import copy
import os
from typing import Any

import torch
from sklearn.utils.metadata_routing import MetadataRequest

from fairproj.nn.model import Model

FORMAT_VERSION = 1
_ROUTED = ("fit", "score")


def pack(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes with no torch object among them."""
    state: dict[str, Any] = {**attributes, "format_version": FORMAT_VERSION}
    if (model := state.pop("_model", None)) is not None:
        # Training is in float32, so this loses nothing.
        state["weights"] = {k: v.float().cpu().numpy() for k, v in model.state_dict().items()}
    if isinstance(state["device"], torch.device):
        state["device"] = str(state["device"])
    if isinstance(state["checkpoint_dir"], os.PathLike):
        state["checkpoint_dir"] = os.fspath(state["checkpoint_dir"])
    if isinstance(state["callbacks"], list | tuple):
        state["callbacks"] = _without_training_state(state["callbacks"])
    if (request := state.pop("_metadata_request", None)) is not None:
        state["requests"] = {method: dict(getattr(request, method).requests) for method in _ROUTED}
    return state


def unpack(state: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """Return the attributes, and the weights if the estimator was fitted."""
    attributes = dict(state)
    if (version := attributes.pop("format_version")) > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format {version}, and this version of fairproj reads up to "
            f"format {FORMAT_VERSION}. Upgrade fairproj to load it."
        )
    if requests := attributes.pop("requests", None):
        request = attributes["_metadata_request"] = MetadataRequest(owner="fairproj")
        for method, aliases in requests.items():
            for name, alias in aliases.items():
                getattr(request, method).add_request(param=name, alias=alias)
    weights = attributes.pop("weights", None)
    return attributes, weights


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
