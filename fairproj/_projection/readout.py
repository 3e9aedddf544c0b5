"""The last step of a fitted model, from features to predictions."""

from __future__ import annotations

from typing import Literal, NotRequired, TypedDict

import numpy as np
from scipy.special import softmax

from fairproj._projection.decisions import decide
from fairproj._projection.probabilities import temper, tilt
from fairproj._projection.ridge import apply


class Readout(TypedDict):
    """Affine maps of the features, and the name of the function that joins them."""

    link: Literal["identity", "softmax", "tilt", "decide"]
    target: np.ndarray  # to the prediction, or to the classes' logits
    prices: NotRequired[np.ndarray]
    floor: NotRequired[np.ndarray]


def read_out(readout: Readout, features: np.ndarray) -> np.ndarray:
    """Return the standardised prediction as a column, or each class's probability."""
    target = apply(readout["target"], features)
    if readout["link"] == "identity":
        return target
    eta = softmax(target, axis=1)
    if readout["link"] == "softmax":
        return eta
    prices = apply(readout["prices"], features)
    if readout["link"] == "decide":
        return decide(eta, prices)
    return tilt(temper(eta, readout["floor"]), prices)
