"""From options and files to a cohort and an estimator."""
