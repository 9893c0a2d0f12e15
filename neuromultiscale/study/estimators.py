"""From flags to an estimator."""

from typing import Any

from neuromultiscale.errors import InputError, listing
from neuromultiscale.models.multiscale import MultiscaleClassifier, MultiscaleRegressor
from neuromultiscale.models.voronoi import VoronoiClassifier, VoronoiRegressor
from neuromultiscale.study.cohort import Cohort
from neuromultiscale.study.options import FitOptions
from neuromultiscale.study.sources import Source

_ESTIMATORS: dict[str, tuple[Any, Any]] = {
    "multiscale": (MultiscaleRegressor, MultiscaleClassifier),
    "voronoi": (VoronoiRegressor, VoronoiClassifier),
}
_OWN_FLAGS = {
    "multiscale": ("prior",),
    "voronoi": ("layout", "size", "resolution", "cells", "moves"),
}


def check_flags(options: FitOptions) -> None:
    for model, names in _OWN_FLAGS.items():
        given = [f"--{name}" for name in names if getattr(options, name) is not None]
        if given and model != options.model:
            raise InputError(
                f"The {options.model} model takes no {listing(given)}. Leave it out, or give "
                f"--model {model}."
            )


def _structure(source: Source, cohort: Cohort) -> dict[str, Any]:
    if cohort.layout is None:
        return {"hierarchy": source.atlas.hierarchy}
    regions = cohort.layout.regions(source.atlas if source.atlas.sources else None)
    return {"coords": cohort.layout.coords, "regions": regions}


def for_target(
    regressor: Any, classifier: Any, cohort: Cohort, options: FitOptions, own: dict[str, Any]
) -> Any:
    """With its `own` settings and those that all models share. None leaves the default."""
    settings = own | {
        "n_moves": options.moves,
        "link": options.link,
        "n_chains": options.chains,
        "n_draws": options.draws,
        "random_state": options.seed,
        "n_jobs": options.jobs,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    if classes := cohort.target.classes:
        return classifier(positive_class=classes[1], **given)
    if options.link:
        raise InputError(f"--link is for two classes, but {cohort.target.describe()} Leave it out.")
    return regressor(**given)


def build_estimator(source: Source, cohort: Cohort, options: FitOptions) -> Any:
    if len(both := cohort.X.columns.intersection(cohort.covariates.columns)):
        raise InputError(f"{listing(both)} is both a covariate and a parcel. Rename one.")
    own = _structure(source, cohort) | {
        "covariates": list(cohort.covariates) or None,
        "covariate_model": options.covariate_model,
        "prior": options.prior,
        "n_cells": options.cells,
    }
    regressor, classifier = _ESTIMATORS[options.model]
    return for_target(regressor, classifier, cohort, options, own)
