"""Which vertex or voxel each column is, and the standard mesh."""
