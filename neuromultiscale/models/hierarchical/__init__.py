"""What the estimators on a known hierarchy share."""
