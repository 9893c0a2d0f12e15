"""The `phenotypes` command: MONOMER on a table, with no brain."""

from neuromultiscale.errors import InputError, counted
from neuromultiscale.evaluation.tasks import Execution
from neuromultiscale.models.core.interfaces import MonomerModel
from neuromultiscale.study import scoring
from neuromultiscale.study.inputs.cohort import read_cohort
from neuromultiscale.study.inputs.covariates import kinds_of, name_with_kinds
from neuromultiscale.study.inputs.estimators import build_estimator, flag_parameters
from neuromultiscale.study.inputs.flags import flatten
from neuromultiscale.study.inputs.options import ModelOptions, PhenotypesOptions
from neuromultiscale.study.inputs.tables import open_tables_without_sessions, table_entries
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.results import record as records
from neuromultiscale.study.results.folder import check_folder, checkpoint_folder, publishing
from neuromultiscale.study.results.study import Study, write_study
from neuromultiscale.study.specs import MONOMER, resolve


def run_phenotypes(options: PhenotypesOptions, say: Say) -> None:
    spec = MONOMER
    sampling = options.sampling
    with noting(say) as notes:
        # Read the table, whose covariates are the predictors.
        check_folder(options.folder, options.cohort.phenotypes)
        if not options.cohort.covariates and not options.cohort.categorical:
            remedy = "Give one or more, as in --covariates A,B."
            raise InputError(f"--covariates names no column. {remedy}")
        reader = open_tables_without_sessions(
            options.tables, options.cohort.phenotypes, say, "phenotypes"
        )
        cohort = read_cohort(options.cohort, reader, imaged=None, is_scored=options.scores.cv != 0)
        cohort = cohort._replace(X=cohort.covariates, covariates=cohort.covariates[[]])

        # Check the model and the splits before the first draw.
        given = flag_parameters(spec, flatten(options.flags)) | {"link": options.link}
        model: MonomerModel = build_estimator(spec, cohort.target, sampling, given)
        plan = scoring.plan_scores(model, cohort, options.scores, sampling.seed)
        # The record has the model options of `fit` too, so that one reader serves both.
        record = records.start_record(flatten(ModelOptions(model=spec.name)) | flatten(options))
        record |= records.cohort_entries(cohort)
        record |= table_entries(reader, cohort.X)
        record["predictors"] = kinds_of(cohort.X)
        record["inputs_sha256"] = records.checksums(options.cohort.phenotypes)

        # Fit and score.
        say(f"Fitting {counted(len(cohort.X), 'subject')}. {cohort.target.describe()}")
        say(f"Covariates: {name_with_kinds(cohort.X)}.")
        scores = None
        with scoring.on_cluster(sampling.scheduler, say):
            model.fit(cohort.predictors, cohort.target.values)
            say("\n".join(resolve(spec.findings)(model)))
            if plan:
                execution = Execution(sampling.jobs, checkpoint_folder(record, options.folder.out))
                target = cohort.target.name
                scores = scoring.score(plan, spec, target, options.scores, execution, say)

        # Write the results.
        record |= records.fit_entries(model, scores)
        with publishing(options.folder, say) as folder:
            write_study(Study(spec, cohort, model, scores, record), notes, folder)
