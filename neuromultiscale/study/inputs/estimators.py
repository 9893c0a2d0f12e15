"""From flags to an estimator."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, listing
from neuromultiscale.study.inputs.cohort import Cohort
from neuromultiscale.study.inputs.options import SamplingOptions
from neuromultiscale.study.inputs.target import TargetColumn
from neuromultiscale.study.specs import BRAIN_MODELS, ModelSpec, resolve

Estimator = TypeVar("Estimator")


def flag_parameters(spec: ModelSpec, flags: Mapping[str, object]) -> dict[str, object]:
    """Return the parameters that a model's flags set, and refuse the flags of other models."""
    given = {name for name, value in flags.items() if value is not None}
    for other in BRAIN_MODELS:
        stray = [f"--{name}" for name in other.flag_names if name in given - {*spec.flag_names}]
        if stray:
            problem = f"The {spec.name} model takes no {listing(stray).replace('_', '-')}."
            raise InputError(f"{problem} Leave it out, or give --model {other.name}.")
    return {flag.parameter: flags[flag.name] for flag in spec.flags if flag.name in given}


def cohort_parameters(spec: ModelSpec, cohort: Cohort, atlas: Atlas) -> dict[str, object]:
    """Return the parameters that tell a brain model what each of its columns is."""
    both = cohort.X.columns.intersection(cohort.covariates.columns)
    if len(both):
        raise InputError(f"{listing(both)} is both a covariate and a parcel. Rename one.")
    covariates = list(cohort.covariates) or None
    layout = cohort.layout
    if layout is None:
        return {"covariates": covariates, "hierarchy": atlas.hierarchy}
    coords = layout.indices if spec.features == "grid" else layout.coords
    regions = layout.regions(atlas if atlas.sources else None)
    return {"covariates": covariates, "coords": coords, "regions": regions}


def configure(
    estimator: Callable[..., Estimator], sampling: SamplingOptions, **parameters: object
) -> Estimator:
    """Make an estimator. A parameter that is None keeps its default."""
    parameters |= {"n_chains": sampling.chains, "n_draws": sampling.draws}
    given = {name: value for name, value in parameters.items() if value is not None}
    return estimator(**given, random_state=sampling.seed, n_jobs=sampling.jobs)


def build_estimator(
    spec: ModelSpec, target: TargetColumn, sampling: SamplingOptions, parameters: dict[str, object]
) -> Any:
    """Make the model's regressor or its classifier, whichever suits the target."""
    if parameters["link"] and not target.classes:
        name = target.values.name
        raise InputError(f"--link is for two classes, but {name} is a number. Leave it out.")
    estimator = resolve(spec.classifier if target.classes else spec.regressor)
    return configure(estimator, sampling, positive_class=target.positive_class, **parameters)
