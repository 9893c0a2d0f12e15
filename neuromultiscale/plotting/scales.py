"""Colour scales and their limits."""

from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, TwoSlopeNorm

from neuromultiscale.errors import InputError

Limits = tuple[float, float]

# These lack their darkest ends, which would hide outlines and shading.
DIVERGING = ListedColormap(colormaps["RdBu_r"](np.linspace(0.07, 0.93, 255)))
SEQUENTIAL = ListedColormap(colormaps["YlGnBu"](np.linspace(0, 0.8, 255)))

_MOST_RATIO = 10  # What spans less than a tenth of a colour scale looks like zero.


class SplitLimits(NamedTuple):
    """The limits of a map whose two parts need a scale each."""

    cortex: Limits
    subcortex: Limits


def _largest(values: np.ndarray) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def centred_limits(*values: np.ndarray) -> Limits:
    limit = _largest(np.concatenate(values)) or 1.0
    return -limit, limit


def brain_limits(values: np.ndarray, is_subcortical: np.ndarray | None) -> Limits | SplitLimits:
    """Centre one scale on zero, or two if one would hide the cortex or the subcortex.

    That happens when they are in different units, as thickness and volume are.
    """
    if is_subcortical is None:
        return centred_limits(values)
    parts = values[~is_subcortical], values[is_subcortical]
    smaller, larger = sorted(map(_largest, parts))
    if 0 < _MOST_RATIO * smaller < larger:
        return SplitLimits(*map(centred_limits, parts))
    return centred_limits(values)


def colour_scale(limits: Limits) -> ScalarMappable:
    low, high = limits
    if not low < high:
        raise InputError(f"The colour limits must rise, but they are {low} and {high}.")
    if low < 0 < high and low != -high:
        return ScalarMappable(TwoSlopeNorm(0, low, high), DIVERGING)
    return ScalarMappable(Normalize(low, high), DIVERGING if low == -high else SEQUENTIAL)
