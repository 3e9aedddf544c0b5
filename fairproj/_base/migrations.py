"""How the saved networks of formats 1 and 2 map to the present one."""

from __future__ import annotations

from typing import Any

import numpy as np

from fairproj._limits.binding import correlation_limits

_UNMEASURED = "the model was saved before limits were reported; call reproject to measure them"


def from_format_1(flat: dict[str, Any]) -> dict[str, Any]:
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
    if flat.pop("_is_solved", False):
        bound, within_target = flat["max_correlation"], flat["criterion"] == "separation"
        flat["_report"] = [
            {"limit": repr(limit), "attribute": name, "bound": limit._bound, "met": False}
            | {"note": _UNMEASURED}
            for limit in correlation_limits(
                {} if bound is None else bound, within_target=within_target
            )
            for name in limit.attributes or flat["sensitive_kinds_"]
        ]
    return {"_not_features": []} | flat


def from_format_2(fitted: dict[str, Any]) -> dict[str, Any]:
    """List the learners, in the order in which the rule reads their outputs."""
    sizes, textures = fitted.pop("_magnitudes", None), fitted.pop("_texture_heads", None)
    is_solved = fitted.pop("_is_solved", "_report" in fitted)
    if "_rule" not in fitted:
        return fitted
    learners = [{"name": "network", "for_solve": is_solved}]
    if is_solved:
        whole = fitted["inputs_"]
        kinds = [vars(kind) for kind in getattr(whole, "_kinds", [whole])]
        widths = [width for width, _ in whole._view_parts]
        scale = np.repeat([kind.get("view_scale_", 1.0) for kind in kinds], widths)
        learners.append({"name": "linear", "scale": scale})
        if sizes:  # which read the view as the solve scales it
            weights = sizes["weights"] | {"scale": sizes["weights"]["scale"] * scale}
            learners.append(sizes | {"name": "sizes", "weights": weights})
        if textures:
            filters = [kind["_texture_filters"] for kind in kinds if "_texture_filters" in kind]
            learners.append(textures | {"name": "textures", "filters": filters})
    return fitted | {"_learners": learners}
