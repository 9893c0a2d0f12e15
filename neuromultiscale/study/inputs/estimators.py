"""From flags to an estimator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from neuromultiscale.errors import InputError, listing
from neuromultiscale.study.inputs.cohort import Cohort
from neuromultiscale.study.inputs.map_names import MapRequest
from neuromultiscale.study.inputs.options import SamplingOptions
from neuromultiscale.study.inputs.sources import NO_ATLAS
from neuromultiscale.study.inputs.study_maps import StudyMaps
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


def check_maps(spec: ModelSpec, requests: Sequence[MapRequest]) -> None:
    """Refuse maps that a model cannot take, before any is opened."""
    if spec.needs_layout and len(requests) > 1:
        names = listing(request.name for request in requests)
        problem = f"The {spec.name} model takes one map, and there are {len(requests)}: {names}."
        raise InputError(f"{problem} Give one of them, or use --model multiscale.")
    for options in (request.options for request in requests):
        has_no_atlas = (options.atlas or "").casefold() == NO_ATLAS.name
        if has_no_atlas and (not spec.needs_layout or options.hierarchy):
            names = " or ".join(other.name for other in BRAIN_MODELS if other.needs_layout)
            raise InputError(f"--atlas none is for --model {names}, without a --hierarchy.")


def check_target(spec: ModelSpec, target: TargetColumn, parameters: Mapping[str, object]) -> None:
    """Refuse a target that a model cannot fit with these parameters."""
    name = target.values.name
    if parameters["link"] and not target.classes:
        raise InputError(f"--link is for two classes, but {name} is a number. Leave it out.")
    if not target.has_many_classes:
        return
    problem = f"fits a number or two classes, and {name} has {target.describe_classes()}."
    remedy = f"Pick two, as in --classes {target.classes[0]},{target.classes[-1]}"
    if not spec.takes_many_classes:
        raise InputError(
            f"The {spec.name} model {problem} {remedy}, or use fit --model multiscale."
        )
    if parameters.get("inference") == "modular" or parameters.get("prior"):
        raise InputError(
            f"The modular posterior {problem} {remedy}, or leave out --inference and --prior."
        )
    if parameters["link"] == "probit" and not target.is_ordered:
        raise InputError(f"--link probit is not for the unordered classes of {name}. Leave it out.")


def cohort_parameters(spec: ModelSpec, cohort: Cohort, maps: StudyMaps) -> dict[str, object]:
    """Return the parameters that tell a brain model what each of its columns is."""
    both = cohort.X.columns.intersection(cohort.covariates.columns)
    if len(both):
        raise InputError(f"{listing(both)} is both a covariate and a parcel. Rename one.")
    covariates = list(cohort.covariates) or None
    layout = cohort.layout
    if layout is None:
        return {"covariates": covariates, "hierarchy": maps.hierarchy}
    atlas = maps.first.atlas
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
    check_target(spec, target, parameters)
    if target.has_many_classes:
        parameters = parameters | {"classes": list(target.classes), "ordered": target.is_ordered}
    estimator = resolve(spec.classifier if target.classes else spec.regressor)
    return configure(estimator, sampling, positive_class=target.positive_class, **parameters)
