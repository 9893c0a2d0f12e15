"""What a fitted model's numbers mean, in the words that every output uses."""

from typing import Any

import pandas as pd

CORRECTIONS = (
    "Each level corrects the coarser ones, so an effect in one parcel also shows, diluted, in the "
    "regions that hold it."
)


def surest_first(summary: pd.DataFrame) -> pd.DataFrame:
    """By sign probability, and where that is the same, by how many SDs the mean is from zero."""
    ranked = summary.assign(z=summary["mean"].abs() / summary["sd"])
    return ranked.sort_values(["sign_probability", "z"], ascending=False).drop(columns="z")


def coefficient_unit(model: Any) -> str:
    link = getattr(model, "link_", None)
    return {"logit": "Log odds per unit", "probit": "Probits per unit"}.get(str(link), "Slope")


def coefficient_meaning(model: Any) -> str:
    if not hasattr(model, "classes_"):
        return "Where a coefficient is positive, higher map values predict a higher outcome."
    positive = model.positive_class_
    negative = next(label for label in model.classes_.tolist() if label != positive)
    return f"Where a coefficient is positive, higher map values favour {positive} over {negative}."
