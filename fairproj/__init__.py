"""Prediction that does not depend on sensitive attributes or confounders."""

from importlib import import_module
from typing import TYPE_CHECKING

from fairproj._version import __version__ as __version__

if TYPE_CHECKING:
    from fairproj.meta import FairClassifier, FairRegressor
    from fairproj.methods import FDVAEClassifier, ProjectionFairClassifier, ProjectionFairRegressor
    from fairproj.transformer import FairTransformer

__all__ = [
    "FDVAEClassifier",
    "FairClassifier",
    "FairRegressor",
    "FairTransformer",
    "ProjectionFairClassifier",
    "ProjectionFairRegressor",
]


_HOMES = {"FairClassifier": "meta", "FairRegressor": "meta", "FairTransformer": "transformer"}


def __getattr__(name: str) -> type:
    # Lazy, so that the wrappers and the metrics load without torch.
    if name in __all__:
        return getattr(import_module(f"fairproj.{_HOMES.get(name, 'methods')}"), name)
    raise AttributeError(f"module 'fairproj' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
