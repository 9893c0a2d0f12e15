"""Does the brain add anything to the covariates? A permutation test that respects groups.

The maps, less what the covariates explain of them, are dealt to other subjects. Outcomes,
covariates and folds stay put, so every link but the one under test is kept.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError
from neuromultiscale.evaluation.metrics import HeldOut, score
from neuromultiscale.evaluation.plan import EvaluationPlan, plan_evaluation, rows
from neuromultiscale.evaluation.tasks import Result, run_tasks
from neuromultiscale.files import PathLike
from neuromultiscale.models.covariates import Coding, covariate_names
from neuromultiscale.models.validation import check_count

MOST_PERMUTATIONS = 100_000
_RESAMPLES_USED = 5


class PermutationTest(NamedTuple):
    """`observed` and `null` are cross-validated scores of the same brief fits."""

    p_value: float
    metric: str
    observed: float
    null: np.ndarray
    n_resumed: int


def _kinds(groups: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """For each subject, a number shared by all groups with as many members in each cell."""
    make_up = pd.Series(cells).groupby(groups).agg(lambda own: tuple(sorted(own)))
    return pd.factorize(make_up)[0][groups]


def exchange(groups: np.ndarray, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whose map each subject gets: whole groups of one size trade places, and shuffle inside.

    See Winkler et al. (2015). No map leaves its cell. `groups` are numbered from 0.
    """
    kind, place = _kinds(groups, cells), rng.permutation(groups.max() + 1)[groups]
    source = np.empty_like(groups)
    source[np.lexsort((cells, groups, kind))] = np.lexsort(
        (rng.random(len(groups)), cells, place, kind)
    )
    return source


def _cells(trial: EvaluationPlan) -> np.ndarray:
    """Subjects who share every categorical covariate. Sites differ in spread, not only in mean."""
    coding = Coding.learn(trial.X, covariate_names(trial.model.covariates))
    names = [each.name for each in coding.covariates if each.categories is not None]
    if not names:
        return np.zeros_like(trial.groups)
    return (
        trial.X.rename(columns=str).groupby(names, dropna=False, observed=True).ngroup().to_numpy()
    )


def check_exchangeable(trial: EvaluationPlan, n_permutations: int) -> None:
    check_count("n_permutations", n_permutations, 1)
    if n_permutations > MOST_PERMUTATIONS:
        raise InputError(f"At most {MOST_PERMUTATIONS:,} permutations can be run. Ask for fewer.")
    cells = _cells(trial)
    if pd.Series(trial.y).groupby([_kinds(trial.groups, cells), cells]).nunique().max() == 1:
        raise InputError(
            "Subjects who may trade maps all have the same outcome, so no permutation that "
            "respects the groups and categorical covariates changes anything. Leave out the test."
        )


def dealt(trial: EvaluationPlan, source: np.ndarray) -> Any:
    """`X` with each subject's own fit to the covariates, and the rest of the map of `source`."""
    if not covariate_names(trial.model.covariates):
        return rows(trial.X, source)
    centred, adjustment, columns, _ = trial.seeded(trial.model.brief(), 3)._design(trial.X, trial.y)
    X, explained = trial.X.rename(columns=str), centred - adjustment.residuals(centred)
    values = X[columns].to_numpy(centred.dtype, na_value=np.nan) - explained
    dealt = pd.DataFrame(values[source] + explained, X.index, columns)
    return pd.concat([dealt, X.drop(columns=columns)], axis=1)[X.columns]


def _permutation(trial: EvaluationPlan, number: int) -> Result:
    """Number 0 is the data as it is."""
    source = exchange(trial.groups, _cells(trial), np.random.default_rng([trial.seed, 1, number]))
    X, y = dealt(trial, source) if number else trial.X, trial.y
    splits = [split for split in trial.splits if split.repeat == 0]
    held_out = []
    for place, (_, train, test) in enumerate(
        splits if len(splits) > 1 else trial.splits[:_RESAMPLES_USED]
    ):
        model = trial.seeded(trial.model.brief(), 2, number, place).fit(rows(X, train), y[train])
        new = rows(X, test)
        predicted = model.predict_proba(new)[:, 1] if trial.is_binary else model.predict(new)
        held_out.append(HeldOut(y[test], predicted, y[train].mean(), np.ones((1, len(test)))))
    metric, value = next(iter(score(held_out, trial.is_binary).items()))
    return {"metric": np.array(metric), "score": value}


def run_permutations(
    trial: EvaluationPlan,
    count: int,
    n_jobs: int | None,
    checkpoints: PathLike | None,
    progress: bool,
) -> PermutationTest:
    check_exchangeable(trial, count)
    results, n_resumed = run_tasks(
        _permutation, trial, count + 1, "Permutations", n_jobs, checkpoints, progress
    )
    scores = np.concatenate([result["score"] for result in results])
    p_value = float((~(scores < scores[0])).mean())
    return PermutationTest(
        p_value, str(results[0]["metric"]), float(scores[0]), scores[1:], n_resumed
    )


def permutation_test(
    model: Any,
    X: Any,
    y: Any,
    *,
    n_permutations: int = 999,
    groups: Any = None,
    cv: int = 5,
    train_size: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = -1,
    checkpoints: PathLike | None = None,
    progress: bool = True,
) -> PermutationTest:
    """Test whether the brain adds anything to the model's covariates, or to chance.

    The statistic is the cross-validated AUC or R2 of a brief fit, and the p value is
    `(1 + permutations that score at least as well) / (1 + n_permutations)`. Maps move within
    groups, and between whole groups of the same size, and never between the categories of a
    covariate. The other arguments are those of `evaluate`.
    """
    trial = plan_evaluation(model, X, y, groups, cv, None, train_size, random_state)
    return run_permutations(trial, n_permutations, n_jobs, checkpoints, progress)
