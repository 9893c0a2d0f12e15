"""Which of many phenotypes do the maps predict? Permutation tests that need no sampler."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.evaluation.diffuse import (
    SCALING_PERMUTATIONS,
    DiffuseFit,
    largest_normal_scores,
    stacked_maps,
    stacked_targets,
)
from neuromultiscale.evaluation.folds import make_splits
from neuromultiscale.evaluation.p_values import p_values, permutation_rng
from neuromultiscale.evaluation.ridge_scores import held_out_scores
from neuromultiscale.evaluation.samples import (
    Sample,
    as_target,
    is_quantity,
    prepare_sample,
    target_numbers,
)
from neuromultiscale.evaluation.strata import refuse_ties, split_into_strata
from neuromultiscale.memory import blocks, require_memory
from neuromultiscale.models.core.outcomes import BINARY, CONTINUOUS
from neuromultiscale.models.core.validation import check_count, check_subjects
from neuromultiscale.models.design.columns import as_names, is_numeric
from neuromultiscale.parallel import run_in_workers, share

GAIN = "_gain"  # It ends the name of a metric from which the covariates' own score was taken.
COLUMNS = ["target", "n", "metric", "score", "p", "p_fdr", "p_fwe", "skipped"]
_LEAST_ROWS = 20
_LEAST_IN_CLASS = 5
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|eid|subj(ect)?_?(id)?|participant))$|[a-z]I[Dd]$")


class ScreenPlan(NamedTuple):
    """What all targets share. `sources` is the identity, and then every permutation."""

    sample: Sample
    sources: np.ndarray
    cv: int
    seed: int


class ScreenTarget(NamedTuple):
    rows: np.ndarray  # Positions in the sample.
    values: np.ndarray
    is_binary: bool


class ScreenResult(NamedTuple):
    """`statistics` is the observed one, and then each permutation's."""

    statistics: np.ndarray
    scores: list[float]


def _is_id(column: pd.Series) -> bool:
    """Say whether whole numbers are named as IDs, repeat the index, or count the rows."""
    if not is_numeric(column) or (column % 1).any():
        return False
    is_index = np.array_equal(column, pd.to_numeric(column.index.map(str), errors="coerce"))
    counts_rows = (column.diff().dropna() == 1).all()
    return bool(_ID_NAME.search(str(column.name)) or is_index or counts_rows)


def _read_target(column: pd.Series) -> ScreenTarget:
    """Code a column of the sample's rows, or raise the reason for skipping it."""
    rows = np.flatnonzero(column.notna())
    column = column.iloc[rows]
    counts = column.value_counts()[lambda each: each > 0]
    if len(rows) < _LEAST_ROWS:
        raise InputError(f"It has {counted(len(rows), 'row')}, and {_LEAST_ROWS} are needed.")
    if len(counts) == 1:
        raise InputError("It is the same for everyone.")
    if len(rows) - counts.max() < _LEAST_IN_CLASS:
        raise InputError(f"Fewer than {_LEAST_IN_CLASS} rows differ from its commonest value.")
    if len(counts) == 2:
        return ScreenTarget(rows, pd.factorize(column)[0].astype(float), True)
    if not is_quantity(column):
        raise InputError(
            f"It is not a number, and has {len(counts):,} different values. Convert it to numbers "
            "or ordered ratings, or give each class a column."
        )
    if _is_id(column):
        raise InputError("It seems to be an ID.")
    return ScreenTarget(rows, target_numbers(column), False)


def _evidence(plan: ScreenPlan, target: ScreenTarget) -> np.ndarray:
    """Return (sources, variances): the evidence for a diffuse effect on the target."""
    sample = plan.sample
    rows = target.rows
    own = sample.blocks.take(rows)
    maps = sample.maps[rows] / sample.maps.std(axis=0)
    strata = split_into_strata(own, sample.number_terms(rows), target.values, maps)
    diffuse = DiffuseFit(strata, stacked_maps(strata))
    evidence = []
    for batch in blocks(len(plan.sources), 8 * max(len(sample.rows), len(diffuse.first))):
        sources = plan.sources[batch]
        if len(rows) < len(sample.rows):
            sources = own.follow(sample.blocks, rows, sources)
        evidence.append(diffuse.evidence(stacked_targets(strata, sources)))
    return np.vstack(evidence)


def _screen_one(plan: ScreenPlan, target: ScreenTarget) -> ScreenResult | str:
    """Test and score one target, or say why that cannot be done."""
    try:
        evidence = _evidence(plan, target)
        refuse_ties(evidence[0, 0], evidence[-SCALING_PERMUTATIONS:, 0])
    except InputError as error:
        return str(error)
    statistics = largest_normal_scores(evidence)
    if not plan.cv:
        return ScreenResult(statistics, [np.nan, np.nan])
    rows, y, is_binary = target
    nesting = plan.sample.blocks.nesting.take(rows)
    kind = BINARY if is_binary else CONTINUOUS
    try:
        with warnings.catch_warnings(action="ignore"):  # Few groups make as many folds.
            splits = make_splits(y, kind, nesting, plan.cv, 1, None, plan.seed)
    except InputError:  # The test holds even if no group can be held out.
        return ScreenResult(statistics, [np.nan, np.nan])
    return ScreenResult(statistics, held_out_scores(plan.sample, rows, y, splits, kind))


def _as_targets(X: Any, Y: Any) -> pd.DataFrame:
    check_subjects(X, Y, "Y")
    if not isinstance(Y, dict) and np.ndim(Y) not in (1, 2):
        raise InputError("Y must be a table with a row for each row of X, and a column a target.")
    table = pd.DataFrame(Y).rename(columns=str)
    check_subjects(X, table, "Y")
    if table.empty:
        raise InputError("Y has no targets. Give it a column for each.")
    if table.columns.has_duplicates:
        twice = listing(table.columns[table.columns.duplicated()].unique())
        raise InputError(f"Y has more than one column named {twice}. Keep one of each.")
    return table


def _tabulate(
    targets: dict[str, ScreenTarget], results: dict[str, ScreenResult], has_covariates: bool
) -> pd.DataFrame:
    """Give a row to each target that was tested, with the strongest evidence first."""
    largest = np.max([result.statistics[1:] for result in results.values()], axis=0)
    records = []
    for name in sorted(results, key=lambda name: (-results[name].statistics[0], name)):
        statistics, (alone, with_maps) = results[name]
        metric = "auc" if targets[name].is_binary else "r2"
        record = {
            "target": name,
            "metric": metric + GAIN if has_covariates else metric,
            "score": with_maps - alone if has_covariates else with_maps,
            "p": p_values(statistics[0], statistics[1:]),
            "p_fwe": p_values(statistics[0], largest),
        }
        records.append(record)
    table = pd.DataFrame(records)
    return table.assign(p_fdr=false_discovery_control(table["p"]))


def screen(
    X: Any,
    Y: Any,
    hierarchy: Any = None,
    *,
    covariates: Any = None,
    groups: Any = None,
    covariate_model: str = "spline",
    n_permutations: int = 4999,
    cv: int = 5,
    random_state: int = 0,
    n_jobs: int | None = -1,
    progress: bool = True,
) -> pd.DataFrame:
    """Test which of many phenotypes the maps predict, beyond any covariates.

    The test is for an effect that is spread over the parcels. One set of permutations serves all
    the targets, so the correction for their number allows for their correlation.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The parcels and any covariates, as for `MultiscaleRegressor`.
    Y : DataFrame or array of shape (n_rows, n_targets)
        Numbers, two classes or ordered Categoricals. Each target may lack different rows.
    hierarchy : DataFrame, optional
        It says which columns of `X` are parcels. Without it, all but the covariates are.
    covariates, groups, covariate_model
        As in `associate`.
    n_permutations : int
        No p value is less than `1 / (1 + n_permutations)`.
    cv : int
        The number of folds behind `score`, or 0 for no score. No group is split between folds.
    random_state : int
    n_jobs : int, optional
        The number of processes, or -1 for all cores. It has no bearing on the results.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    DataFrame with a row for each `target`, the strongest evidence first
        `n` counts its rows. `score` is the cross-validated `metric` of ridge regression: `r2` or
        `auc`, or with covariates `r2_gain` or `auc_gain`, which is what the maps add to them.
        `p` is uncorrected, `p_fdr` controls the false discovery rate, and `p_fwe` the family-wise
        error. A target that cannot be tested comes last, with the reason in `skipped`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 6))
    >>> Y = {"noise": rng.standard_normal(100), "memory": X.sum(axis=1) + rng.standard_normal(100)}
    >>> table = nms.screen(X, Y, n_permutations=999, n_jobs=1)
    >>> table.loc[table["p_fwe"] < 0.05, "target"].tolist()
    ['memory']
    """
    rng = permutation_rng(n_permutations, random_state)
    check_count("cv", cv, 2 if cv else 0)
    Y = _as_targets(X, Y)
    sample = prepare_sample(
        X, hierarchy, covariates, groups, covariate_model, np.ones(len(Y), bool)
    )
    targets = {}
    skipped = {}
    sizes = Y.iloc[sample.rows].notna().sum()
    for name, column in Y.items():
        try:
            if name in as_names(covariates):
                raise InputError("It is a covariate.")
            targets[name] = _read_target(as_target(None, column).iloc[sample.rows])
            sizes[name] = len(targets[name].rows)
        except InputError as error:
            skipped[name] = str(error)

    count = n_permutations + SCALING_PERMUTATIONS
    needed = 16 * count * len(sample.rows)
    require_memory(needed, f"Drawing {count:,} permutations", "Ask for fewer permutations.")
    sources = np.vstack([np.arange(len(sample.rows)), sample.blocks.draw_many(count, rng)])
    sources = sources.astype(np.min_scalar_type(len(sample.rows)))
    plan = share(ScreenPlan(sample, sources, cv, random_state))
    calls = [(plan, target) for target in targets.values()]
    finished = dict(run_in_workers(_screen_one, calls, "Targets", n_jobs, progress))
    outcomes = {name: finished[index] for index, name in enumerate(targets)}
    skipped |= {name: each for name, each in outcomes.items() if isinstance(each, str)}
    results = {name: each for name, each in outcomes.items() if name not in skipped}
    if not results:
        name, reason = next(iter(skipped.items()))
        raise InputError(f"No target can be tested. For example, {name}: {reason}")
    if skipped:
        report(f"Skipped {counted(len(skipped), 'target')}: {listing(skipped)}.")

    tested = _tabulate(targets, results, bool(as_names(covariates)))
    unscored = tested.loc[tested["score"].isna(), "target"]
    if cv and len(unscored):
        report(f"The subjects or groups cannot fill the folds to score {listing(unscored)}.")
    table = pd.concat([tested, pd.DataFrame({"target": list(skipped)})], ignore_index=True)
    table["n"] = table["target"].map(sizes)
    table["skipped"] = [skipped.get(name, "") for name in table["target"]]
    table = table[COLUMNS]
    table.attrs = {"n_permutations": n_permutations}
    return table
