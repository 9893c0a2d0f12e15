"""Runs the joint posterior and its coarser models, and restores the user's units."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from neuromultiscale.models.core.outcomes import CLASS, UNORDERED, ScaledOutcome
from neuromultiscale.models.inference.chains import (
    ChainSample,
    SamplerSettings,
    run_chains,
)
from neuromultiscale.models.inference.modules import module_posterior
from neuromultiscale.models.multiscale.backgrounds import background_shares
from neuromultiscale.models.multiscale.candidates import Candidates
from neuromultiscale.models.multiscale.findings import FindingRow, FocalDraws, find
from neuromultiscale.models.multiscale.joint import JointRegression
from neuromultiscale.models.multiscale.levels import ParcelDesign
from neuromultiscale.models.multiscale.priors import SCHEDULE
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.several_maps import MAP_LEVEL
from neuromultiscale.thresholds import SHARED_EFFECT

_BY_MODULE = "fixed", "variance", "group_variance"


class JointFit(NamedTuple):
    sample: ChainSample
    posterior: xr.Dataset
    findings: list[FindingRow]
    finding_class: list[int]
    twin: np.ndarray


def _finding_rows(
    regression: JointRegression, of_classes: list[Draws], parcels: ParcelDesign, scale: float
) -> tuple[list[FindingRow], list[int]]:
    """Name each finding's regions, and number their classes.

    Effects are for one SD of a candidate before adjustment.
    """
    candidates = regression.candidates
    names = "focal", "focal_mean", "focal_sd"
    focal = [FocalDraws(*(np.concatenate(draws[name]) for name in names)) for draws in of_classes]
    rows = []
    classes = []
    findings = find(focal, regression.columns, candidates.is_bilateral)
    listed = [rival.candidate for rivals in findings for rival in rivals]
    unit = scale / regression.sd
    unit[listed] *= parcels.sd_of(candidates.regions[:, listed])
    for number, rivals in enumerate(findings, 1):
        for candidate, sign, share, probability, sizes, class_number in rivals:
            is_bilateral = bool(candidates.is_bilateral[candidate])
            effect, lower, upper = (unit[candidate] * sizes).tolist()
            summary = sign, share, probability, effect, lower, upper
            for region in candidates.regions[:, [candidate]].indices:
                level = str(parcels.region_level[region])
                name = str(parcels.region_name[region])
                rows.append(FindingRow(number, level, name, is_bilateral, *summary))
                classes.append(class_number)
    return rows, classes


def _possible_twins(candidates: Candidates, focal: np.ndarray) -> np.ndarray:
    """Give each region its twin, if the two may have focal effects of one sign, or else itself."""
    pairs = candidates.twin_regions
    on_regions = candidates.regions @ np.concatenate(focal).T
    is_shared = on_regions[pairs[:, 0]] * on_regions[pairs[:, 1]] > 0
    pairs = pairs[is_shared.mean(axis=1) > SHARED_EFFECT]
    twin = np.arange(len(on_regions))
    twin[pairs] = pairs[:, ::-1]
    return twin


def _on_last_level(coef: np.ndarray, parcels: ParcelDesign, n_levels: int) -> np.ndarray:
    """Add each region's coefficient to the regions inside it, on the last level of a model."""
    members = parcels.levels[n_levels - 1].membership
    holds = (parcels.membership[:, : coef.shape[-1]].T @ members).toarray() > 0
    return coef @ holds


def _posterior(
    modules: list[Draws], parcels: ParcelDesign, y: ScaledOutcome, class_number: int
) -> xr.Dataset:
    """Each module is a fit of its own, and the last is the whole model."""
    coefs = [module["regions"] * y.scale for module in modules]
    coarser = enumerate(coefs[-len(parcels.levels) : -1], 1)
    totals = [_on_last_level(coef, parcels, n_levels) for n_levels, coef in coarser]
    shifts = [np.zeros_like(modules[0]["fixed"])] * (len(modules) - len(parcels.levels))
    for total, level in zip(totals, parcels.levels, strict=False):
        shifts.append(total @ (parcels.taken_out @ level.membership).T)
    shifts.append(coefs[-1] @ (parcels.taken_out @ parcels.membership).T)
    stacked = (np.stack([module[name] for module in modules], axis=2) for name in _BY_MODULE)
    fixed, variance, of_groups = stacked
    names = [level.name for level in parcels.levels]
    posterior = module_posterior(
        fixed,
        variance,
        np.stack(shifts, axis=2),
        parcels.adjustment,
        y,
        names,
        of_groups,
        class_number,
    )

    whole = modules[-1]
    posterior["coef"] = ("chain", "draw", "region"), coefs[-1] / parcels.region_unit
    coarse_coef = np.concatenate([coefs[-1][..., :0], *totals], axis=2)
    coarse_coef /= parcels.region_unit[: coarse_coef.shape[-1]]
    posterior["coarse_coef"] = ("chain", "draw", "coarse_region"), coarse_coef
    variances = y.scale**2 * whole["parts"]
    posterior["focal_variance"] = ("chain", "draw", "level"), variances[..., :-2]
    posterior["diffuse_variance"] = ("chain", "draw"), variances[..., -2]
    posterior["explained_variance"] = ("chain", "draw"), variances[..., -1]
    posterior["background_ratio"] = ("chain", "draw"), whole["ratio"]
    posterior["n_focal"] = ("chain", "draw"), whole["n_focal"]
    if "thresholds" in whole:
        thresholds = np.stack([module["thresholds"] for module in modules], axis=2)
        posterior["threshold"] = ("chain", "draw", "module", "cut"), thresholds
    posterior["region"] = parcels.region_labels
    return posterior


def _of_all_classes(posteriors: list[xr.Dataset], labels: list[Any]) -> xr.Dataset:
    """Stack them, and measure the intercepts and the covariates' effects from the classes' mean.

    Focal effects are measured from the median class. Their slopes on the covariates therefore
    leave one shift in every class, which changes no probability but would pass for an effect.
    """
    posterior = xr.concat(posteriors, CLASS).transpose("chain", "draw", CLASS, ...)
    posterior[CLASS] = np.array(labels, str)
    for name in ("intercept", "covariate_coef"):
        if name in posterior:
            posterior[name] = posterior[name] - posterior[name].mean(CLASS)
    return posterior


def _monitored(draws: Draws) -> np.ndarray:
    """Return each region's coefficient, for one class after another, and any thresholds."""
    regions = draws["regions"]
    if regions.ndim == 4:
        return np.concatenate(np.moveaxis(regions, 2, 0), axis=2)
    if "thresholds" in draws:
        return np.concatenate([regions, draws["thresholds"]], axis=2)
    return regions


def _split_classes(draws: Draws, y: ScaledOutcome) -> list[Draws]:
    if y.kind != UNORDERED:
        return [draws]
    return [{name: each[:, :, k] for name, each in draws.items()} for k in range(y.n_classes)]


def fit_joint(
    parcels: ParcelDesign, y: ScaledOutcome, settings: SamplerSettings, n_sweeps: int
) -> JointFit:
    """Sample the whole model until it converges, and then as many draws of each coarser one.

    Those end at the covariates or at a level. The levels' only predict, so they are not thinned.
    """
    settings = settings._replace(random_state=settings.seed())  # No model repeats another's stream.
    n_levels = len(parcels.levels)
    shares = background_shares(parcels, y)
    regression = JointRegression(parcels, y, shares, n_levels, n_sweeps)
    sample = run_chains(regression, settings, SCHEDULE, _monitored)
    whole = _split_classes(sample.draws, y)
    findings = _finding_rows(regression, whole, parcels, y.scale)
    twin = [_possible_twins(regression.candidates, draws["focal"]) for draws in whole]
    del regression

    n_draws = sample.draws["regions"].shape[1]
    settings = settings._replace(n_draws=n_draws, progress=False, predict_only=True)
    modules = []
    for last in range(0 if parcels.adjustment.coding.covariates else 1, n_levels):
        coarser = JointRegression(parcels, y, shares, last, 1 if last else n_sweeps)
        modules.append(_split_classes(run_chains(coarser, settings, SCHEDULE, _monitored).draws, y))
    of_classes = enumerate(zip(*modules, whole, strict=True))
    posterior, *others = (_posterior(list(draws), parcels, y, k) for k, draws in of_classes)
    if y.classes and others:
        posterior = _of_all_classes([posterior, *others], y.classes.labels)
    if parcels.maps:
        ratio = posterior["background_ratio"]
        posterior["map_background_ratio"] = ratio * xr.DataArray(shares, {MAP_LEVEL: parcels.maps})
    return JointFit(sample, posterior, *findings, np.concatenate(twin))
