"""Regression of one outcome on a tensor, with coefficients of low rank."""
