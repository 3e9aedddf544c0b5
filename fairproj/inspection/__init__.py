"""Tables of what a fitted model has learned, and of what each limit costs."""

from fairproj.inspection._frontier import frontier
from fairproj.inspection._probes import probe_subspaces

__all__ = ["frontier", "probe_subspaces"]
