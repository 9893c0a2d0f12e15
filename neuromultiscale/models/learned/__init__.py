"""What the Voronoi and the functional estimators share: regions learned from the data."""
