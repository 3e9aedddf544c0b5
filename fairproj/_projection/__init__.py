"""The last step of a model: how it is solved, and how it is applied."""

from fairproj._projection.readout import Readout, read_out
from fairproj._projection.solver import (
    Solver,
    bounded_correlations,
    calibrate,
    check_size,
    from_logits,
)

__all__ = [
    "Readout",
    "Solver",
    "bounded_correlations",
    "calibrate",
    "check_size",
    "from_logits",
    "read_out",
]
