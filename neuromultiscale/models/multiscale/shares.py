"""How much of what the brain explains is focal at each level, and how much is diffuse."""

import numpy as np
import pandas as pd
import xarray as xr

from neuromultiscale.models.inference.summaries import interval, pooled


def variance_shares(posterior: xr.Dataset) -> pd.DataFrame:
    """The parts are correlated, so a share is a part's variance over the sum of their variances."""
    levels = posterior["level"].values.tolist()
    parts = np.column_stack(
        [pooled(posterior[f"{part}_variance"]) for part in ("focal", "diffuse")]
    )
    explaining = parts[parts.any(axis=1)] if parts.any() else np.full_like(parts, np.nan)
    shares = explaining / explaining.sum(axis=1, keepdims=True)
    lower, upper = interval(shares)
    columns = {
        "part": ["focal"] * len(levels) + ["diffuse"],
        "level": [*levels, levels[-1]],
        "share": shares.mean(axis=0),
        "lower": lower,
        "upper": upper,
        "probability": (parts > 0).mean(axis=0),
    }
    return pd.DataFrame(columns)
