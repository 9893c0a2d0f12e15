"""Numba kernels: arrays and a random generator in, draws out."""
