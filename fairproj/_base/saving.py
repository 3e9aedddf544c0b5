"""What is saved of a network estimator, as plain values, and how older formats map to it."""

from __future__ import annotations

import copy
import os
from typing import Any

import torch

from fairproj._limits.binding import correlation_limits

FIELDS = (
    "feature_names_in_",
    "n_features_in_",
    "_columns",
    "_not_features",
    "inputs_",
    "classes_",
    "_y_mean",
    "_y_scale",
    "sensitive_kinds_",
    "_folds",
    "_footprint",
    "_network",
    "_magnitudes",
    "_texture_heads",
    "history_",
    "stopped_by_",
    "n_epochs_",
    "_is_solved",
    "_rule",
    "_report",
    "_effects",
)

_UNMEASURED = "the model was saved before limits were reported; reproject measures them"


def pack(state: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's state with no torch object in it."""
    parameters, fitted = state["parameters"], state["fitted"]
    for name in ("_network", "_magnitudes"):
        if fitted.get(name):
            fitted[name] = fitted[name].save()
    if isinstance(parameters["device"], torch.device):
        parameters["device"] = str(parameters["device"])
    if isinstance(parameters["checkpoint_dir"], os.PathLike):
        parameters["checkpoint_dir"] = os.fspath(parameters["checkpoint_dir"])
    if isinstance(parameters["callbacks"], list | tuple):
        parameters["callbacks"] = _without_training_state(parameters["callbacks"])
    return state


def migrate(flat: dict[str, Any]) -> dict[str, Any]:
    """Regroup the attributes of format 1 into those of format 2."""
    if (requests := flat.get("requests")) and "sensitive_features" in requests["fit"]:
        flat["requests"] = requests | {"fit": requests["fit"] | {"groups": True}}
    if "weights" not in flat:
        return flat
    flat["stopped_by_"] = None
    flat["_network"] = {
        "weights": flat.pop("weights"),
        "design": flat.pop("_model_arguments"),
        "members": flat.pop("_members"),
        "decoder_offset": flat.pop("_decoder_offset"),
    }
    for derived in ("_code_width", "_n_features_out", "dropped_", "subspaces_"):
        flat.pop(derived, None)
    if "_readout" in flat:
        flat["_rule"], flat["_effects"] = flat.pop("_readout"), {"paths": flat.pop("_paths")}
    if "_sketch" in flat:
        flat["_footprint"] = {"sketch": flat.pop("_sketch"), "folds": flat.pop("_split_digest")}
    if flat.get("_is_solved") and flat["max_correlation"] is not None:
        within_target = flat["criterion"] == "separation"
        flat["_report"] = [
            {"limit": repr(limit), "attribute": name, "bound": limit._bound, "met": False}
            | {"note": _UNMEASURED}
            for limit in correlation_limits(flat["max_correlation"], within_target=within_target)
            for name in limit.attributes or flat["sensitive_kinds_"]
        ]
    return {"_not_features": [], "_is_solved": False} | flat


def _without_training_state(callback: Any) -> Any:
    """Drop what a skorch callback gathered, such as optimisers and weights on a GPU."""
    if isinstance(callback, list | tuple):
        return type(callback)(map(_without_training_state, callback))
    if isinstance(callback, str | type | None):
        return callback
    bare = copy.copy(callback)
    bare.__dict__ = {name: value for name, value in vars(callback).items() if name[-1] != "_"}
    return bare
