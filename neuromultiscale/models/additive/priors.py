"""MONOMER's priors, as the additive sampler takes them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from neuromultiscale.models.additive.axes import Axis, build_terms
from neuromultiscale.samplers.additive.backfitting import Plan
from neuromultiscale.samplers.additive.outliers import far_out
from neuromultiscale.samplers.additive.pieces import EDGE, LINE, Shapes
from neuromultiscale.samplers.additive.runs import AdditiveSampler
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, Outcome
from neuromultiscale.samplers.partition.scales import Slab

# Widths are shares of a covariate's range. The widest edge is nearly a parabola or a line.
_WIDTHS = np.array([0, 0.006, 0.02, 0.05, 0.12, 0.25, 0.5, 1.0, 2.0])
SHAPES = {
    "smooth": Shapes(
        np.array([EDGE] * 9 + [LINE]), np.append(_WIDTHS, 0), np.array([3] + [1] * 8 + [2]) / 15
    ),
    "step": Shapes(np.array([EDGE]), np.zeros(1), np.ones(1)),
}
_MOST_PIECES, _ANOTHER = 50, 0.7  # The second is the prior odds of one more, once there are any.
_SLAB_SCALE, _WIDEST_SLAB, _VARIANCE_CUTS = 0.5, 10.0, 2.0


def positions(axis: Axis) -> np.ndarray:
    """From 0 to 1: halfway between the ordered bins' ranks and their values, to suit any skew."""
    values, counts = np.array(axis.values), np.array(axis.counts[: len(axis.values)])
    if len(values) < 2:
        return np.zeros(len(values))
    ranks = counts.cumsum() - counts / 2
    return ((ranks - ranks[0]) / np.ptp(ranks) + (values - values[0]) / np.ptp(values)) / 2


def _log_counts(axes: Sequence[Axis]) -> np.ndarray:
    """Every category can have a piece. A constant column has none."""
    most = [max(_MOST_PIECES, 2 * len(axis.categories)) * (len(axis.counts) > 1) for axis in axes]
    rows = np.full((len(axes), max(most) + 1), -np.inf)
    for row, own, axis in zip(rows, most, axes, strict=True):
        another = max(_ANOTHER, 1 - 1 / max(len(axis.categories), 1))
        weights = np.arange(own) * math.log(another)
        row[: own + 1] = [0, *(weights - logsumexp(weights) if own else [])]
    return rows


def monomer_sampler(
    axes: Sequence[Axis],
    bins: Sequence[np.ndarray],
    outcome: Outcome,
    edges: str,
    outliers: bool = True,
) -> AdditiveSampler:
    places = [positions(axis) for axis in axes]
    knots = [(place[1:] + place[:-1]) / 2 for place in places]
    is_gaussian = outcome.family == GAUSSIAN
    learns_noise = is_gaussian and math.isnan(outcome.known_variance)
    plan = Plan(
        _log_counts(axes),
        Slab(_SLAB_SCALE, math.inf if is_gaussian else _WIDEST_SLAB),
        _VARIANCE_CUTS * (learns_noise and len(axes) == 1),
        far_out(outcome.values)[: None if learns_noise and outliers else 0],
    )
    return AdditiveSampler(outcome, build_terms(axes, bins, places, knots, SHAPES[edges]), plan)
