"""Simulated noise that is correlated in space."""

import numpy as np
from scipy import ndimage

# A box around the MNI brain, in mm.
_CORNER, _SPACING, _SHAPE = np.array([-96.0, -132.0, -78.0]), 6.0, (33, 39, 33)
# The SD of each Gaussian kernel in mm, and its share of the variance.
_SCALES = ((6.0, 0.55), (14.0, 0.3), (35.0, 0.15))


def smooth_field(rng: np.random.Generator) -> np.ndarray:
    """A random field of about unit variance, with fine, regional and broad fluctuations."""
    field, impulse = np.zeros(_SHAPE), np.zeros(_SHAPE)
    impulse[0, 0, 0] = 1
    for width, share in _SCALES:
        noise = ndimage.gaussian_filter(rng.standard_normal(_SHAPE), width / _SPACING, mode="wrap")
        kernel = ndimage.gaussian_filter(impulse, width / _SPACING, mode="wrap")
        field += noise * np.sqrt(share / (kernel**2).sum())
    return field


def sample_field(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Its values at (points, 3) MNI coordinates."""
    return ndimage.map_coordinates(
        field, ((points - _CORNER) / _SPACING).T, order=1, mode="nearest"
    )
