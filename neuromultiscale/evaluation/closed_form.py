"""A permutation test of a hierarchy's parcels that refits no model.

Like the multiscale model, it looks for a diffuse effect, and for a focal one on any region, alone
or over a diffuse background. Each statistic is divided by its own spread under the outcome at
hand, so that classes whose maps differ only in their variance seldom pass for an effect.
"""

import warnings
from typing import cast

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.evaluation.associations import numeric_targets, region_means
from neuromultiscale.evaluation.diffuse import (
    SCALING_PERMUTATIONS,
    DiffuseFit,
    largest_normal_scores,
    stacked_maps,
    stacked_targets,
)
from neuromultiscale.evaluation.p_values import permutation_rng
from neuromultiscale.evaluation.plan import EvaluationPlan
from neuromultiscale.evaluation.samples import Sample, prepare_sample
from neuromultiscale.evaluation.strata import ROUNDING, split_into_strata
from neuromultiscale.models.core.interfaces import OnHierarchy
from neuromultiscale.models.core.outcomes import ORDERED
from neuromultiscale.parallel import one_blas_thread

_BACKGROUND = 2  # Among the variances of a diffuse fit, it is the one that is 0.3 of the noise's.


class _Statistics:
    """The evidence for a diffuse and a focal effect on one target, whichever rows it is given."""

    def __init__(self, sample: Sample, target: np.ndarray, means: np.ndarray) -> None:
        terms = sample.number_terms(np.arange(len(target)))
        columns = np.hstack([sample.maps / sample.maps.std(axis=0), means])
        self._strata = split_into_strata(sample.blocks, terms, target, columns)
        parcels, regions = np.split(stacked_maps(self._strata), [sample.maps.shape[1]], axis=1)
        self._diffuse = DiffuseFit(self._strata, parcels)
        axes = self._diffuse.axes
        fitted = axes * self._diffuse.fitted_shares[:, _BACKGROUND] @ (axes.T @ regions)
        self._regions = [(each, each**2) for each in (regions, regions - fitted)]

    def of(self, sources: np.ndarray) -> np.ndarray:
        """Turn (permutations, rows) into (permutations, statistics)."""
        targets = stacked_targets(self._strata, sources)
        squares = targets**2
        focal = [
            ((targets @ regions) ** 2 / (squares @ spreads).clip(ROUNDING**2)).max(axis=1)
            for regions, spreads in self._regions
        ]
        return np.column_stack([self._diffuse.evidence(targets), *focal])


def _sample(plan: EvaluationPlan) -> tuple[Sample, list[np.ndarray]]:
    settings = cast(OnHierarchy, plan.model)
    curves = "linear" if settings.covariate_model == "linear" else "spline"
    everyone = np.ones(len(plan.y), bool)
    with warnings.catch_warnings(action="ignore"):  # The model has reported on the data.
        design = settings.hierarchy, plan.model.covariate_names(), plan.nesting.as_groups()
        sample = prepare_sample(plan.rows(np.flatnonzero(everyone)), *design, curves, everyone)
        y = pd.Series(plan.y[sample.rows])
        if y.nunique() < 2:
            raise InputError("The outcome is the same in all rows that have every covariate.")
        if plan.outcome.labels:
            y = y.astype(int).astype(pd.CategoricalDtype(ordered=plan.outcome.kind == ORDERED))
        targets = list(numeric_targets(y, None).values())
    if len(sample.rows) < len(plan.y):
        lacking = counted(len(plan.y) - len(sample.rows), "row")
        report(f"Left out of the permutation test {lacking} without every covariate.")
    return sample, targets


def closed_form_statistics(plan: EvaluationPlan, count: int) -> np.ndarray:
    """Return the statistic of the data, and then of each permutation. The model has a hierarchy."""
    sample, targets = _sample(plan)
    means = region_means(sample)[1]
    n_rows = len(means)
    parts = []
    with one_blas_thread():
        for target in targets:
            statistics = _Statistics(sample, target, means)
            rng = permutation_rng(count, plan.seed)  # All classes get the same permutations.
            observed = statistics.of(np.arange(n_rows)[None])
            batches = sample.blocks.draw_batches(count + SCALING_PERMUTATIONS, means.shape[1], rng)
            parts.append(np.vstack([observed, *map(statistics.of, batches)]))
    return largest_normal_scores(np.hstack(parts))
