"""Regression on the regions of a known hierarchy."""
