"""The `phenotypes` command: MONOMER on a table, with no brain."""

from pathlib import Path
from typing import Any

import pandas as pd

from neuromultiscale.errors import InputError, choose, counted, listing
from neuromultiscale.io.subject_tables import read_phenotypes
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.monomer import MonomerClassifier, MonomerRegressor
from neuromultiscale.plotting.effects import (
    MOST_COLUMNS,
    by_importance,
    plot_effects,
    plot_resolutions,
)
from neuromultiscale.study.analysis import Study
from neuromultiscale.study.assessment import fit_and_assess, plan
from neuromultiscale.study.cohort import Cohort, check_size, leave_out
from neuromultiscale.study.covariates import kind_of, read_covariates, read_groups
from neuromultiscale.study.estimators import for_target
from neuromultiscale.study.folder import check_folder, publishing
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.options import FitOptions
from neuromultiscale.study.outputs import write_scores
from neuromultiscale.study.record import checksums, describe_cohort, write_record
from neuromultiscale.study.report.phenotypes import write_report
from neuromultiscale.study.target import read_target

_MOST_PAGES = 4


def _cohort(options: FitOptions) -> Cohort:
    """A missing covariate is a category of its own, so it leaves nobody out."""
    files, table = (
        listing(options.phenotypes),
        read_phenotypes(options.phenotypes, False, options.coded),
    )
    column = table[choose(options.target, list(table), f"column in {files}")]
    target = read_target(column, table.index, options.classes, files)
    X = read_covariates(table, options, str(column.name), files)
    if X.columns.empty:
        raise InputError("--covariates names no column. Give one or more, as in --covariates A,B.")
    groups, exclusions = read_groups(table, options, str(column.name), files), dict[str, str]()
    leave_out(exclusions, table.index[column.isna()], f"a missing {column.name}")
    leave_out(
        exclusions, table.index.difference(target.values.index), f"another {column.name} class"
    )
    if groups is not None:
        leave_out(exclusions, table.index[groups.isna()], f"a missing {groups.name}")
    target = target._replace(values=target.values.drop(list(exclusions), errors="ignore"))
    check_size(target, exclusions)
    kept = target.values.index
    return Cohort(
        X.loc[kept],
        target,
        X.loc[kept, []],
        None if groups is None else groups[kept],
        exclusions,
        None,
    )


def _say_changes(model: Any, say: Say) -> None:
    sure = model.summary().query("selected")
    say("Main changes (sign probability at least 0.95):" + " none" * sure.empty)
    for row in sure.itertuples():
        start, end = (f"{at:.4g}" if isinstance(at, float) else at for at in (row.start, row.end))
        change = f"{row.mean:+.3g} ({row.lower:.3g} to {row.upper:.3g})"
        say(f"  {row.covariate}, from {start} to {end}: {change}")


def _write_results(study: Study, folder: Path) -> None:
    model, cohort = study.model, study.cohort
    model.save(folder / "model.nc")
    write_table(model.summary(), folder / "effects.tsv")
    curves = {
        (name, level): model.effect(name, level)
        for name in cohort.X
        for level in [*model.levels_, "total"]
    }
    write_table(
        pd.concat(curves, names=["covariate", "level"]).droplevel(-1).reset_index(),
        folder / "curves.tsv",
    )
    if study.assessment:
        write_scores(study, study.assessment, folder)
    names = by_importance(model)
    for page, start in enumerate(range(0, len(names), MOST_COLUMNS)[:_MOST_PAGES]):
        figure = plot_effects(model, names[start : start + MOST_COLUMNS], title=study.title)
        figure.savefig(folder / (f"levels_{page + 1}.png" if page else "levels.png"))
    if len(names) == 1 and cohort.target.classes is None:
        figure = plot_resolutions(model, cohort.X, cohort.target.values, title=study.title)
        figure.savefig(folder / "resolutions.png")


def run_phenotypes(options: FitOptions, say: Say) -> None:
    with noting(say) as notes:
        check_folder(options.out, options.overwrite, options.phenotypes)
        cohort = _cohort(options)
        model = for_target(MonomerRegressor, MonomerClassifier, cohort, options, {})
        trial, kinds = (
            plan(model, cohort, options),
            {name: kind_of(own) for name, own in cohort.X.items()},
        )
        record = describe_cohort(cohort, options) | {
            "predictors": kinds,
            "inputs_sha256": checksums(options.phenotypes),
        }
        say(f"Fitting {counted(len(cohort.X), 'subject')}. {cohort.target.describe()}")
        named = (
            f"{name} ({'a number' if kinds[name] == 'number' else 'labels'})" for name in kinds
        )
        say(f"Covariates: {listing(named, 30)}.")
        assessment = fit_and_assess(model, cohort, trial, record, options, say, _say_changes)
        study = Study(cohort, options, model, assessment, record)
        with publishing(options.out, options.overwrite, say) as folder:
            _write_results(study, folder)
            write_report(study, notes, folder)
            write_record(record | study.outcome() | {"notes": notes}, folder)
