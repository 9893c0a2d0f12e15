"""What is kept of the subsets' fits, and the posterior and predictions combined from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from neuromultiscale.errors import InputError
from neuromultiscale.memory import blocks
from neuromultiscale.models.core.states import FittedState
from neuromultiscale.models.inference.chains import ChainSample, SamplerSettings
from neuromultiscale.models.inference.diagnostics import ChainDiagnostics
from neuromultiscale.models.inference.summaries import STATISTICS, Bounds, as_posterior, tails
from neuromultiscale.models.varying import parameters, work
from neuromultiscale.models.varying.combiners import POOLING, combine_tempered
from neuromultiscale.models.varying.subsets import split
from neuromultiscale.models.varying.table import TableCoding
from neuromultiscale.samplers.varying.covariance import Rows, Structure
from neuromultiscale.samplers.varying.kriging import Regressions, krige, krige_mean
from neuromultiscale.thresholds import INTERVAL_PROBABILITY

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

    @property
    def powers(self) -> np.ndarray:
        return len(self.subset_of) / np.bincount(self.subset_of)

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
    powers = state.powers
    effects = state.effects @ coding.to_units.T
    effects[..., -1] += coding.centre
    unbounded = parameters.unbounded(state.parameters, coding, state.structure)
    covariance = parameters.bounded(_combined(unbounded, method, powers), state.structure)
    coef = _combined(effects, method, powers)
    variables = {"coef": (coef, "term"), "covariance": (covariance, "parameter")}
    names = parameters.parameter_names(coding, state.structure)
    return as_posterior(variables, term=coding.terms, parameter=names).assign_attrs(combine=method)


class _Mixtures:
    """Evenly spread draws from each subset's mixture of normals, which has one for each covariance.

    Moments are (subsets, 2, covariances, rows): the means, and then the SDs.
    """

    def __init__(self, n_subsets: int, n_covariances: int, count: int) -> None:
        rng = np.random.default_rng(0)
        count -= count % (2 * n_covariances)
        scores = work.normal_scores(count, n_subsets, rng).T
        self.scores = scores.reshape(n_subsets, n_covariances, -1).copy()
        self.orders = rng.permuted(np.tile(np.arange(count), (n_subsets, 1)), axis=1)

    def draws(self, moments: np.ndarray) -> np.ndarray:
        """Return (rows, subsets, draws)."""
        means, sds = np.ascontiguousarray(moments.transpose(1, 3, 0, 2))
        draws = sds[..., None] * self.scores
        draws += means[..., None]
        return draws.reshape(len(draws), *self.orders.shape)

    def moved(self, moments: np.ndarray, method: str, powers: np.ndarray) -> np.ndarray:
        """Combine the moments, for a method that only shifts and scales each subset's draws.

        Two draws with a subset's mean and SD show what it would do to all of them.
        """
        centres = moments[:, :1].mean(axis=2, keepdims=True)
        centred = np.concatenate([moments[:, :1] - centres, moments[:, 1:]], axis=1)
        squares = (self.scores**2).mean(axis=-1, keepdims=True)
        sds = np.sqrt((centred[:, 0] ** 2 + centred[:, 1] ** 2 * squares).mean(axis=1))
        pairs = centres[:, 0] + sds[:, None] * [[-1], [1]]
        moved = combine_tempered(pairs[..., None], method, powers).reshape(pairs.shape)
        centred *= (np.ptp(moved, axis=1) / np.where(sds > 0, 2 * sds, 1))[:, None, None]
        centred[:, 0] += moved.mean(axis=1, keepdims=True)
        return centred

    def combined(
        self, moments: np.ndarray, method: str, powers: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield the combined (rows, draws), in order of size, for a few rows at a time."""
        is_pooled = method in POOLING or len(powers) == 1
        if is_pooled and len(powers) > 1:
            moments = self.moved(moments, method, powers)
        for block in blocks(moments.shape[-1], self.orders.size * (32 if is_pooled else 1)):
            draws = self.draws(moments[..., block])
            if not is_pooled:  # Consensus pairs the subsets' draws, so their order must be random.
                draws = np.take_along_axis(draws, self.orders[None], axis=-1)
                draws = combine_tempered(draws.transpose(1, 2, 0)[..., None], method, powers)[
                    ..., 0
                ].T
            draws = draws.reshape(len(draws), -1)
            draws.sort()
            yield draws


def _bounds(ordered: np.ndarray, prob: float) -> np.ndarray:
    """Return the (rows, 2) ends of the central intervals of sorted draws, by Hazen's rule."""
    ranks = np.array(tails(prob)) * ordered.shape[1] - 0.5
    below = ranks.astype(int)
    return ordered[:, below] + (ranks - below) * (ordered[:, below + 1] - ordered[:, below])


@dataclass(frozen=True)
class Predictive:
    """The subsets' predictions in the user's units, which are combined for each new row alone.

    Attributes
    ----------
    centre
        It is added to every prediction.
    """

    state: VaryingState
    method: str
    settings: SamplerSettings
    centre: float

    def _each_subset(
        self, task: Callable[..., np.ndarray], new: Rows, last_arguments: Sequence[Any]
    ) -> Iterator[list[np.ndarray]]:
        """Yield every subset's predictions, for a batch of rows at a time."""
        subsets = self.state.subsets()
        covariances = list(map(work.representative_draws, self.state.parameters))
        size = _ROWS_AT_ONCE // len(subsets) + 1
        for start in range(0, len(new.fixed), size):
            batch = new.take(slice(start, start + size))
            given = zip(subsets, covariances, last_arguments, strict=True)
            tasks = ((*subset, draws, batch, last) for subset, draws, last in given)
            yield work.each_subset(task, tasks, "Predicting", self.settings)

    def _draws(self, new: Rows, noisy: bool, prob: float) -> Iterator[np.ndarray]:
        """Yield sorted (rows, draws), with enough draws for an interval of this probability."""
        least_tail = tails(prob)[0]
        if prob > 0.9999:
            raise InputError(f"prob must be at most 0.9999, but it is {prob!r}.")
        for parts in self._each_subset(krige, new, [noisy] * len(self.state.effects)):
            moments = self.state.coding.scale * np.array(np.broadcast_arrays(*parts))
            moments[:, 0] += self.centre
            mixtures = _Mixtures(len(moments), moments.shape[2], max(1000, round(5 / least_tail)))
            yield from mixtures.combined(moments, self.method, self.state.powers)

    def mean(self, new: Rows, regressions: Sequence[Regressions | None]) -> np.ndarray:
        """Return each new outcome's mean. Only consensus needs the variances for that."""
        if self.method == "consensus":
            draws = self._draws(new, True, INTERVAL_PROBABILITY)
            return np.concatenate([batch.mean(axis=1) for batch in draws])
        means = [np.mean(parts, 0) for parts in self._each_subset(krige_mean, new, regressions)]
        return self.centre + self.state.coding.scale * np.concatenate(means)

    def interval(self, new: Rows, prob: float) -> Bounds:
        """Return the bounds of each new outcome."""
        bounds = np.vstack([_bounds(draws, prob) for draws in self._draws(new, True, prob)])
        return bounds[:, 0], bounds[:, 1]

    def summary(self, new: Rows, prob: float) -> pd.DataFrame:
        """Return the `STATISTICS` of each row's fitted value."""
        tables = []
        for draws in self._draws(new, False, prob):
            positive = (draws > 0).mean(axis=1)
            columns = draws.mean(axis=1), draws.std(axis=1), _bounds(draws, prob)
            tables.append(np.c_[*columns, np.maximum(positive, 1 - positive)])
        return pd.DataFrame(np.vstack(tables), columns=list(STATISTICS))
