"""Labels plus a nested hierarchy."""
