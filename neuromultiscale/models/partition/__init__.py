"""Regression on regions that are learned: Voronoi cells, or the steps of a curve."""
