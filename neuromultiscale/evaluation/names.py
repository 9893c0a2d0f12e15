"""Metrics and models, as a reader should see them."""

METRICS = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "concordance": "Concordance",
    "log_loss": "Log loss",
    "r2": "R\u00b2",
    "r": "Pearson's r",
    "mae": "Mean absolute error",
    "mae_steps": "Mean absolute error in steps",
}
LOSSES = {"log_loss", "mae", "mae_steps"}
BASELINES = ("ridge", "lasso")
# These begin the names of the fits to one of several maps, and to all but one.
ONLY = "only_"
WITHOUT = "without_"
BMMS = "bmms"  # It is the modular posterior, as a companion of the joint one.
_LABELS = {
    "covariates": "Covariates alone",
    "monomer": "MONOMER",
    "parafac": "PARAFAC",
    BMMS: "BM&Ms",
}
# The coarser fits that are scored under a model's name come from this one.
_CUT_FROM = {"multiscale": BMMS}


def model_label(model: str, is_joint: bool = False) -> str:
    """`is_joint` says that coarser levels are joint fits, as they are for over two classes."""
    if model.startswith((ONLY, WITHOUT)):
        subset, _, map_name = model.partition("_")
        return f"{subset.capitalize()} {map_name}"
    family, cut, level = model.partition("_to_")
    if cut:
        source = family if is_joint else _CUT_FROM.get(family, family)
        return f"{model_label(source)}, down to {level}"
    return _LABELS.get(model, model.capitalize())


def ladder(models: list[str]) -> list[str]:
    """Order the models from chance up through the levels to our model, and then the baselines."""
    ours, *others = models
    steps = [model for model in others if model not in BASELINES]
    return [*steps, ours, *(model for model in others if model in BASELINES)]
