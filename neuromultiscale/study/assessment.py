"""A study's cross-validation and permutation test, and where their finished parts are kept."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.evaluation.cross_validation import Evaluation, run_folds
from neuromultiscale.evaluation.permutations import (
    PermutationTest,
    check_exchangeable,
    run_permutations,
)
from neuromultiscale.evaluation.plan import EvaluationPlan, plan_evaluation
from neuromultiscale.parallel import cluster
from neuromultiscale.study.cohort import Cohort
from neuromultiscale.study.folder import unfinished_folder
from neuromultiscale.study.notes import Say
from neuromultiscale.study.options import FitOptions
from neuromultiscale.study.verdict import verdict

_FOLDS, _LEAST_SUBJECTS = 5, 10
_NO_BEARING_ON_RESULTS = {"out", "jobs", "scheduler", "overwrite"}


class Assessment(NamedTuple):
    evaluation: Evaluation
    permutations: PermutationTest | None


def plan(model: Any, cohort: Cohort, options: FitOptions) -> EvaluationPlan | None:
    """The splits, checked before any sampling. None if there are to be no scores."""
    y = cohort.target.values
    asked = [options.permutations, options.repeats, options.train_size]
    if options.cv == 0:
        if any(asked):
            raise InputError("--permutations, --repeats and --train-size need scores. Drop --cv 0.")
        return None
    if options.cv and options.train_size:
        raise InputError("--train-size takes the place of folds. Leave out --cv.")
    if len(y) < _LEAST_SUBJECTS and options.cv is None and not any(asked):
        report(f"Skipped cross-validation, which needs {_LEAST_SUBJECTS} subjects.")
        return None
    design = options.cv or _FOLDS, options.repeats, options.train_size, options.seed
    trial = plan_evaluation(model, cohort.predictors, y, cohort.groups, *design)
    if options.permutations:
        check_exchangeable(trial, options.permutations)
    return trial


def _checkpoints(record: dict[str, Any], out: Path) -> Path:
    """A folder for these inputs and options. Any for others is removed."""
    options = {k: v for k, v in record["options"].items() if k not in _NO_BEARING_ON_RESULTS}
    identity = json.dumps([options, record["inputs_sha256"], record.get("atlas")], default=str)
    folder = unfinished_folder(out) / hashlib.sha256(identity.encode()).hexdigest()[:16]
    if not folder.exists():
        shutil.rmtree(folder.parent, ignore_errors=True)
    return folder


def _assess(
    trial: EvaluationPlan, record: dict[str, Any], options: FitOptions, say: Say
) -> Assessment:
    how = options.jobs, _checkpoints(record, options.out), True
    say(f"Cross-validating on {counted(len(trial.splits), 'split')}.")
    evaluation, test = run_folds(trial, *how), None
    if evaluation.n_unconverged:
        report(
            f"The draws fell short in {evaluation.n_unconverged} of {evaluation.n_splits} folds, "
            "which makes the stability of effects less sure. Raise --draws"
            f"{' or --moves' * (options.model in ('voronoi', 'monomer'))}."
        )
    if options.permutations:
        say(f"Running {counted(options.permutations, 'permutation')}.")
        test = run_permutations(trial, options.permutations, *how)
    if resumed := evaluation.n_resumed + (test.n_resumed if test else 0):
        say(f"Resumed {resumed:,} folds and permutations from an earlier, interrupted run.")
    return Assessment(evaluation, test)


def running(scheduler: str | None, say: Say) -> AbstractContextManager[None]:
    """On the cluster, if there is one."""
    if not scheduler:
        return nullcontext()
    say(f"Waiting for a worker of {scheduler}.")
    return cluster(scheduler)


def fit_and_assess(
    model: Any,
    cohort: Cohort,
    trial: EvaluationPlan | None,
    record: dict[str, Any],
    options: FitOptions,
    say: Say,
    say_findings: Callable[[Any, Say], None],
) -> Assessment | None:
    with running(options.scheduler, say):
        model.fit(cohort.predictors, cohort.target.values)
        say_findings(model, say)
        assessment = _assess(trial, record, options, say) if trial else None
    for sentence in verdict(assessment) if assessment else []:
        say(sentence)
    return assessment
