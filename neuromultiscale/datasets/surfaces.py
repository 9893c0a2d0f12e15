"""Simulated rows whose coefficients vary over space and time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

FIXED_EFFECTS = {"z": 2.0, "x": -1.0, "intercept": 1.0}
_WAVES = 2000


class Surfaces(NamedTuple):
    X: pd.DataFrame  # `east`, `north` and `time` in the unit cube, and the predictors `z` and `x`.
    y: np.ndarray
    coefficients: pd.DataFrame  # Of `z` and the `intercept`, at each row.


def _process(places: np.ndarray, smoothness: float, rng: np.random.Generator) -> np.ndarray:
    """A Matern process of unit variance and range, as a sum of random waves."""
    frequencies = rng.standard_normal((places.shape[1], _WAVES))
    frequencies /= np.sqrt(rng.chisquare(2 * smoothness, _WAVES) / (2 * smoothness))
    phases, heights = rng.uniform(0, 2 * np.pi, _WAVES), rng.standard_normal(_WAVES)
    parts = np.array_split(places, len(places) // 1000 + 1)
    waves = np.concatenate([np.cos(part @ frequencies + phases) @ heights for part in parts])
    return waves * np.sqrt(2 / _WAVES)


def varying_surfaces(
    seed: int, n_rows: int = 3600, noise: float = 1.0, smoothness: float = 1.5
) -> Surfaces:
    """The two surfaces have SD 1 and correlation 0.5. The effect of `x` is the same everywhere."""
    rng = np.random.default_rng(seed)
    places = np.random.default_rng([seed, 1]).random((n_rows, 3))
    first, second = (
        _process(places / ranges, smoothness, rng) for ranges in ([0.4, 0.4, 1], [0.25, 0.25, 0.6])
    )
    slope = FIXED_EFFECTS["z"] + first
    intercept = FIXED_EFFECTS["intercept"] + 0.5 * first + np.sqrt(0.75) * second
    z, x, errors = rng.standard_normal((3, n_rows))
    X = pd.DataFrame(np.c_[places, z, x], columns=["east", "north", "time", "z", "x"])
    y = intercept + slope * z + FIXED_EFFECTS["x"] * x + noise * errors
    return Surfaces(X, y, pd.DataFrame({"z": slope, "intercept": intercept}))
