"""Does the brain add anything to the covariates? A permutation test that respects groups.

A model of a hierarchy's parcels has a statistic in closed form. Any other is refitted: the maps,
less what the covariates explain of them, are given to other subjects. Outcomes, covariates and
folds stay put, so every link but the one under test is kept.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, report
from neuromultiscale.evaluation.closed_form import closed_form_statistics
from neuromultiscale.evaluation.exchange import Blocks, covariate_cells
from neuromultiscale.evaluation.metrics import HeldOut, score
from neuromultiscale.evaluation.p_values import MOST_PERMUTATIONS, p_values
from neuromultiscale.evaluation.plan import EvaluationPlan, plan_evaluation, training_mean
from neuromultiscale.evaluation.tasks import Execution, Result, run_tasks
from neuromultiscale.files import PathLike
from neuromultiscale.missing import find_codes
from neuromultiscale.models.core.interfaces import Evaluable, OnHierarchy
from neuromultiscale.models.core.validation import check_count

LARGEST_Z = "max_z"  # It is the `metric` of a test that refits nothing.
_RESAMPLES_USED = 5


class PermutationTest(NamedTuple):
    """`observed` and `null` are values of `metric`: `max_z`, or the score of brief refits."""

    p_value: float
    metric: str
    observed: float
    null: np.ndarray
    n_resumed: int


def _blocks(plan: EvaluationPlan) -> Blocks:
    return Blocks(plan.nesting, covariate_cells(plan.X, plan.model.covariate_names()))


def check_exchangeable(plan: EvaluationPlan, n_permutations: int) -> None:
    check_count("n_permutations", n_permutations, 1)
    if n_permutations > MOST_PERMUTATIONS:
        raise InputError(f"At most {MOST_PERMUTATIONS:,} permutations can be run. Ask for fewer.")
    if not _blocks(plan).can_change(plan.y):
        raise InputError(
            "Subjects who may trade maps all have the same outcome, so no permutation that "
            "respects the groups and categorical covariates changes anything. Leave out the test."
        )


def traded_maps(maps: np.ndarray, blocks: Blocks, source: np.ndarray) -> np.ndarray:
    """Give each row of (rows, columns) the map of its `source`.

    Two large groups trade only their median maps. Each keeps its own deviations from that, since
    sites that differ in the spread of both maps and outcome would otherwise pass for an effect.
    """
    within = blocks.within_large_groups(source[None])[0]
    if np.array_equal(within, source):
        return maps[source]
    is_code = find_codes(maps)
    known = pd.DataFrame(np.where(is_code, np.nan, maps))
    medians = known.groupby(blocks.nesting.group).transform("median").to_numpy()
    shifts = np.nan_to_num(medians[source] - medians[within])
    return maps[within] + np.where(is_code[within], 0, shifts)


def _permuted_without_covariates(plan: EvaluationPlan, blocks: Blocks, source: np.ndarray) -> Any:
    if np.array_equal(blocks.within_large_groups(source[None])[0], source):
        return plan.rows(source)
    if not isinstance(plan.X, pd.DataFrame):
        maps = plan.X.reshape(len(source), -1).astype(np.result_type(plan.X, np.float32))
        return traded_maps(maps, blocks, source).reshape(plan.X.shape)
    numbers = plan.X.select_dtypes("number")
    maps = traded_maps(numbers.to_numpy(float, na_value=np.nan), blocks, source)
    permuted = pd.DataFrame(maps, columns=numbers.columns)
    others = plan.rows(source).drop(columns=numbers.columns)
    return pd.concat([permuted, others], axis=1)[plan.X.columns]


def permuted_maps(plan: EvaluationPlan, source: np.ndarray) -> Any:
    """Return `X` with each subject's fit to the covariates, and the rest of `source`'s map."""
    blocks = _blocks(plan)
    if not plan.model.covariate_names():
        return _permuted_without_covariates(plan, blocks, source)
    centred, adjustment, columns, _ = plan.seeded(plan.model.brief(), 3).design(plan.X, plan.y)
    X = plan.X.rename(columns=str)
    explained = centred - adjustment.residuals(centred)
    residuals = X[columns].to_numpy(centred.dtype, na_value=np.nan) - explained
    permuted = pd.DataFrame(traded_maps(residuals, blocks, source) + explained, X.index, columns)
    return pd.concat([permuted, X.drop(columns=columns)], axis=1)[X.columns]


def refitted_statistic(plan: EvaluationPlan, number: int) -> Result:
    """Number 0 is the data as it is."""
    if number:
        source = _blocks(plan).draw(np.random.default_rng([plan.seed, 1, number]))
        plan = replace(plan, X=permuted_maps(plan, source))
    folds = [split for split in plan.splits if split.repeat == 0]
    held_out = []
    for index, split in enumerate(folds if len(folds) > 1 else plan.splits[:_RESAMPLES_USED]):
        _, train, test = split
        model = plan.fitted(plan.model.brief(), split, 2, number, index)
        predicted = model.predict_expected(plan.rows(test))
        weights = np.ones((1, len(test)))
        mean = training_mean(plan.y[train], plan.outcome)
        held_out.append(HeldOut(plan.y[test], predicted, mean, weights))
    metric, value = next(iter(score(held_out, plan.outcome.kind).items()))
    return {"metric": np.array(metric), "score": value}


def _without_refitting(plan: EvaluationPlan, count: int) -> PermutationTest | None:
    """Return None if the model has no hierarchy, or the design leaves too little to test."""
    if not isinstance(plan.model, OnHierarchy):
        return None
    try:
        observed, null = np.split(closed_form_statistics(plan, count), [1])
    except InputError:
        report("The design allows no test in closed form, so each permutation is refitted.")
        return None
    return PermutationTest(p_values(observed, null).item(), LARGEST_Z, observed.item(), null, 0)


def run_permutations(
    plan: EvaluationPlan, count: int, execution: Execution, refit: bool
) -> PermutationTest:
    check_exchangeable(plan, count)
    test = None if refit else _without_refitting(plan, count)
    if test:
        return test
    results, n_resumed = run_tasks(refitted_statistic, plan, count + 1, "Permutations", execution)
    scores = np.concatenate([result["score"] for result in results])
    p_value = float((~(scores < scores[0])).mean())
    metric = str(results[0]["metric"])
    return PermutationTest(p_value, metric, float(scores[0]), scores[1:], n_resumed)


def permutation_test(
    model: Evaluable,
    X: Any,
    y: Any,
    *,
    n_permutations: int = 999,
    refit: bool = False,
    groups: Any = None,
    cv: int = 5,
    train_size: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = -1,
    checkpoints: PathLike | None = None,
    progress: bool = True,
) -> PermutationTest:
    """Test whether the brain adds anything to the model's covariates, or to chance.

    For a multiscale model, the statistic is `max_z`: the largest of several z scores, for a
    diffuse effect and for a focal effect on any region. It needs no sampling. For other models,
    or with `refit`, it is the cross-validated AUC, concordance or R2 of a brief fit. The p value is
    `(1 + permutations with as large a statistic) / (1 + n_permutations)`.

    Rows are exchanged within a subject, between whole subjects of a group, and between whole
    groups of the same make-up. They never move between the categories of a covariate.

    Parameters
    ----------
    model : estimator
        A regressor or classifier of one outcome for each subject. It is not itself fitted.
    X : DataFrame or array of shape (n_subjects, ...)
    y : array-like of shape (n_subjects,)
    n_permutations : int
    refit : bool
        Whether to refit a multiscale model to each permutation, as other models always are.
    groups, cv, train_size, random_state, n_jobs, checkpoints, progress
        As in `evaluate`. Only refits use folds, workers and checkpoints.

    Returns
    -------
    PermutationTest
        It has the `p_value`, the statistic's name as `metric`, its `observed` value, and its
        `null` values, of shape (n_permutations,).

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 6))
    >>> y = 2 * X[:, 0] + rng.standard_normal(100)
    >>> nms.permutation_test(nms.MultiscaleRegressor(), X, y, n_permutations=999).p_value
    0.001
    """
    plan = plan_evaluation(model, X, y, groups, cv, None, train_size, random_state)
    plan.report_on_data()
    return run_permutations(plan, n_permutations, Execution(n_jobs, checkpoints, progress), refit)
