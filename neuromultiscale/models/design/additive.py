"""MONOMER's priors, and runs of the additive sampler.

The additive estimators use them, and so does every brain model, for its numeric covariates.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from neuromultiscale.models.design.bins import Bins
from neuromultiscale.models.inference import runs
from neuromultiscale.models.inference.chains import SamplerSettings
from neuromultiscale.samplers.additive.backfitting import Plan
from neuromultiscale.samplers.additive.outliers import outlier_candidates
from neuromultiscale.samplers.additive.pieces import EDGE, LINE, Shapes, Terms
from neuromultiscale.samplers.additive.runs import AdditiveSampler
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, Outcome
from neuromultiscale.samplers.core.slab import Slab

Arrays = Sequence[np.ndarray]  # One for each covariate.

# Widths are shares of a covariate's range. The widest edge is nearly a parabola or a line.
_WIDTHS = np.array([0, 0.006, 0.02, 0.05, 0.12, 0.25, 0.5, 1.0, 2.0])
_WEIGHTS = np.array([3] + [1] * 8 + [2]) / 15
SHAPES = {
    "smooth": Shapes(np.array([EDGE] * 9 + [LINE]), np.append(_WIDTHS, 0), _WEIGHTS),
    "step": Shapes(np.array([EDGE]), np.zeros(1), np.ones(1)),
}
SLAB_SCALE = 0.5
LEAST_MOVES = 60  # That a user may ask for.
_MOST_PIECES = 50
_ODDS_OF_ANOTHER = 0.7  # Of one more piece a priori, once there are any.
_WIDEST_SLAB = 10.0
_VARIANCE_CUTS = 2.0
_OUTLIER_MARGIN = 1.5  # In ranges of the other outcomes.
# Curves keep gaining small pieces long after their shape is clear, so this is twice what maps get.
_MAX_GAIN = 0.02


def _padded(rows: Arrays, width: int) -> np.ndarray:
    return np.array([np.pad(np.asarray(row, float), (0, width - len(row))) for row in rows])


def build_terms(
    covariates: Sequence[Bins], bin_of: Arrays, positions: Arrays, knots: Arrays, shapes: Shapes
) -> Terms:
    """The straight piece rises by 1 over three SDs, so that it is about as large as an edge."""
    shares = []
    lines = []
    for bins in covariates:
        counts = np.array(bins.counts[: bins.n_ordered])
        shares.append(counts / max(counts.sum(), 1))
        centred = np.array(bins.values) - shares[-1] @ bins.values
        lines.append(centred / (3 * np.sqrt(shares[-1] @ centred**2) or 1))
    n_knots = np.array(list(map(len, knots)))
    n_ordered = np.array([bins.n_ordered for bins in covariates])
    n_bins = np.array([bins.n_bins for bins in covariates])
    position, line, share = (_padded(rows, n_bins.max()) for rows in (positions, lines, shares))
    knot = _padded(knots, n_knots.max())
    indices = np.array(bin_of, np.uint16)
    return Terms(indices, position, line, share, knot, n_knots, n_ordered, n_bins, shapes)


def _log_count_priors(covariates: Sequence[Bins]) -> np.ndarray:
    """Every category can have a piece. A constant column has none."""
    limits = [max(_MOST_PIECES, 2 * len(c.categories)) if c.n_bins > 1 else 0 for c in covariates]
    rows = np.full((len(covariates), max(limits) + 1), -np.inf)
    for row, most, bins in zip(rows, limits, covariates, strict=True):
        odds = max(_ODDS_OF_ANOTHER, 1 - 1 / max(len(bins.categories), 1))
        weights = np.arange(most) * math.log(odds)
        row[: most + 1] = [0, *(weights - logsumexp(weights) if most else [])]
    return rows


def learns_noise(outcome: Outcome) -> bool:
    return outcome.family == GAUSSIAN and math.isnan(outcome.known_variance)


def outlier_margin(allowed: bool, noise_variance: float | None) -> float:
    """A sampler that models outliers needs them far out, but they must not set the scale."""
    if not allowed:
        return math.inf
    return _OUTLIER_MARGIN if noise_variance is None else 0.0


def possible_outliers(outcome: Outcome, allowed: bool) -> np.ndarray:
    """Return the subjects whose errors may be outliers."""
    return outlier_candidates(outcome.values)[: None if allowed and learns_noise(outcome) else 0]


def monomer_sampler(
    covariates: Sequence[Bins], bin_of: Arrays, outcome: Outcome, edges: str, outliers: bool
) -> AdditiveSampler:
    positions = [bins.positions for bins in covariates]
    knots = [(position[1:] + position[:-1]) / 2 for position in positions]
    terms = build_terms(covariates, bin_of, positions, knots, SHAPES[edges])
    slab = Slab(SLAB_SCALE, math.inf if outcome.family == GAUSSIAN else _WIDEST_SLAB)
    variance_cuts = _VARIANCE_CUTS if learns_noise(outcome) and len(covariates) == 1 else 0.0
    candidates = possible_outliers(outcome, outliers)
    plan = Plan(_log_count_priors(covariates), slab, variance_cuts, candidates)
    return AdditiveSampler(outcome, terms, plan)


def sample_curves(
    sampler: AdditiveSampler, settings: SamplerSettings, n_moves: int | None
) -> runs.RunSample:
    """Unless `n_moves` is given, double the runs' length until curves and fit stop drifting."""
    n_terms, n_subjects = sampler.terms.bins.shape
    # A covariate's turn passes over the subjects, so with many of them more moves cost little.
    moves_per_turn = min(12 + n_subjects // 250, 100)
    first_moves = n_moves or max(6000 // n_terms, 600, 30 * moves_per_turn)
    moves_per_turn = min(moves_per_turn, math.ceil(first_moves / 30))
    n_sweeps = math.ceil(first_moves / moves_per_turn / 2)
    plan = sampler.plan._replace(n_sweeps=n_sweeps, n_moves=moves_per_turn)
    n_runs = settings.n_draws or runs.runs_per_chain(settings)
    chains = settings.start(sampler._replace(plan=plan, n_runs=n_runs))
    end = settings.draw(chains, n_runs, "Warming up")

    def double(moves: np.ndarray) -> runs.RunSample:
        nonlocal end
        halfway = end
        end = settings.draw(chains, n_runs, "Sampling")
        late, early = (np.concatenate(draws["curves"])[:, None] for draws in (end, halfway))
        r_hat = runs.drift(late, early, pooled=True)
        gain = runs.gain(end["deviance"].reshape(-1, 1), halfway["deviance"].reshape(-1, 1))
        return end, runs.RunDiagnostics(r_hat, gain, moves, len(late), _MAX_GAIN)

    return runs.lengthen_runs(double, np.array([first_moves]), 0 if n_moves else 4, growth=2)
