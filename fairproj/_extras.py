"""Imports of the packages that only some features need."""

from importlib import import_module
from types import ModuleType

_EXTRAS = {
    "matplotlib": ("matplotlib", "plot"),
    "nibabel": ("nibabel", "neuro"),
    "transformers": ("transformers", "pretrained"),
    "trimesh": ("trimesh", "mesh"),
    "vtkmodules": ("vtk", "vtk"),
}


def import_optional(module: str, purpose: str) -> ModuleType:
    """Import a module of an optional package, or say what to install for ``purpose``."""
    package, extra = _EXTRAS[module.partition(".")[0]]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{purpose} needs {package}. Run `pip install {package}`, or install fairproj with "
            f"its '{extra}' extra: `pip install '.[{extra}]'` in a checkout."
        ) from error
