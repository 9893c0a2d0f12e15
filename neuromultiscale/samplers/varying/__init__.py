"""Coefficients that vary under a multivariate Gaussian process."""
