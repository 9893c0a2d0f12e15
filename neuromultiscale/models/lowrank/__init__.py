"""The parts of the three models whose coefficients are sums of outer products."""
