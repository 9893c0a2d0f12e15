"""Honest scores: folds, baselines and permutations."""
