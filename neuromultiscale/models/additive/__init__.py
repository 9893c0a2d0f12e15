"""Sums of curves over covariates: MONOMER and free-knot regression."""
