"""The `fit` command."""

import warnings
from collections.abc import Callable
from pathlib import Path

from neuromultiscale.errors import InputError, counted, counted_rows, listing, report
from neuromultiscale.evaluation.names import model_label
from neuromultiscale.evaluation.tasks import Execution
from neuromultiscale.io.subject_tables import TableReader
from neuromultiscale.models.core.interfaces import MapModel
from neuromultiscale.study import scoring
from neuromultiscale.study.inputs import estimators, layouts
from neuromultiscale.study.inputs.cohort import Cohort, read_cohort
from neuromultiscale.study.inputs.covariates import kinds_of
from neuromultiscale.study.inputs.flags import flatten
from neuromultiscale.study.inputs.options import FitOptions, MapOptions
from neuromultiscale.study.inputs.sources import NO_ATLAS, MapSource, open_source
from neuromultiscale.study.inputs.tables import open_tables, table_entries
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.results import record as records
from neuromultiscale.study.results.brain import output_kind
from neuromultiscale.study.results.folder import check_folder, checkpoint_folder, publishing
from neuromultiscale.study.results.study import MapStudy, write_study
from neuromultiscale.study.specs import BRAIN_MODELS, ModelSpec, resolve


def _open(maps: MapOptions, spec: ModelSpec, reader: TableReader) -> MapSource:
    if (maps.atlas or "").casefold() != NO_ATLAS.name:
        return open_source(maps, reader=reader)
    if not spec.needs_layout or maps.hierarchy:
        names = " or ".join(other.name for other in BRAIN_MODELS if other.needs_layout)
        raise InputError(f"--atlas none is for --model {names}, without a --hierarchy.")
    return open_source(maps, NO_ATLAS, reader)


def _announce(cohort: Cohort, say: Say) -> None:
    size = counted_rows(cohort.X.index)
    if cohort.layout:
        size += f" by {counted(len(cohort.layout), 'point')} ({cohort.layout.name})"
    say(f"Fitting {size}. {cohort.target.describe()}")
    named = [f"{name} (a {kind})" for name, kind in kinds_of(cohort.covariates).items()]
    if named:
        say(f"Adjusting for {listing(named, 30)}.")
    if cohort.groups is not None:
        groups = counted(cohort.groups.nunique(), "group")
        say(f"Allowing for {cohort.groups.name} ({groups}) in the fit and in the folds.")


def _fit(model: MapModel, cohort: Cohort) -> MapModel:
    grouping = {} if cohort.groups is None else {"groups": cohort.groups}
    return model.fit(cohort.predictors, cohort.target.values, **grouping)


def _fit_companions(model: MapModel, cohort: Cohort, say: Say) -> dict[str, MapModel]:
    """The main fit has reported on the data, and a companion's warnings would pass for its own."""
    companions = model.companions()
    for name, companion in companions.items():
        label = model_label(name)
        say(f"Fitting {label} too, to show what each resolution adds.")
        with warnings.catch_warnings(action="ignore"):
            _fit(companion, cohort)
        if not companion.converged_:
            effect = "That makes its own figure less sure, and has no bearing on the findings."
            report(f"The draws of {label} fell short. {effect}")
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
        parameters = estimators.flag_parameters(spec, flatten(options.model))
        maps = layouts.in_space_of_layout(options.maps, points.layout)
        reader = open_tables(options.tables, options.cohort.phenotypes, say)
        reader.wanted = options.cohort.columns
        source = _open(maps, spec, reader)
        tables = [*options.cohort.phenotypes, *filter(None, [maps.hierarchy])]
        inputs = [*tables, *source.files(source.subjects), *source.atlas_files()]
        check_folder(options.folder, inputs)
        say(source.describe())
        kind = output_kind(source)

        # Read the phenotypes, and then the maps of those who have them.
        cohort = read_cohort(options.cohort, reader, source.imaged, options.scores.cv != 0)
        layout = layouts.choose_layout(source, spec, points) if spec.needs_layout else None
        if layout:
            n_folds = scoring.folds_at_once(options.scores, sampling.jobs)
            n_local = 0 if sampling.scheduler else n_folds
            unfitted = resolve(spec.regressor)(**parameters)
            layouts.check_memory(unfitted, source, layout, len(cohort.X), n_local)
        X, layout = layouts.read_features(source, list(cohort.X.index), layout)
        cohort = cohort.with_maps(X, layout)
        del X  # The cohort has its own copy, which can be large.

        # Check the model and the splits before the first draw.
        parameters |= estimators.cohort_parameters(spec, cohort, source.atlas)
        parameters |= {"covariate_model": options.model.covariate_model, "link": options.model.link}
        model: MapModel = estimators.build_estimator(spec, cohort.target, sampling, parameters)
        plan = scoring.plan_scores(model, cohort, options.scores, sampling.seed)
        record = records.start_record(flatten(options) | flatten(maps), write_truth is not None)
        record |= records.cohort_entries(cohort)
        record |= table_entries(reader, cohort.covariates if layout else cohort.predictors)
        record |= records.map_entries(source, maps, layout, points.resolution)
        record["inputs_sha256"] = records.checksums([*tables, *source.files(list(cohort.X.index))])
        record["inputs_sha256"] |= records.checksums(source.atlas.lookups)

        # Fit and score.
        _announce(cohort, say)
        scores = None
        with scoring.on_cluster(sampling.scheduler, say):
            _fit(model, cohort)
            say("\n".join(resolve(spec.findings)(model)))
            companions = _fit_companions(model, cohort, say)
            if plan:
                execution = Execution(sampling.jobs, checkpoint_folder(record, options.folder.out))
                scores = scoring.score(plan, spec, options.scores.permutations, execution, say)

        # Write the results.
        record |= records.fit_entries(model, scores)
        study = MapStudy(spec, cohort, model, scores, record, source, kind, companions)
        with publishing(options.folder, say) as folder:
            if write_truth:
                write_truth(study, folder)
            write_study(study, notes, folder)
