"""One path from `X` to a design: centring, categories, covariates and the places of points."""
