"""What the models of curves over covariates share."""
