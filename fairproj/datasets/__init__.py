"""Simulated data, in which the truth is known."""

from fairproj.datasets._applicants import make_applicants
from fairproj.datasets._faces import make_faces

__all__ = ["make_applicants", "make_faces"]
