"""Metrics and models, as a reader should see them."""

METRICS = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "log_loss": "Log loss",
    "r2": "R\u00b2",
    "mae": "Mean absolute error",
}
LOSSES = {"log_loss", "mae"}
BMMS = "bmms"  # It is the modular posterior, as a companion of the joint one.
_LABELS = {
    "covariates": "Covariates alone",
    "monomer": "MONOMER",
    "parafac": "PARAFAC",
    BMMS: "BM&Ms",
}
# The coarser fits that are scored under a model's name come from this one.
_CUT_FROM = {"multiscale": BMMS}


def model_label(model: str) -> str:
    family, cut, level = model.partition("_to_")
    if cut:
        return f"{model_label(_CUT_FROM.get(family, family))}, down to {level}"
    return _LABELS.get(model, model.capitalize())


def ladder(models: list[str]) -> list[str]:
    """Order the models from chance up through the levels to our model, and then the baselines."""
    ours, ridge, lasso, *steps = models
    return [*steps, ours, ridge, lasso]
