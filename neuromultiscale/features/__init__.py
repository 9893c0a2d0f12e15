"""Maps to predictors, and back."""
