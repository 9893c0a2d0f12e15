"""Simulated cohorts and problems with known truth."""
