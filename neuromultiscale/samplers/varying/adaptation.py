"""Fits a proposal to the posterior by rounds of importance sampling, which pool their draws.

A chain sticks wherever the proposal is too thin, so every choice here errs on the wide side.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from neuromultiscale.samplers.varying.posterior import Posterior
from neuromultiscale.samplers.varying.proposal import Proposal, component, floored

LEAST_ROUNDS = 3
MOST_ROUNDS = 9
_EM_STEPS = 3
_USUAL_COMPONENTS = 6
_EXPLORATION = 1.1  # The rounds draw from a proposal that is this much wider.
_INFLATION = 1.2  # It multiplies the variances that the draws show.
_DRAWS_PER_PARAMETER = 2.0  # A component's earlier shape counts as so many effective draws.
_CHAINS_SHARE = 0.7
_WIDE_SHARE = 0.04
_FIRST_SHARE = 0.15


def draws_per_round(posterior: Posterior) -> int:
    return 40 + 8 * posterior.mean.size


def _refitted(earlier: Proposal, draws: np.ndarray, weights: np.ndarray) -> Proposal:
    """Make steps of weighted EM. A component with few draws stays near its earlier self."""
    mixture = earlier
    for _ in range(_EM_STEPS):
        shares = softmax(mixture.log_parts(draws), axis=0) * weights + 1e-100
        totals = shares.sum(axis=1)
        shares /= totals[:, None]
        rates = 1 / (1 + _DRAWS_PER_PARAMETER * draws.shape[1] * (shares**2).sum(axis=1))[:, None]
        centres = rates * shares @ draws + (1 - rates) * earlier.centres
        gaps = draws - centres[:, None]
        scales = gaps.mT * (_INFLATION * rates * shares)[:, None] @ gaps
        scales += (1 - rates[..., None]) * earlier.factors @ earlier.factors.mT
        mixture = Proposal(floored(totals), centres, np.linalg.cholesky(scales))
    return mixture


def _widest(first: Proposal, draws: np.ndarray, weights: np.ndarray) -> Proposal:
    """Make one component that spans all the weighted draws, with room to spare."""
    mean = weights @ draws
    scale = 2 * (draws - mean).T * weights @ (draws - mean)
    return component(
        mean, np.linalg.cholesky(scale + 0.1 * first.factors[-1] @ first.factors[-1].T)
    )


def adapt(
    posterior: Posterior,
    first: Proposal,
    n_rounds: int,
    rng: Generator,
    chains: np.ndarray | None = None,
) -> Proposal:
    """Improve a proposal, which keeps a share of the result.

    `chains` are (chain, draw, parameter) draws that fell short. They dwell where it is too thin.
    """
    fitted = proposal = first
    used = []
    draws = np.empty((0, posterior.mean.size))
    densities = np.empty(0)
    for _ in range(n_rounds):
        used.append(replace(proposal, factors=_EXPLORATION * proposal.factors))
        new = used[-1].draw(draws_per_round(posterior), rng)
        draws = np.vstack([draws, new])
        densities = np.append(densities, [posterior.log_density(draw) for draw in new])
        offered = np.logaddexp.reduce([each.log_density(draws) for each in used])
        weights = softmax(densities - offered).clip(1e-100, len(draws) ** -0.5)
        weights /= weights.sum()
        points = draws
        if chains is not None:
            points = np.vstack([draws, *chains])
            count = len(points) - len(draws)
            weights = np.append(
                (1 - _CHAINS_SHARE) * weights, np.full(count, _CHAINS_SHARE / count)
            )
        if chains is not None or fitted.weights.size < _USUAL_COMPONENTS:
            neglect = softmax(np.log(weights) - proposal.log_density(points) / 2)
            centre = rng.choice(points, p=neglect)
            shape = fitted.factors[fitted.log_parts(centre[None]).argmax()]
            fitted = fitted.mixed_with(component(centre, shape), 0.1)
        fitted = _refitted(fitted, points, weights)
        proposal = fitted.mixed_with(_widest(first, points, weights), _WIDE_SHARE)
        proposal = proposal.mixed_with(first, _FIRST_SHARE)
    return proposal
