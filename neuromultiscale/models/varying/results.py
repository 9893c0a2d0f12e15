"""What is kept of the subsets' fits, and the posterior and predictions combined from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from neuromultiscale.errors import InputError
from neuromultiscale.memory import blocks
from neuromultiscale.models.core.states import FittedState
from neuromultiscale.models.inference.chains import ChainSample, SamplerSettings
from neuromultiscale.models.inference.diagnostics import ChainDiagnostics
from neuromultiscale.models.inference.summaries import STATISTICS, as_posterior, tails
from neuromultiscale.models.varying import parameters, work
from neuromultiscale.models.varying.combiners import combine_tempered
from neuromultiscale.models.varying.subsets import split
from neuromultiscale.models.varying.table import TableCoding
from neuromultiscale.samplers.varying.covariance import Rows, Structure
from neuromultiscale.samplers.varying.kriging import krige

_WORST_SUBSETS = 0.05  # This share of them may fall short: each has little weight.
_ROWS_AT_ONCE = 400_000  # New rows, times subsets.


@dataclass(frozen=True)
class VaryingState(FittedState):
    """A Gaussian process predicts from its training rows, so they are kept, standardised."""

    coding: TableCoding
    structure: Structure
    columns: np.ndarray  # The names of the columns of `X`.
    coordinates: np.ndarray  # (rows, the axes of one domain after another's)
    fixed: np.ndarray
    value: np.ndarray
    group: np.ndarray
    subset_of: np.ndarray
    parameters: np.ndarray  # (subset, chain, draw, parameter)
    effects: np.ndarray  # (subset, chain, draw, term)

    def subsets(self) -> list[work.Subset]:
        ends = np.cumsum([len(domain.columns) for domain in self.coding.domains])
        coords = tuple(np.split(self.coordinates, ends[:-1], axis=1))
        rows = Rows(coords, self.fixed, self.fixed[:, self.coding.varying], self.value, self.group)
        return as_subsets(rows, self.subset_of, self.structure)


def as_subsets(rows: Rows, subset_of: np.ndarray, structure: Structure) -> list[work.Subset]:
    parts = split(rows, subset_of)
    return [work.Subset(part, structure, len(subset_of) / len(part.values)) for part in parts]


def typical_worst(fits: list[ChainSample]) -> ChainDiagnostics:
    """Return each parameter's diagnostics in all but the worst few subsets."""
    r_hat = np.quantile([f.diagnostics.r_hat for f in fits], 1 - _WORST_SUBSETS, 0, method="higher")
    ess = np.quantile([f.diagnostics.ess for f in fits], _WORST_SUBSETS, 0, method="lower")
    return ChainDiagnostics(r_hat, ess, fits[0].diagnostics.n_draws)


def _combined(draws: np.ndarray, method: str, powers: np.ndarray) -> np.ndarray:
    """Combine (subset, chain, draw, parameter) into as many draws as one subset has.

    They are taken from each subset in turn, and given the moments of all the combined draws.
    """
    by_subset = draws.reshape(len(draws), -1, draws.shape[-1])
    combined = combine_tempered(by_subset, method, powers)
    parts = combined.reshape(-1, *by_subset.shape[1:])
    indices = np.arange(by_subset.shape[1])
    kept = parts[indices * len(parts) // indices.size, indices]
    ratio = np.divide(combined.std(0), kept.std(0), np.ones(kept.shape[1]), where=kept.std(0) > 0)
    return (combined.mean(axis=0) + (kept - kept.mean(axis=0)) * ratio).reshape(draws.shape[1:])


def combined_posterior(state: VaryingState, method: str) -> xr.Dataset:
    """The fixed effects are combined jointly, and so are the covariance's parameters."""
    coding = state.coding
    powers = len(state.subset_of) / np.bincount(state.subset_of)
    effects = state.effects @ coding.to_units.T
    effects[..., -1] += coding.centre
    unbounded = parameters.unbounded(state.parameters, coding, state.structure)
    covariance = parameters.bounded(_combined(unbounded, method, powers), state.structure)
    coef = _combined(effects, method, powers)
    variables = {"coef": (coef, "term"), "covariance": (covariance, "parameter")}
    names = parameters.parameter_names(coding, state.structure)
    return as_posterior(variables, term=coding.terms, parameter=names).assign_attrs(combine=method)


def _mixture_draws(moments: np.ndarray, count: int) -> np.ndarray:
    """Turn (subsets, 2, covariances, rows) means and SDs into (subsets, draws, rows)."""
    n_subsets, _, n_covariances, _ = moments.shape
    rng = np.random.default_rng(0)
    count -= count % (2 * n_covariances)
    scores = work.normal_scores(count, n_subsets, rng).T.reshape(n_subsets, n_covariances, -1, 1)
    draws = (moments[:, 0, :, None] + moments[:, 1, :, None] * scores).reshape(n_subsets, count, -1)
    orders = rng.permuted(np.tile(np.arange(count), (n_subsets, 1)), axis=1)
    return draws[np.arange(n_subsets)[:, None], orders]  # Consensus pairs the subsets' draws.


@dataclass(frozen=True)
class Predictive:
    """The subsets' predictions, which are combined for each new row on its own."""

    state: VaryingState
    method: str
    settings: SamplerSettings

    def summary(self, new: Rows, noisy: bool, centre: float, prob: float) -> pd.DataFrame:
        """Return the `STATISTICS` of each row in the user's units, with the noise or without."""
        quantiles = tails(prob)
        if prob > 0.9999:
            raise InputError(f"prob must be at most 0.9999, but it is {prob!r}.")
        n_draws = max(1000, round(5 / quantiles[0]))
        subsets = self.state.subsets()
        powers = np.array([subset.power for subset in subsets])
        picked = list(map(work.representative_draws, self.state.parameters))
        covariances = [np.resize(draws, max(map(np.shape, picked))) for draws in picked]
        size = _ROWS_AT_ONCE // len(subsets) + 1
        tables = []
        for start in range(0, len(new.fixed), size):
            batch = new.take(slice(start, start + size))
            pairs = zip(subsets, covariances, strict=True)
            tasks = ((*subset, draws, batch, noisy) for subset, draws in pairs)
            moments = np.array(work.each_subset(krige, tasks, "Predicting", self.settings))
            for block in blocks(len(batch.fixed), n_draws * len(subsets) // 4):
                draws = _mixture_draws(moments[..., block], n_draws)[..., None]
                draws = combine_tempered(draws, self.method, powers)[..., 0]
                draws = centre + self.state.coding.scale * draws
                lower, upper = np.quantile(draws, quantiles, axis=0, method="hazen")
                positive = (draws > 0).mean(axis=0)
                columns = draws.mean(axis=0), draws.std(axis=0), lower, upper
                tables.append(np.c_[*columns, np.maximum(positive, 1 - positive)])
        return pd.DataFrame(np.vstack(tables), columns=list(STATISTICS))
