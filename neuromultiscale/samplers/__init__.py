"""The samplers take arrays and a random generator, and return posterior draws."""
