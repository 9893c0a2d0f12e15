"""Bayesian symmetric tensor response regression: which nodes relate to a phenotype."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial.distance import squareform
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, counted
from neuromultiscale.memory import blocks, require_memory
from neuromultiscale.models.chains import Schedule, run_chains
from neuromultiscale.models.columns import as_table
from neuromultiscale.models.diagnostics import (
    Diagnostics,
    Verdict,
    diagnose,
    falls_short,
    warn_unless_converged,
)
from neuromultiscale.models.lowrank.design import learn_design
from neuromultiscale.models.lowrank.edges import regress_edges
from neuromultiscale.models.lowrank.networks import build_sampler
from neuromultiscale.models.lowrank.products import MOST_RANKS, Products
from neuromultiscale.models.lowrank.response import (
    STATISTICS,
    ResponseModel,
    as_responses,
    record_of,
)
from neuromultiscale.models.lowrank.restarts import pool_runs
from neuromultiscale.models.posterior import SELECTION_THRESHOLD
from neuromultiscale.models.settling import Settling
from neuromultiscale.models.validation import check_count
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.lowrank.network import NetworkRuns, NetworkSampler
from neuromultiscale.symmetric import edges_of

_SCHEDULE = Schedule(warmup=100, most=1200, kept=500)
_NEGLIGIBLE = 0.25  # Effects are rounded to so many standard errors before they are diagnosed.
_MOVES = 2400


def _products(draws: Any, predictor: int) -> Products:
    loadings, heights = (
        np.asarray(draws[name])[:, :, predictor] for name in ("loadings", "heights")
    )
    margins = np.concatenate([loadings * heights[..., None], loadings], axis=-1)
    return Products(margins, loadings.shape[-1:] * 2)


def _related(loadings: np.ndarray, in_use: np.ndarray) -> np.ndarray:
    """Whether each node has an effect on an edge that is in use. A node alone has none."""
    included = loadings.any(axis=-2)
    return included & (included.astype(np.float32) @ squareform(in_use.astype(np.float32)) > 0)


class NetworkResponseRegressor(ResponseModel):
    """Find which nodes of a connectome relate to a phenotype, and the effect on each edge.

    A predictor's effects are a symmetric matrix of low rank, in which a node's whole row is zero
    unless the node is related to it (Guha and Guhaniyogi 2021).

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
    progress : bool
        Show a progress bar, if there is a terminal.

    Attributes
    ----------
    node_probability_ : array of shape (n_predictors, n_nodes)
        That each node is related to each predictor. NaN for a node with no edge in use.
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
        they are multiplied.

    Examples
    --------
    >>> from neuromultiscale.datasets.responses import connectomes
    >>> cohort = connectomes(0, n_nodes=30, effect=0.5)
    >>> model = NetworkResponseRegressor(random_state=0).fit(cohort.X, cohort.Y)
    >>> (model.summary()["selected"] == cohort.related).all().item()
    True
    """

    def __init__(
        self,
        *,
        nodes: Any = None,
        covariates: Any = None,
        rank: int = 6,
        n_chains: int = 4,
        n_draws: int | None = None,
        n_moves: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.nodes = nodes
        self.covariates = covariates
        self.rank = rank
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_moves = n_moves
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("rank", self.rank, 1, MOST_RANKS)

    def _names(self, n_nodes: int) -> np.ndarray:
        names = pd.Index(range(1, n_nodes + 1) if self.nodes is None else self.nodes).map(str)
        if len(names) != n_nodes or names.has_duplicates:
            raise InputError(
                f"The matrices have {counted(n_nodes, 'node')}, but nodes holds "
                f"{counted(names.nunique(), 'different name')} in {len(names):,}."
            )
        return names.to_numpy(str)

    def _stored_parameters(self) -> dict[str, Any]:
        return super()._stored_parameters() | {"nodes": None if self.nodes is None else self.nodes_}

    def _run(
        self, sampler: NetworkSampler, names: list[str], cells: np.ndarray
    ) -> tuple[Draws, Diagnostics, int]:
        """Chains, or if they stay apart, runs. Also returns the runs' moves, or zero."""

        def watch(draws: Draws, predictor: int) -> np.ndarray:
            related = _related(draws["loadings"][:, :, predictor], sampler.noise.weight > 0)
            effects = _products(draws, predictor).watched(cells)
            return np.dstack([related, np.round(effects / _NEGLIGIBLE) * _NEGLIGIBLE])

        def watch_all(draws: Draws) -> np.ndarray:
            return np.dstack([watch(draws, predictor) for predictor in range(len(names))])

        if self.n_moves is None:
            draws, diagnostics, n_draws = run_chains(sampler, self._request(), _SCHEDULE, watch_all)
            if self.n_draws or not falls_short(*diagnostics).any():
                warn_unless_converged(diagnostics, n_draws)
                return draws, diagnostics, 0
        draws, settling, n_moves = pool_runs(self, NetworkRuns(sampler, _MOVES), names, watch)
        n_runs = self.n_chains * (draws["heights"].shape[1] // NetworkRuns.batch)
        return draws, Diagnostics(settling.r_hat, np.full(len(names), float(n_runs))), n_moves

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior given (subjects, terms) `X` and (subjects, nodes, nodes) matrices.

        The diagonal is ignored, and a matrix may fill only one triangle. Edges that have a
        missing value, or hardly vary, are left out. A `DataWarning` reports them.
        """
        self._check_parameters()
        table = as_table(X)
        Y = as_responses(y, len(table), "matrix")
        require_memory(
            Y.shape[1] ** 2 * (11 * len(Y) + 1000) + 30 * len(Y) ** 2,
            f"Fitting {counted(len(Y), 'subject')} by {counted(Y.shape[1], 'node')}",
            "Use an atlas with fewer parcels.",
        )
        design = learn_design(table, self.covariates)
        values = np.array(
            [edges_of(own, f"Y[{row}] ({table.index[row]})") for row, own in enumerate(Y)]
        )
        names = self._names(Y.shape[1])
        is_binary = bool(((values == 0) | (values == 1) | np.isnan(values)).all())
        edges = regress_edges(values, design, is_binary, rng := self._calibration_rng())
        training, in_use = record_of(edges.design, edges.separate, table), edges.separate.in_use
        sampler, units, inflation = build_sampler(edges, is_binary, self.rank, rng)
        cells = np.flatnonzero(~np.tri(len(names), dtype=bool))[in_use]
        p_values = edges.p_values
        del values, edges

        draws, diagnostics, n_moves = self._run(sampler, design.terms.names, cells)
        axes = "chain", "draw", "predictor"
        posterior = xr.Dataset(
            {
                "related": ((*axes, "node"), _related(draws["loadings"], in_use).astype(np.int8)),
                "loadings": ((*axes, "rank", "node"), draws["loadings"]),
                "heights": ((*axes, "rank"), draws["heights"]),
            },
            {"node": names},
        )
        training = training.assign(diagnostics.as_variables("watched")).assign(
            cell=("entry_in_use", cells),
            unit=(("predictor", "entry_in_use"), units[:, in_use]),
            p_value=("predictor", p_values),
            inflation=inflation,
            n_moves=n_moves,
            is_binary=int(is_binary),
        )
        self._finish(posterior, training)
        return self

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        self.nodes_, self.binary_ = posterior["node"].values.tolist(), bool(training["is_binary"])
        super()._adopt(posterior, training)
        self._ends = np.divmod(training["cell"].values, len(self.nodes_))
        has_data = np.isin(np.arange(len(self.nodes_)), self._ends)
        related = posterior["related"].values.mean(axis=(0, 1))
        self.p_value_ = training["p_value"].values
        self.node_probability_ = np.where(has_data, related, np.nan)

    def _verdict(self) -> Verdict:
        if not (n_moves := self._training["n_moves"].item()):
            return super()._verdict()
        r_hat, n_runs = Diagnostics.stored(self._training)
        return Settling(r_hat, 0 * r_hat).verdict(int(n_runs[0]), n_moves)

    def _draws(self, predictor: int) -> Iterator[np.ndarray]:
        cells, units = self._training["cell"].values, self._training["unit"].values[predictor]
        products, sizes = _products(self.posterior_, predictor), self.posterior_.sizes
        for block in blocks(cells.size, sizes["chain"] * sizes["draw"]):
            yield units[block] * products.at(cells[block])

    def _shaped(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        rows, columns = np.divmod(self._training["cell"].values, size := len(self.nodes_))
        shaped = np.full((len(values), size, size), elsewhere)
        shaped[:, rows, columns] = shaped[:, columns, rows] = values
        shaped[:, range(size), range(size)] = 0
        return shaped

    def _expected(self, predictor: np.ndarray) -> np.ndarray:
        return expit(predictor) if self.binary_ else predictor

    def predict_interval(self, X: Any, prob: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Bounds that hold each weighted edge of a new subject with probability `prob`."""
        check_is_fitted(self)
        if self.binary_:
            raise InputError("A binary edge is 0 or 1. For its probability, use predict.")
        return super().predict_interval(X, prob)

    def summary(self) -> pd.DataFrame:
        """A row for each predictor and node.

        `probability` is that of the node being related to the predictor, and `selected` means that
        it is at least 0.95. `strength` is the root sum of squares of the effects on its edges, and
        `sum` their sum. `chain_gap` is the largest difference between two chains' probabilities.
        """
        check_is_fitted(self)
        related = self.posterior_["related"].values
        index = pd.MultiIndex.from_product([self.predictors_, self.nodes_])
        columns = {
            "probability": self.node_probability_,
            "selected": self.node_probability_ >= SELECTION_THRESHOLD,
            "strength": np.linalg.norm(self.coef_, axis=-1),
            "sum": self.coef_.sum(axis=-1),
            "chain_gap": np.ptp(related.mean(axis=1), axis=0),
            **diagnose(1.0 * related.reshape(*related.shape[:2], -1))._asdict(),
        }
        table = pd.DataFrame({name: own.ravel() for name, own in columns.items()}, index)
        return table.rename_axis(["predictor", "node"]).reset_index()

    def edge_summary(self) -> pd.DataFrame:
        """A row for each predictor and edge in use.

        `selected` means that `sign_probability` is at least 0.95. `separate` is the estimate from
        that edge alone.
        """
        check_is_fitted(self)
        training, names, tables = self._training, np.array(self.nodes_), []
        for place, predictor in enumerate(self.predictors_):
            ends = {"node_1": names[self._ends[0]], "node_2": names[self._ends[1]]}
            table = pd.DataFrame({"predictor": predictor, **ends})
            for name in STATISTICS:
                table[name] = training[name].values[place]
            table["selected"] = table["sign_probability"] >= SELECTION_THRESHOLD
            tables.append(table.assign(separate=training["separate"].values[place]))
        return pd.concat(tables, ignore_index=True)

    def effect_unit(self) -> str:
        return f"Change in {'the log odds of an edge' if self.binary_ else 'edge weight'}"
