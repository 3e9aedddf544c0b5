"""A code that is held to `Leakage`. It is plain arrays, made from what the learners give."""

from __future__ import annotations

from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from fairproj._codes.cells import Cells, encode_cells
from fairproj._codes.continuous import Encoder, encode_continuous
from fairproj._codes.features import Features, Recipe, find_features


class Coder(TypedDict):
    """One or the other."""

    cells: NotRequired[Cells]
    encoder: NotRequired[Encoder]


class Code(TypedDict):
    """All that is saved of a bounded code."""

    recipe: Recipe
    coder: Coder
    decoder: np.ndarray  # affine, to standardised rows or, with no linear view, the network's code


class Inputs(NamedTuple):
    """The learners' outputs for some rows, and the numbers in which the code is to keep X."""

    outputs: np.ndarray
    content: np.ndarray


def encode(code: Code, inputs: Inputs) -> np.ndarray:
    return run(code["coder"], find_features(code["recipe"], *inputs))


def run(coder: Coder, features: Features) -> np.ndarray:
    if "cells" in coder:
        return encode_cells(coder["cells"], features)
    return encode_continuous(coder["encoder"], features)
