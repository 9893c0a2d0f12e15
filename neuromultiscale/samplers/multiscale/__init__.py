"""Posteriors on a known hierarchy of regions."""
