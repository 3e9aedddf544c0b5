"""Triangle meshes and shapes in correspondence, in plain numpy and scipy."""
