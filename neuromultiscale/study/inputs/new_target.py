"""What new subjects' predictions are scored against: their target, and their families or sites."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from neuromultiscale.errors import InputError, counted_rows, listing, report
from neuromultiscale.io.phenotypes import read_phenotypes
from neuromultiscale.io.subject_tables import TableReader
from neuromultiscale.models.core.interfaces import ScalarModel
from neuromultiscale.study.inputs.cohort import ImagedSubjects
from neuromultiscale.study.inputs.covariates import find_column, refuse_target
from neuromultiscale.study.inputs.options import PredictOptions
from neuromultiscale.study.inputs.target import read_new_target
from neuromultiscale.study.results.record import Record


class Observed(NamedTuple):
    """Both are indexed like the maps, and are missing where a subject has no value."""

    target: pd.Series
    groups: pd.Series | None
    are_groups_named: bool  # Otherwise they are the column of the fit.


def check_flags(options: PredictOptions, model: ScalarModel) -> None:
    if options.target is None:
        if options.groups or options.shared_ids:
            raise InputError("--groups and --shared-ids are for scores. Add --target COLUMN.")
        return
    target = options.target.strip().casefold()
    if not target:
        raise InputError("--target names no column. Give one, or leave it out.")
    if target in map(str.casefold, model.covariate_categories_):
        raise InputError(f"The model predicts from {options.target}. Give --target its outcome.")
    if options.groups and options.groups.strip().casefold() == target:
        refuse_target([options.target], options.target, "--groups")


def scored_columns(
    options: PredictOptions, record: Record, readers: Sequence[TableReader]
) -> list[str]:
    """Name any target, and then any groups. By default those are the fit's, if a table has them."""
    if not options.target:
        return []
    if options.groups:
        return [options.target, options.groups]
    fitted = record.get("groups") or options.target
    is_another = fitted.casefold() != options.target.casefold()
    is_present = any(reader.has_column(fitted) for reader in readers)
    return [options.target, fitted] if is_another and is_present else [options.target]


def _without_other_classes(target: pd.Series, classes: list[object]) -> pd.Series:
    """Leave out what `--classes` did, unless a class is absent, which suggests other codes."""
    is_other = target.notna() & ~target.isin(classes)
    if not is_other.any() or not set(classes) <= set(target):
        return target
    who = counted_rows(target.index[is_other])
    labels = listing(target[is_other].unique())
    report(f"Took {target.name} as missing for {who} of a class that the fit left out: {labels}.")
    return target.mask(is_other)


def read_observed(
    options: PredictOptions,
    record: Record,
    model: ScalarModel,
    reader: TableReader,
    imaged: ImagedSubjects | None,
) -> Observed:
    """Read the target and the groups of the subjects who have maps, as `fit` would."""
    name, *grouping = scored_columns(options, record, [reader])
    if not reader.paths and not reader.parcel_columns and not reader.has_column(name):
        raise InputError(f"Give the table that has {name} with --phenotypes.")
    files = listing(reader.sources)
    subjects = imaged.id_column(reader) if imaged else None
    found = read_phenotypes(reader, [name], subjects, groups=grouping, needs_ids=bool(imaged))
    table = found.values[found.values.index.isin(imaged.subjects)] if imaged else found.values
    classes = model.outcome_.labels
    target = read_new_target(table[find_column(table, name, files)], classes, files)
    if record.get("options", {}).get("classes"):
        target = _without_other_classes(target, classes)
    groups = table[find_column(table, grouping[0], files)] if grouping else None
    return Observed(target, groups, bool(options.groups))
