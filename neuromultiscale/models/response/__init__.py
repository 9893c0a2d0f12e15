"""Models in which the brain is the response: a series of images, or a connectome."""
