"""What every estimator shares: interfaces, validation, outcomes, base classes and storage."""
