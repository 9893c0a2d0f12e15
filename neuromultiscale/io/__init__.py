"""Image files, tables and HCP folders, to and from arrays."""
