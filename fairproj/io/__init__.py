"""Read and write mesh files, with the order of the vertices kept."""

from fairproj.io._read import read_meshes
from fairproj.io._write import write_mesh

__all__ = ["read_meshes", "write_mesh"]
