"""scikit-learn estimators, with a folder for each family of models."""
