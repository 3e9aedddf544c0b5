"""Read and write meshes, maps on them and landmarks, with the order of the points kept."""

from fairproj.io._landmarks import read_landmarks
from fairproj.io._meshes import read_meshes, write_mesh
from fairproj.io._vertex_values import read_vertex_values, write_vertex_values

__all__ = [
    "read_landmarks",
    "read_meshes",
    "read_vertex_values",
    "write_mesh",
    "write_vertex_values",
]
