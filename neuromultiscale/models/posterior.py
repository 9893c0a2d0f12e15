"""Summaries of draws. Every function takes a (draws, ...) array."""

import numpy as np
import xarray as xr

from neuromultiscale.models.validation import check_between

# A region is selected when its sign is at least this probable.
SELECTION_THRESHOLD = 0.95


def pooled(draws: xr.DataArray) -> np.ndarray:
    """(chain, draw, ...) as (draws, ...)."""
    return draws.to_numpy().reshape(-1, *draws.shape[2:])


def tails(prob: float) -> tuple[float, float]:
    """The quantiles that bound a central interval."""
    check_between("prob", prob, 0, 1)
    return (1 - prob) / 2, (1 + prob) / 2


def interval(draws: np.ndarray, prob: float) -> tuple[np.ndarray, np.ndarray]:
    """The equal-tailed credible interval."""
    lower, upper = np.quantile(draws, tails(prob), axis=0)
    return lower, upper


def summarise(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Moments, the 95% interval, and the probabilities of inclusion and of the sign."""
    lower, upper = interval(draws, 0.95)
    sign_probability = np.maximum((draws > 0).mean(axis=0), (draws < 0).mean(axis=0))
    return {
        "mean": draws.mean(axis=0),
        "sd": draws.std(axis=0, ddof=1),
        "lower": lower,
        "upper": upper,
        "inclusion": (draws != 0).mean(axis=0),
        "sign_probability": sign_probability,
        "selected": sign_probability >= SELECTION_THRESHOLD,
    }


def activation_pattern(signals: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """The slope of each (subjects, signals) column on the fitted predictor (Haufe et al. 2014)."""
    centred = predictor - predictor.mean()
    squares = centred @ centred
    return centred @ signals / squares if squares > 0 else np.zeros(signals.shape[1])
