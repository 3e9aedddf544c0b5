"""The last step of a model: how it is solved, and how it is applied."""

from fairproj._projection.readout import Readout, read_out
from fairproj._projection.solver import (
    bounded_correlations,
    calibrate,
    check_size,
    from_logits,
    solve,
)

__all__ = [
    "Readout",
    "bounded_correlations",
    "calibrate",
    "check_size",
    "from_logits",
    "read_out",
    "solve",
]
