"""The methods paragraphs of the studies in which the brain is the response."""

from typing import Any

import numpy as np

from neuromultiscale import __version__
from neuromultiscale.errors import counted, listing
from neuromultiscale.features.runs import Run
from neuromultiscale.models.lowrank.edges import PERMUTATIONS
from neuromultiscale.study.options import ActivationOptions
from neuromultiscale.study.report.methods import cited


def activation_methods(
    model: Any, run: Run, options: ActivationOptions, seed: int
) -> tuple[str, list[str]]:
    facts, nuisance = model.diagnostics_, listing(["an intercept", *run.nuisance], 40)
    return cited(
        f"We modelled {counted(len(run.X), 'volume')} (repetition time {run.tr:g} s) in "
        f"{counted(np.isfinite(model.intercept_).sum(), 'voxel')}, with the regressors "
        f"{listing(model.predictors_, 40)} convolved with the {options.hrf} response in nilearn.",
        f"Each voxel had its own noise variance and nuisance terms: {nuisance}.",
        f"We fitted a tensor response regression after Guhaniyogi and Spencer 2021 with "
        f"neuromultiscale {__version__}. Each map was a sum of at most {model.rank_} outer "
        "products of windowed margins under a stick-breaking prior, corrected voxel by voxel at "
        "its edges.",
        f"Errors were AR(1) with a shared coefficient ({model.ar_:.3f}). Their variance was "
        f"multiplied by {model.inflation_:.2f} to allow for spatial correlation, as measured on "
        "sham regressors.",
        f"We pooled {facts['least_ess']:,.0f} independent runs of {facts['n_moves']:,} sweeps "
        f"(seed {seed}); R-hat between their middles and ends was at most "
        f"{facts['worst_r_hat']:.3f}.",
        "A voxel was selected if the posterior probability of its sign was at least 0.95.",
    )


def _sampling(model: Any, seed: int) -> str:
    r_hat, size, n_moves = (
        model.diagnostics_.get(k) for k in ("worst_r_hat", "least_ess", "n_moves")
    )
    if n_moves:
        return (
            f"We pooled {size:.0f} independent runs of {n_moves:,} sweeps (seed {seed}); R-hat "
            f"between their middles and ends was at most {r_hat:.3f}."
        )
    return (
        f"We ran {counted(model.n_chains, 'chain')} (seed {seed}); the largest R-hat was "
        f"{r_hat:.3f}, and the smallest bulk effective sample size {size:.0f} "
        "(Vehtari et al. 2021)."
    )


def connectome_methods(model: Any, record: dict[str, Any]) -> tuple[str, list[str]]:
    edges = "binary" if model.binary_ else "weighted"
    adjusted = f", adjusting for {listing(record['covariates'], 40)}" * bool(record["covariates"])
    return cited(
        f"We regressed the {edges} networks ({counted(len(model.nodes_), 'node')}) of "
        f"{counted(record['n_subjects'], 'subject')} on {listing(model.predictors_, 40)}"
        f"{adjusted}.",
        "Subjects were treated as independent, and weighted by the noise that the predictors "
        "foretold, with their leverage bounded.",
        f"We fitted a symmetric tensor response regression after Guha and Guhaniyogi 2021 with "
        f"neuromultiscale {__version__}, of rank at most {model.rank}, with a spike-and-slab prior "
        "on each node.",
        "Each edge entered through the discriminant estimate of its log odds ratio."
        if model.binary_
        else "Each edge had its own intercept and noise variance.",
        f"The error variance was multiplied by {model.inflation_:.2f} to allow for correlation "
        "between edges, as measured on sham predictors.",
        _sampling(model, record["seed"]),
        "A node was selected if its posterior probability was at least 0.95.",
        f"The network as a whole was tested by {PERMUTATIONS} permutations and as many sign "
        "flips of each predictor, net of the other terms, with the sum of squared partial "
        "correlations as the statistic; the larger p value is reported.",
    )
