"""Simulated rows whose coefficients vary over space and time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

FIXED_EFFECTS = {"z": 2.0, "x": -1.0, "intercept": 1.0}
_WAVES = 2000


class Surfaces(NamedTuple):
    X: pd.DataFrame  # It has `east`, `north` and `time` in the unit cube, and `z` and `x`.
    y: np.ndarray
    coefficients: pd.DataFrame  # It has those of `z` and the `intercept`, at each row.


def _process(coords: np.ndarray, smoothness: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a Matern process of unit variance and range, as a sum of random waves."""
    frequencies = rng.standard_normal((coords.shape[1], _WAVES))
    frequencies /= np.sqrt(rng.chisquare(2 * smoothness, _WAVES) / (2 * smoothness))
    phases = rng.uniform(0, 2 * np.pi, _WAVES)
    heights = rng.standard_normal(_WAVES)
    batches = np.array_split(coords, len(coords) // 1000 + 1)
    waves = np.concatenate([np.cos(batch @ frequencies + phases) @ heights for batch in batches])
    return waves * np.sqrt(2 / _WAVES)


def varying_surfaces(
    seed: int, n_rows: int = 3600, noise: float = 1.0, smoothness: float = 1.5
) -> Surfaces:
    """The two surfaces have SD 1 and correlation 0.5. The effect of `x` is the same everywhere."""
    rng = np.random.default_rng(seed)
    coords = np.random.default_rng([seed, 1]).random((n_rows, 3))
    first = _process(coords / [0.4, 0.4, 1], smoothness, rng)
    second = _process(coords / [0.25, 0.25, 0.6], smoothness, rng)
    slope = FIXED_EFFECTS["z"] + first
    intercept = FIXED_EFFECTS["intercept"] + 0.5 * first + np.sqrt(0.75) * second
    z, x, errors = rng.standard_normal((3, n_rows))
    X = pd.DataFrame(np.c_[coords, z, x], columns=["east", "north", "time", "z", "x"])
    y = intercept + slope * z + FIXED_EFFECTS["x"] * x + noise * errors
    return Surfaces(X, y, pd.DataFrame({"z": slope, "intercept": intercept}))
