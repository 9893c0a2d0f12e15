"""Simulated noise that is correlated in space."""

import numpy as np
from scipy import ndimage

# The field fills a box around the MNI brain. Lengths are in mm.
_CORNER = np.array([-96.0, -132.0, -78.0])
_SPACING = 6.0
_SHAPE = (33, 39, 33)
# Each Gaussian kernel has an SD, and a share of the variance.
_SCALES = ((6.0, 0.55), (14.0, 0.3), (35.0, 0.15))


def smooth_field(rng: np.random.Generator) -> np.ndarray:
    """Draw a random field of about unit variance, with fine, regional and broad fluctuations."""
    field = np.zeros(_SHAPE)
    impulse = np.zeros(_SHAPE)
    impulse[0, 0, 0] = 1
    for width, share in _SCALES:
        noise = ndimage.gaussian_filter(rng.standard_normal(_SHAPE), width / _SPACING, mode="wrap")
        kernel = ndimage.gaussian_filter(impulse, width / _SPACING, mode="wrap")
        field += noise * np.sqrt(share / (kernel**2).sum())
    return field


def sample_field(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Interpolate the field at MNI coordinates of shape (n_points, 3)."""
    indices = (points - _CORNER) / _SPACING
    return ndimage.map_coordinates(field, indices.T, order=1, mode="nearest")
