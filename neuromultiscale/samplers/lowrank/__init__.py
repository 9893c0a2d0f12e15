"""Coefficients that are sums of outer products: of a tensor predictor, response, or network."""
