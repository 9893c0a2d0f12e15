"""Regression whose coefficients vary over space and time, fitted in subsets."""
