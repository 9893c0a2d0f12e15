"""Bayesian symmetric tensor response regression: which nodes relate to a phenotype."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, stats
from scipy.spatial.distance import squareform
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, counted
from neuromultiscale.memory import require_memory
from neuromultiscale.models.core.states import Diagnostics
from neuromultiscale.models.core.validation import check_count
from neuromultiscale.models.design.columns import as_table
from neuromultiscale.models.inference.chains import Schedule, run_chains
from neuromultiscale.models.inference.diagnostics import diagnose
from neuromultiscale.models.inference.outer_products import MOST_RANKS, OuterProducts
from neuromultiscale.models.inference.summaries import Bounds, as_posterior, summarise
from neuromultiscale.models.response.base import EffectSummary, ResponseEstimator, ResponseState
from neuromultiscale.models.response.departures import NEGLIGIBLE, EdgeDepartures
from neuromultiscale.models.response.design import LeastSquares, ResponseDesign, as_responses
from neuromultiscale.models.response.edges import network_sampler, regress_edges
from neuromultiscale.models.response.screening import screen_networks
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.lowrank.network import NetworkRuns, NetworkSampler
from neuromultiscale.symmetric import edges_of
from neuromultiscale.thresholds import INTERVAL_PROBABILITY, SELECTION_THRESHOLD

_SCHEDULE = Schedule(warmup=100, most=1200, kept=500)
_LEAST_STRENGTH = 1.0  # Of a related node: the root sum of its squared effects, in standard errors.
_MOVES = 2400


def _products(draws: Draws | xr.Dataset, predictor: int) -> OuterProducts:
    loadings = np.asarray(draws["loadings"])[:, :, predictor]
    heights = np.asarray(draws["heights"])[:, :, predictor]
    margins = np.concatenate([loadings * heights[..., None], loadings], axis=-1)
    return OuterProducts(margins, loadings.shape[-1:] * 2)


def _included(loadings: np.ndarray, in_use: np.ndarray) -> np.ndarray:
    """Say whether the low-rank part touches an edge in use of each node. A node alone has none."""
    included = loadings.any(axis=-2)
    return included & (included.astype(np.float32) @ squareform(in_use.astype(np.float32)) > 0)


@dataclass(frozen=True)
class EdgeEffects:
    """The `Effects` on a network's edges."""

    n_nodes: int
    cell: np.ndarray  # Each edge in use, counted through the matrix in C order.
    unit: np.ndarray  # (predictors, edges), which takes an effect to the user's units.
    departures: EdgeDepartures | None  # Models from files of formats 1 to 4 have none.

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(self.cell, self.n_nodes)

    def _blocks(
        self, draws: Draws | xr.Dataset, predictor: int
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield each block of edges and its (draws, edges) effects, the same at every call."""
        products = _products(draws, predictor)
        rng = np.random.default_rng(predictor)
        for block in products.blocks(self.cell.size):
            effects = products.at(self.cell[block])
            if self.departures is not None:
                effects = self.departures.added_to(effects, predictor, block, rng)
            yield block, effects

    def draws(self, posterior: xr.Dataset, predictor: int) -> Iterator[np.ndarray]:
        for block, effects in self._blocks(posterior, predictor):
            yield self.unit[predictor, block] * effects

    def related(
        self, draws: Draws, predictor: int, weight: np.ndarray, low_rank: np.ndarray
    ) -> np.ndarray:
        """Say, by (chain, draw, node), whether the effects on a node's edges are not negligible.

        `low_rank` is that part's posterior mean. Departures count as far as the node supports them.
        """
        assert self.departures is not None
        places = np.concatenate(self.ends), np.tile(np.arange(self.cell.size), 2)
        shape = self.n_nodes, self.cell.size
        incidence = sparse.csc_array((np.ones(2 * self.cell.size), places), shape)

        def strength(effects: EdgeEffects) -> np.ndarray:
            blocks = effects._blocks(draws, predictor)
            parts = (incidence[:, block] @ (weight[block] * part**2).T for block, part in blocks)
            return np.sqrt(sum(parts)).T

        total = strength(self)
        support = self.departures.node_support(low_rank, predictor, incidence)
        can_depart = np.random.default_rng([predictor, 1]).random(total.shape) < support
        if not can_depart.all():
            total = np.where(can_depart, total, strength(replace(self, departures=None)))
        return (total > _LEAST_STRENGTH).reshape(*draws["loadings"].shape[:2], -1)

    def summaries(self, posterior: xr.Dataset, predictor: int) -> Iterator[pd.DataFrame]:
        """An effect of negligible size counts for neither sign."""
        for block, effects in self._blocks(posterior, predictor):
            table = pd.DataFrame(summarise(self.unit[predictor, block] * effects))
            shares = (effects > NEGLIGIBLE).mean(axis=0), (effects < -NEGLIGIBLE).mean(axis=0)
            yield table.assign(sign_probability=np.maximum(*shares))

    def shaped(self, values: np.ndarray, elsewhere: float = np.nan) -> np.ndarray:
        rows, columns = self.ends
        shaped = np.full((len(values), self.n_nodes, self.n_nodes), elsewhere)
        shaped[:, rows, columns] = shaped[:, columns, rows] = values
        shaped[:, np.eye(self.n_nodes, dtype=bool)] = 0
        return shaped


@dataclass(frozen=True)
class NetworkResponseState(ResponseState):
    effects: EdgeEffects
    p_value: np.ndarray
    is_binary: bool


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkResponseRegressor(ResponseEstimator[NetworkResponseState]):
    """Find which nodes of a connectome relate to a phenotype, and the effect on each edge.

    A predictor's effects are a symmetric matrix of low rank, in which a node's whole row is zero
    unless the node is related to it (Guha and Guhaniyogi 2021). Single edges may depart from it.

    `fit(X, Y)` takes (subjects, terms) and (subjects, nodes, nodes). If every edge is 0 or 1,
    effects are in log odds. A column of text is compared with its first label in sorted order.

    Parameters
    ----------
    nodes : sequence of str, optional
        Their names. By default they are numbered from 1.
    covariates : list of str, optional
        Columns of `X` to adjust each edge for. Numbers enter linearly.
    rank : int
        The most outer products in a predictor's effects.
    n_chains : int
    n_draws : int, optional
        For each chain. By default the chains run until they agree, and up to 500 of each are kept.
    n_moves : int, optional
        Pool independent runs of so many sweeps, as `TensorResponseRegressor` does. By default that
        is done only if the chains stay apart.
    random_state : int, optional
        Fixes the result, whatever `n_jobs` is.
    n_jobs : int
        Chains that run at once, in threads. -1 uses every core.
    progress, predict_only : bool
        As in `MultiscaleRegressor`.

    Attributes
    ----------
    node_probability_ : array of shape (n_predictors, n_nodes)
        That each node is related to each predictor, which means that the root sum of squares of its
        edges' effects exceeds a standard error. NaN for a node with no edge in use.
    p_value_ : array of shape (n_predictors,)
        Of a permutation test that the predictor relates to no edge at all. It also sees an effect
        on the whole network, such as on its density, that singles out no node.
    coef_ : array of shape (n_predictors, n_nodes, n_nodes)
        The posterior mean effect on each edge. Zero on the diagonal, and on edges left out.
    intercept_ : array of shape (n_nodes, n_nodes)
    predictors_, nodes_ : list of str
    binary_ : bool
    inflation_ : float
        The factor on the error variance that allows for noise that edges share.
    converged_ : bool
    diagnostics_ : dict
        The `worst_r_hat` and `least_ess` of the nodes, and of up to 300 edges for each predictor.
        If runs were pooled, it is as in `MonomerRegressor`.
    posterior_ : xarray.Dataset
        Draws of whether each node is `related`. The `loadings` and `heights` mean nothing until
        they are multiplied, which gives the low-rank part of the effects.

    Examples
    --------
    >>> import neuromultiscale as nms
    >>> from neuromultiscale.datasets.responses import connectomes
    >>> cohort = connectomes(0, n_nodes=30, effect=0.5)
    >>> model = nms.NetworkResponseRegressor(random_state=0).fit(cohort.X, cohort.Y)
    >>> (model.summary()["selected"] == cohort.related).all().item()
    True
    """

    nodes: Any = None
    rank: int = 6

    state_type = NetworkResponseState

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior.

        Edges that have a missing value, or hardly vary, are left out, and so are subjects with
        an outlying matrix, or with a code such as -999 for a predictor. A `DataWarning` lists them.

        Parameters
        ----------
        X : DataFrame or array of shape (n_subjects, n_terms)
        y : array of shape (n_subjects, n_nodes, n_nodes)
            The diagonal is ignored, and a matrix may fill only one triangle.

        Returns
        -------
        self
        """
        self._check_parameters()
        check_count("rank", self.rank, 1, MOST_RANKS)
        table = as_table(X)
        Y = as_responses(y, len(table), "matrix")
        n_nodes = Y.shape[1]
        needed = n_nodes**2 * (11 * len(Y) + 1000) + 30 * len(Y) ** 2
        job = f"Fitting {counted(len(Y), 'subject')} by {counted(n_nodes, 'node')}"
        require_memory(needed, job, "Use an atlas with fewer parcels.")
        values = np.array([edges_of(Y[n], f"Y[{n}] ({table.index[n]})") for n in range(len(Y))])
        nodes = self._node_names(n_nodes)
        table, values = screen_networks(table, values, self.covariate_names(), nodes)
        design = ResponseDesign.learn(table, self.covariate_names(), are_subjects=True)
        is_binary = bool(((values == 0) | (values == 1) | np.isnan(values)).all())
        rng = self._calibration_rng()
        edges = regress_edges(values, design, is_binary, rng)
        sampler, units, inflation, edge_inflation = network_sampler(
            edges, is_binary, self.rank, rng
        )
        design, separate, p_values = edges[:3]
        del values, edges

        cells = np.flatnonzero(~np.tri(n_nodes, dtype=bool))[separate.in_use]
        draws, diagnostics = self._sample(sampler, design.names, cells)

        predictors = range(design.n_predictors)
        low_rank = np.array([_products(draws, index).moments(cells)[0] for index in predictors])
        departures = EdgeDepartures.learn(sampler, edge_inflation / inflation, low_rank)
        effects = EdgeEffects(n_nodes, cells, units[:, separate.in_use], departures)
        weight = sampler.noise.weight[separate.in_use]
        related = [effects.related(draws, index, weight, low_rank[index]) for index in predictors]
        variables = {
            "related": (np.stack(related, axis=2).astype(np.int8), "predictor", "node"),
            "loadings": (draws["loadings"], "predictor", "rank", "node"),
            "heights": (draws["heights"], "predictor", "rank"),
        }
        posterior = as_posterior(variables, node=nodes, predictor=design.names)
        statistics = EffectSummary.of(effects, posterior)
        shared = diagnostics, LeastSquares.of(design, separate, table), effects, statistics
        state = NetworkResponseState(*shared, inflation, p_values, is_binary)
        return self.restore(posterior, state)

    def _node_names(self, n_nodes: int) -> np.ndarray:
        names = pd.Index(range(1, n_nodes + 1) if self.nodes is None else self.nodes).map(str)
        if len(names) != n_nodes or names.has_duplicates:
            raise InputError(
                f"The matrices have {counted(n_nodes, 'node')}, but nodes holds "
                f"{counted(names.nunique(), 'different name')} in {len(names):,}."
            )
        return names.to_numpy(str)

    def _sample(
        self, sampler: NetworkSampler, names: list[str], cells: np.ndarray
    ) -> tuple[Draws, Diagnostics]:
        """Run chains, and if they stay apart, pool independent runs instead."""

        def monitor(draws: Draws, predictor: int) -> np.ndarray:
            included = _included(draws["loadings"][:, :, predictor], sampler.noise.weight > 0)
            effects = _products(draws, predictor).monitored(cells)
            return np.dstack([included, np.round(effects / NEGLIGIBLE) * NEGLIGIBLE])

        def monitor_all(draws: Draws) -> np.ndarray:
            return np.dstack([monitor(draws, predictor) for predictor in range(len(names))])

        if self.n_moves is None:
            sample = run_chains(sampler, self._sampler_settings(), _SCHEDULE, monitor_all)
            if self.n_draws or sample.diagnostics.converged:
                sample.diagnostics.warn(sample.chain_length)
                return sample.draws, sample.diagnostics
        return self._pool_runs(partial(NetworkRuns, sampler), _MOVES, names, monitor)

    def _stored_parameters(self) -> dict[str, Any]:
        return super()._stored_parameters() | {"nodes": None if self.nodes is None else self.nodes_}

    def restore(self, posterior: xr.Dataset, state: NetworkResponseState) -> Self:
        self.nodes_ = posterior["node"].values.tolist()
        self.binary_ = bool(state.is_binary)
        self.p_value_ = state.p_value
        has_data = np.isin(np.arange(len(self.nodes_)), state.effects.ends)
        related = posterior["related"].values.mean(axis=(0, 1))
        self.node_probability_ = np.where(has_data, related, np.nan)
        return super().restore(posterior, state)

    def _expected(self, predictor: np.ndarray) -> np.ndarray:
        return expit(predictor) if self.binary_ else predictor

    def predict_interval(self, X: Any, prob: float = INTERVAL_PROBABILITY) -> Bounds:
        check_is_fitted(self)
        if self.binary_:
            raise InputError("A binary edge is 0 or 1. For its probability, use predict.")
        return super().predict_interval(X, prob)

    def effect_unit(self) -> str:
        """Say what an effect on an edge is measured in.

        Returns
        -------
        str
        """
        check_is_fitted(self)
        return f"Change in {'the log odds of an edge' if self.binary_ else 'edge weight'}"

    def summary(self) -> pd.DataFrame:
        """Summarise how each node relates to each predictor.

        Returns
        -------
        DataFrame with a row for each `predictor` and `node`
            `probability` is that of the node being related to the predictor, and `selected` means
            that it is at least 0.95. `strength` is the root sum of squares of the effects on its
            edges, and `sum` their sum. `chain_gap` is the largest difference between two chains'
            probabilities, and `r_hat` and `ess` diagnose them.
        """
        check_is_fitted(self)
        related = self.posterior_["related"].values
        diagnostics = diagnose(1.0 * related.reshape(*related.shape[:2], -1))
        columns = {
            "probability": self.node_probability_,
            "selected": self.node_probability_ >= SELECTION_THRESHOLD,
            "strength": np.linalg.norm(self.coef_, axis=-1),
            "sum": self.coef_.sum(axis=-1),
            "chain_gap": np.ptp(related.mean(axis=1), axis=0),
            "r_hat": diagnostics.r_hat,
            "ess": diagnostics.ess,
        }
        index = pd.MultiIndex.from_product([self.predictors_, self.nodes_])
        table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
        return table.rename_axis(["predictor", "node"]).reset_index()

    def edge_summary(self) -> pd.DataFrame:
        """Summarise each predictor's effect on each edge in use.

        Returns
        -------
        DataFrame with a row for each `predictor`, `node_1` and `node_2`
            The posterior `mean`, `sd`, `lower`, `upper` and `sign_probability`; whether the edge is
            `selected`, which means that the sign has probability 0.95 or more; and the `separate`
            estimate from that edge alone, with its standard error `separate_se` and the p value of
            its t test after Benjamini and Hochberg's correction, `separate_p_fdr`. An effect within
            a quarter of a standard error of zero counts for neither sign.
        """
        check_is_fitted(self)
        state = self._state
        n_predictors, n_edges = state.statistics.mean.shape
        first, second = np.tile(np.array(self.nodes_)[np.array(state.effects.ends)], n_predictors)
        columns = {"predictor": np.repeat(self.predictors_, n_edges), "node_1": first}
        columns["node_2"] = second
        columns |= {name: values.ravel() for name, values in asdict(state.statistics).items()}
        columns["selected"] = columns["sign_probability"] >= SELECTION_THRESHOLD
        fits = state.least_squares
        separate = fits.separate[:n_predictors]
        errors = np.outer(np.sqrt(fits.inverse.diagonal()[:n_predictors]), fits.noise_sd)
        p_values = 2 * stats.t.sf(abs(separate) / errors, fits.n_spare)
        columns["separate"] = separate.ravel()
        columns["separate_se"] = errors.ravel()
        columns["separate_p_fdr"] = stats.false_discovery_control(p_values, axis=1).ravel()
        return pd.DataFrame(columns)
