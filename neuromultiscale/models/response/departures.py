"""Lets single edges depart from a network's low-rank effects.

Low rank suits a subnetwork. Alone, it shrinks an effect on a lone edge to nothing, and is sure of
tiny effects between the neighbours of a hub. Values are in the units of the network's sampler.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import expit, logit
from scipy.stats import median_abs_deviation

from neuromultiscale.samplers.lowrank.network import NetworkSampler

NEGLIGIBLE = 0.25  # In inflated standard errors.
_SLAB_RATIOS = np.geomspace(9, 9e4, 13)  # Of a departure's variance to that of an edge's error.
_N_RATES = 25
_MOST_RATE = 0.5
_LEAST_PROBABILITY = 0.01  # An edge that is less likely to depart is taken not to.


def _log_bayes_factor(z: np.ndarray, slab_ratio: float) -> np.ndarray:
    return 0.5 * (z**2 * slab_ratio / (1 + slab_ratio) - np.log1p(slab_ratio))


def _log_likelihood(evidence: np.ndarray, rate: float) -> np.ndarray:
    """Return each edge's log likelihood over that with no departure, from its log Bayes factor."""
    return np.logaddexp(np.log1p(-rate), np.log(rate) + evidence)


def _learn_prior(z: np.ndarray) -> tuple[float, float]:
    """Find the share of edges that depart, and the slab's ratio, by marginal maximum likelihood.

    At least one edge is expected to depart, so that one clear edge can be found.
    """
    rates = np.geomspace(1 / z.size, _MOST_RATE, _N_RATES)
    likelihoods = {}
    for ratio in _SLAB_RATIOS:
        evidence = _log_bayes_factor(z, ratio)
        for rate in rates:
            likelihoods[rate, ratio] = _log_likelihood(evidence, rate).sum()
    return max(likelihoods, key=likelihoods.__getitem__)


def _shared_shift(errors: np.ndarray) -> np.ndarray:
    """Return the part of each of the (predictors, edges) errors that their median explains.

    Not every edge shares the noise that moves the median. Subtracting all of it from one that does
    not would make a departure, so no error is moved away from zero, or past it.
    """
    median = np.median(errors, axis=1, keepdims=True)
    return errors.clip(median.clip(max=0), median.clip(min=0))


@dataclass(frozen=True)
class EdgeDepartures:
    """A spike and slab on what the low-rank part leaves of each edge's estimate."""

    estimate: np.ndarray  # (predictors, edges in use), less their part of a shared shift.
    error_sd: np.ndarray  # (edges in use,)
    can_depart: np.ndarray  # (predictors, edges in use)
    departure_rate: np.ndarray  # (predictors,)
    slab_ratio: np.ndarray  # (predictors,)

    @classmethod
    def learn(
        cls, sampler: NetworkSampler, variance: float, low_rank: np.ndarray
    ) -> "EdgeDepartures":
        """`low_rank` is that part's posterior mean, and `variance` that of an error of weight 1.

        Shared noise is allowed for by the errors' median and robust SD. Its patterns are not used,
        since one can be a noisy subject's matrix, which the stored estimates would then give away.
        """
        in_use = sampler.noise.weight > 0
        weight = sampler.noise.weight[in_use]
        estimate = sampler.estimates[:, in_use]
        errors = (estimate - low_rank) * np.sqrt(weight)
        estimate = estimate - _shared_shift(errors) / np.sqrt(weight)
        spread = median_abs_deviation(errors, axis=1, scale="normal").max()
        error_sd = np.sqrt(max(variance, spread**2) / weight)
        z = (estimate - low_rank) / error_sd
        rates, ratios = np.transpose([_learn_prior(row) for row in z])
        log_odds = logit(rates)[:, None] + np.array(list(map(_log_bayes_factor, z, ratios)))
        return cls(estimate, error_sd, expit(log_odds) >= _LEAST_PROBABILITY, rates, ratios)

    def node_support(
        self, low_rank: np.ndarray, predictor: int, incidence: sparse.csc_array
    ) -> np.ndarray:
        """Return the probability that each node's edges can depart, given the low-rank mean.

        If every edge could, a node with many edges would have some departure whatever its data
        said. So a node may have none at all, which brings its prior odds of having any down to
        even. `incidence` is (nodes, edges in use).
        """
        rate = self.departure_rate[predictor]
        z = (self.estimate[predictor] - low_rank) / self.error_sd
        evidence = _log_bayes_factor(z, self.slab_ratio[predictor])
        chance_of_any = 1 - (1 - rate) ** incidence.sum(axis=1)
        prior = 0.5 / np.maximum(chance_of_any, 0.5)
        log_odds = logit(prior) + incidence @ _log_likelihood(evidence, rate)
        return expit(log_odds)

    def added_to(
        self, low_rank: np.ndarray, predictor: int, block: slice, rng: Generator
    ) -> np.ndarray:
        """Draw departures given the low-rank part's (draws, edges of the block), and add them."""
        columns = self.can_depart[predictor, block]
        error_sd = self.error_sd[block][columns]
        z = (self.estimate[predictor, block][columns] - low_rank[:, columns]) / error_sd
        ratio = self.slab_ratio[predictor]
        log_odds = logit(self.departure_rate[predictor]) + _log_bayes_factor(z, ratio)
        departs = rng.random(z.shape) < expit(log_odds)
        shrinkage = ratio / (1 + ratio)
        effects = low_rank.copy()
        effects[:, columns] += departs * error_sd * rng.normal(shrinkage * z, np.sqrt(shrinkage))
        return effects
