"""What every sampler shares: the runner, compilation, random streams and likelihoods."""
