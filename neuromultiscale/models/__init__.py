"""scikit-learn estimators, and summaries of their posteriors."""
