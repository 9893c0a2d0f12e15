"""How long to sample, whether the draws have converged, and what they say."""
