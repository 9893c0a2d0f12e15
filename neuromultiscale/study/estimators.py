"""From flags to an estimator."""

from typing import Any

from neuromultiscale.errors import InputError, listing
from neuromultiscale.models.multiscale import MultiscaleClassifier, MultiscaleRegressor
from neuromultiscale.models.parafac import ParafacClassifier, ParafacRegressor
from neuromultiscale.models.voronoi import VoronoiClassifier, VoronoiRegressor
from neuromultiscale.study.cohort import Cohort
from neuromultiscale.study.options import FitOptions, Sampling
from neuromultiscale.study.sources import Source

_ESTIMATORS: dict[str, tuple[Any, Any]] = {
    "multiscale": (MultiscaleRegressor, MultiscaleClassifier),
    "voronoi": (VoronoiRegressor, VoronoiClassifier),
    "parafac": (ParafacRegressor, ParafacClassifier),
}
_OWN_FLAGS = {
    "multiscale": ("prior",),
    "voronoi": ("layout", "size", "resolution", "cells", "moves"),
    "parafac": ("layout", "size", "resolution", "rank"),
}


def check_flags(options: FitOptions) -> None:
    for model, names in _OWN_FLAGS.items():
        foreign = [name for name in names if name not in _OWN_FLAGS[options.model]]
        if given := [f"--{name}" for name in foreign if getattr(options, name) is not None]:
            raise InputError(
                f"The {options.model} model takes no {listing(given)}. Leave it out, or give "
                f"--model {model}."
            )


def _structure(source: Source, cohort: Cohort, options: FitOptions) -> dict[str, Any]:
    if (layout := cohort.layout) is None:
        return {"hierarchy": source.atlas.hierarchy}
    return {
        "coords": layout.indices if options.model == "parafac" else layout.coords,
        "regions": layout.regions(source.atlas if source.atlas.sources else None),
    }


def configured(kind: Any, sampling: Sampling, own: dict[str, Any]) -> Any:
    """With its `own` settings and those that all models share. None leaves the default."""
    settings = own | {
        "rank": sampling.rank,
        "n_moves": sampling.moves,
        "n_chains": sampling.chains,
        "n_draws": sampling.draws,
        "random_state": sampling.seed,
        "n_jobs": sampling.jobs,
    }
    return kind(**{name: value for name, value in settings.items() if value is not None})


def for_target(
    regressor: Any, classifier: Any, cohort: Cohort, options: FitOptions, own: dict[str, Any]
) -> Any:
    if classes := cohort.target.classes:
        return configured(
            classifier, options, own | {"positive_class": classes[1], "link": options.link}
        )
    if options.link:
        raise InputError(f"--link is for two classes, but {cohort.target.describe()} Leave it out.")
    return configured(regressor, options, own)


def build_estimator(source: Source, cohort: Cohort, options: FitOptions) -> Any:
    if len(both := cohort.X.columns.intersection(cohort.covariates.columns)):
        raise InputError(f"{listing(both)} is both a covariate and a parcel. Rename one.")
    own = _structure(source, cohort, options) | {
        "covariates": list(cohort.covariates) or None,
        "covariate_model": options.covariate_model,
        "prior": options.prior,
        "n_cells": options.cells,
    }
    regressor, classifier = _ESTIMATORS[options.model]
    return for_target(regressor, classifier, cohort, options, own)
