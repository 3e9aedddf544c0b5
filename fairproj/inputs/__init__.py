"""Input kinds: what X holds, and the networks that suit it."""

from fairproj.inputs.combined import Combined
from fairproj.inputs.image import Image
from fairproj.inputs.mesh import Mesh
from fairproj.inputs.table import Table

__all__ = ["Combined", "Image", "Mesh", "Table"]
