"""The `fit` command."""

import warnings
from collections.abc import Callable
from pathlib import Path

from neuromultiscale.errors import counted, counted_rows, report
from neuromultiscale.evaluation.names import model_label
from neuromultiscale.evaluation.tasks import Execution
from neuromultiscale.models.core.interfaces import MapModel
from neuromultiscale.study import scoring
from neuromultiscale.study.associations import find_associations
from neuromultiscale.study.inputs import estimators, layouts
from neuromultiscale.study.inputs.cohort import Cohort, read_cohort
from neuromultiscale.study.inputs.covariates import describe_covariates
from neuromultiscale.study.inputs.flags import flatten
from neuromultiscale.study.inputs.map_names import request_maps
from neuromultiscale.study.inputs.options import FitOptions
from neuromultiscale.study.inputs.sources import MapSource
from neuromultiscale.study.inputs.study_maps import open_maps
from neuromultiscale.study.inputs.tables import open_tables, table_entries
from neuromultiscale.study.notes import Say, noting, once_each
from neuromultiscale.study.results import record as records
from neuromultiscale.study.results.brain import output_kind
from neuromultiscale.study.results.folder import check_folder, checkpoint_folder, publishing
from neuromultiscale.study.results.study import MapStudy, write_study
from neuromultiscale.study.specs import BRAIN_MODELS, ModelSpec, resolve


def _read_points(
    cohort: Cohort, source: MapSource, spec: ModelSpec, options: FitOptions, unfitted: MapModel
) -> Cohort:
    """Read the maps as points, if the fit will have room for them."""
    layout = layouts.choose_layout(source, spec, options.model.points)
    n_folds = scoring.folds_at_once(options.scores, options.sampling.jobs)
    n_local = 0 if options.sampling.scheduler else n_folds
    layouts.check_memory(unfitted, source, layout, len(cohort.X), n_local)
    return cohort.with_maps(*layouts.read_features(source, list(cohort.X.index), layout))


def _announce(cohort: Cohort, say: Say) -> None:
    size = counted_rows(cohort.X.index)
    if cohort.layout:
        size += f", with {counted(len(cohort.layout), 'point')} each ({cohort.layout.name})"
    say(f"Fitting {size}. {cohort.target.describe()}")
    if not cohort.covariates.empty:
        say(describe_covariates(cohort.covariates))
    if cohort.groups is not None:
        groups = counted(cohort.groups.nunique(), "group")
        say(f"Accounting for {cohort.groups.name} ({groups}) in the fit and in the folds.")


def _fit(model: MapModel, cohort: Cohort) -> MapModel:
    grouping = {} if cohort.groups is None else {"groups": cohort.groups}
    return model.fit(cohort.predictors, cohort.target.values, **grouping)


def _fit_companions(model: MapModel, cohort: Cohort, say: Say) -> dict[str, MapModel]:
    """The main fit has reported on the data, and a companion's warnings would pass for its own."""
    companions = model.companions()
    for name, companion in companions.items():
        label = model_label(name)
        say(f"Fitting the coarse-to-fine model ({label}), to show what each level adds.")
        with warnings.catch_warnings(action="ignore"):
            _fit(companion, cohort)
        if not companion.converged_:
            report(
                f"Sampling of {label} did not meet the convergence criteria, so its coarse-to-fine "
                "figure is less reliable. The findings come from the main fit, and are unaffected."
            )
    return companions


def run_fit(
    options: FitOptions, say: Say, write_truth: Callable[[MapStudy, Path], None] | None = None
) -> None:
    """Fit and score a model of maps. A simulation adds its files with `write_truth`."""
    (spec,) = (spec for spec in BRAIN_MODELS if spec.name == options.model.model)
    points = options.model.points
    sampling = options.sampling
    with noting(say) as notes:
        # Find the inputs.
        check_folder(options.folder)
        flags = estimators.flag_parameters(spec, flatten(options.model))
        requests = request_maps(options.maps)
        requests = [layouts.in_space_of_layout(request, points.layout) for request in requests]
        estimators.check_maps(spec, requests)
        phenotypes = options.cohort.phenotypes
        reader = open_tables(options.tables, phenotypes, once_each(say))
        maps = open_maps(requests, reader, options.cohort.columns)
        check_folder(options.folder, [*phenotypes, *maps.files(), *maps.atlas_files()])
        say(maps.describe())
        kinds = {name: output_kind(source) for name, source in maps.sources.items()}

        # Read the phenotypes, and then the maps of those who have them.
        cohort = read_cohort(options.cohort, maps.reader, maps.imaged, options.scores.cv != 0)
        parameters = flags | {"link": options.model.link}
        estimators.check_target(spec, cohort.target, parameters)
        if spec.needs_layout:
            unfitted = resolve(spec.regressor)(**flags)
            cohort = _read_points(cohort, maps.first, spec, options, unfitted)
        else:
            cohort = maps.add_to(cohort)

        # Check the model and the splits before the first draw.
        parameters |= estimators.cohort_parameters(spec, cohort, maps)
        parameters |= {"covariate_model": options.model.covariate_model}
        model: MapModel = estimators.build_estimator(spec, cohort.target, sampling, parameters)
        plan = scoring.plan_scores(model, cohort, options.scores, sampling.seed)
        record = records.start_record(flatten(options), write_truth is not None)
        record |= records.cohort_entries(cohort)
        record |= table_entries(reader, cohort.covariates if cohort.layout else cohort.predictors)
        record = records.add_maps(record, maps, cohort.layout, points.resolution)
        record["inputs_sha256"] = records.input_checksums(phenotypes, maps, cohort.X.index)
        maps.release_tables()

        # Fit and score.
        _announce(cohort, say)
        scores = None
        with scoring.on_cluster(sampling.scheduler, say):
            _fit(model, cohort)
            say("\n".join(resolve(spec.findings)(model)))
            is_linear = options.model.covariate_model == "linear"
            associations = find_associations(cohort, maps, is_linear, sampling.seed)
            say(associations.describe())
            companions = _fit_companions(model, cohort, say)
            if plan:
                n_jobs = scoring.jobs_in_memory(model, cohort, sampling.jobs)
                execution = Execution(n_jobs, checkpoint_folder(record, options.folder.out))
                target = cohort.target.name
                scores = scoring.score(plan, spec, target, options.scores, execution, say)

        # Write the results.
        record |= records.fit_entries(model, scores) | {"associations": associations.entries()}
        study = MapStudy(spec, cohort, model, scores, record, maps, kinds, companions, associations)
        with publishing(options.folder, say) as folder:
            if write_truth:
                write_truth(study, folder)
            write_study(study, notes, folder)
