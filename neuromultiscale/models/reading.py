"""What a fitted model's numbers mean, in the words that every output uses."""

from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import listing
from neuromultiscale.models.covariates import covariate_names
from neuromultiscale.models.points.estimator import PointModel

CORRECTIONS = (
    "Each level corrects the coarser ones, so an effect in one parcel also shows, diluted, in the "
    "regions that hold it, and among correlated parcels it may show only there."
)


def has_points(model: Any) -> bool:
    """Whether it was fitted on vertices, pixels or voxels, and not on an atlas's regions."""
    check_is_fitted(model)
    return isinstance(model, PointModel)


def learns_regions(model: Any) -> bool:
    check_is_fitted(model)
    return hasattr(model, "boundary_probability")


def corrections(model: Any) -> str:
    """How to read the levels."""
    if not has_points(model):
        return CORRECTIONS
    if not learns_regions(model):
        return (
            "The map is a sum of a few outer products, so an effect can leave faint stripes along "
            "the image's axes, and in a cross with another effect."
        )
    return (
        "Each level corrects the coarser ones. The first takes up any clear effect, large or "
        "small, so judge an effect's scale by its extent in the total."
    )


def region_meaning(model: Any) -> str:
    """How to read the rows of `summary`."""
    if not has_points(model):
        return CORRECTIONS
    return (
        "A region's value is the mean of the learned map over it, and may come from a small part "
        "of the region. The fit did not use the regions."
    )


def surest_first(summary: pd.DataFrame) -> pd.DataFrame:
    """By sign probability, and where that is the same, by how many SDs the mean is from zero."""
    ranked = summary.assign(z=summary["mean"].abs() / summary["sd"])
    return ranked.sort_values(["sign_probability", "z"], ascending=False).drop(columns="z")


def coefficient_unit(model: Any) -> str:
    link = getattr(model, "link_", None)
    return {"logit": "Log odds per unit", "probit": "Probits per unit"}.get(str(link), "Slope")


def edge_unit(model: Any) -> str:
    return f"Change in {'the log odds of an edge' if model.binary_ else 'edge weight'}"


def effect_unit(model: Any) -> str:
    if not hasattr(model, "classes_"):
        return "Change in the outcome"
    scale = "log odds" if model.link_ == "logit" else "probit"
    return f"Change in the {scale} of {model.positive_class_}"


def coefficient_meaning(model: Any) -> str:
    names = covariate_names(model.covariates)
    adjusted = f" Coefficients are adjusted for {listing(names)}." if names else ""
    if not hasattr(model, "classes_"):
        rise = "predict a higher outcome"
        return f"Where a coefficient is positive, higher map values {rise}.{adjusted}"
    positive = model.positive_class_
    negative = next(label for label in model.classes_.tolist() if label != positive)
    favour = f"favour {positive} over {negative}"
    return f"Where a coefficient is positive, higher map values {favour}.{adjusted}"
