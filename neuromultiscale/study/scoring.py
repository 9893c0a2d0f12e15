"""A study's cross-validation and permutation test, and where its work runs."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import joblib
import numpy as np

from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.evaluation import permutations
from neuromultiscale.evaluation.cross_validation import Evaluation, run_folds
from neuromultiscale.evaluation.plan import EvaluationPlan, plan_evaluation
from neuromultiscale.evaluation.tasks import Execution
from neuromultiscale.memory import available_memory
from neuromultiscale.models.core.interfaces import MapModel, ScalarModel
from neuromultiscale.models.core.nesting import check_nesting
from neuromultiscale.parallel import cluster, memory_of_a_task
from neuromultiscale.study.inputs.cohort import Cohort
from neuromultiscale.study.inputs.options import ScoreOptions
from neuromultiscale.study.notes import Say
from neuromultiscale.study.results.scores import describe_scores
from neuromultiscale.study.specs import ModelSpec

_FOLDS = 5
_LEAST_SUBJECTS = 10


class Scores(NamedTuple):
    evaluation: Evaluation
    test: permutations.PermutationTest | None


def on_cluster(scheduler: str | None, say: Say) -> AbstractContextManager[None]:
    """Send the work inside this context to the cluster, if there is one."""
    if not scheduler:
        return nullcontext()
    say(f"Waiting for a worker of {scheduler}.")
    return cluster(scheduler)


def _asks_for_more(options: ScoreOptions) -> bool:
    return bool(options.permutations or options.repeats or options.train_size)


def folds_at_once(options: ScoreOptions, n_jobs: int) -> int:
    """Count the folds that these many jobs would fit at one time."""
    if options.cv == 0:
        return 0
    n_cores = joblib.effective_n_jobs(n_jobs)
    return n_cores if _asks_for_more(options) else min(n_cores, options.cv or _FOLDS)


def jobs_in_memory(model: MapModel, cohort: Cohort, n_jobs: int) -> int:
    """Run no more folds at once than this machine has room for. A cluster has its own rules."""
    if memory_of_a_task() is not None:
        return n_jobs
    room = available_memory() // model.memory_needed(*cohort.X.shape)
    return int(np.clip(room, 1, joblib.effective_n_jobs(n_jobs)))


def plan_scores(
    model: ScalarModel, cohort: Cohort, options: ScoreOptions, seed: int
) -> EvaluationPlan | None:
    """Make the splits and check them before any sampling. Return None if there are no scores."""
    y = cohort.target.values
    if options.cv == 0:
        if _asks_for_more(options):
            raise InputError("--permutations, --repeats and --train-size need scores. Drop --cv 0.")
        return None
    if options.cv and options.train_size:
        raise InputError("--train-size takes the place of folds. Leave out --cv.")
    n_subjects = check_nesting(y, None).subject.max() + 1
    if n_subjects < _LEAST_SUBJECTS and options.cv is None and not _asks_for_more(options):
        report(f"Skipped cross-validation, which needs {_LEAST_SUBJECTS} subjects.")
        return None
    design = (options.cv or _FOLDS, options.repeats, options.train_size, seed)
    plan = plan_evaluation(model, cohort.predictors, y, cohort.groups, *design)
    if options.permutations:
        permutations.check_exchangeable(plan, options.permutations)
    return plan


def score(
    plan: EvaluationPlan,
    spec: ModelSpec,
    target: str,
    options: ScoreOptions,
    execution: Execution,
    say: Say,
) -> Scores:
    """Run the folds and any permutations, and say what they show of the named target."""
    say(f"Cross-validating on {counted(len(plan.splits), 'split')}.")
    evaluation = run_folds(plan, execution)
    if evaluation.n_unconverged:
        folds = f"{evaluation.n_unconverged} of {evaluation.n_splits} folds"
        report(
            f"Sampling did not meet the convergence criteria in {folds}, so the stability of "
            f"effects across folds is less reliable. Raise {spec.length_flags}."
        )
    test = None
    if options.permutations:
        say(f"Running {counted(options.permutations, 'permutation')}.")
        refit = options.refit_permutations
        test = permutations.run_permutations(plan, options.permutations, execution, refit)
    n_resumed = evaluation.n_resumed + (test.n_resumed if test else 0)
    if n_resumed:
        say(f"Resumed {n_resumed:,} folds and permutations from an earlier, interrupted run.")
    say("\n".join(describe_scores(evaluation, test, spec.inputs, target)))
    return Scores(evaluation, test)
