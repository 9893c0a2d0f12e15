"""Arithmetic for kernels: vector lanes, Cholesky factors and random variates."""
