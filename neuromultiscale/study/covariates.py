"""The phenotypes that a study adjusts for or groups by."""

import pandas as pd

from neuromultiscale.errors import InputError, choose, report
from neuromultiscale.study.options import FitOptions
from neuromultiscale.study.target import refuse_spoilt_numbers


def kind_of(column: pd.Series) -> str:
    return "number" if pd.api.types.is_numeric_dtype(column) else "category"


def _column(phenotypes: pd.DataFrame, wanted: str, flag: str, target: str, files: str) -> str:
    name = choose(wanted, list(phenotypes), f"column in {files}")
    if name == target:
        raise InputError(f"{name} is the target, so it cannot be in {flag} too. Leave it out.")
    return name


def read_columns(
    phenotypes: pd.DataFrame, names: list[str], coded: list[str], files: str
) -> pd.DataFrame:
    """As numbers, or as labels if they are text. Those that are `coded` were read as text."""
    columns = pd.DataFrame(index=phenotypes.index)
    for name in dict.fromkeys(names):
        if name in coded:
            labels = phenotypes[name]
            order = sorted(labels.dropna().unique(), key=str.casefold)
            columns[name] = labels.astype(pd.CategoricalDtype(order))
        else:
            refuse_spoilt_numbers(phenotypes[name], files)
            columns[name] = phenotypes[name]
    return columns


def read_covariates(
    phenotypes: pd.DataFrame, options: FitOptions, target: str, files: str
) -> pd.DataFrame:
    """Text is a category. So is a number that is `--categorical`, or that names the groups."""
    coded = [
        _column(phenotypes, name, "--categorical", target, files) for name in options.categorical
    ]
    names = [
        _column(phenotypes, name, "--covariates", target, files) for name in options.covariates
    ]
    groups = options.groups and choose(options.groups, list(phenotypes), f"column in {files}")
    return read_columns(phenotypes, names + coded, [*coded, *filter(None, [groups])], files)


def read_groups(
    phenotypes: pd.DataFrame, options: FitOptions, target: str, files: str
) -> pd.Series | None:
    if options.groups is not None:
        return phenotypes[_column(phenotypes, options.groups, "--groups", target, files)]
    for name in phenotypes.columns[
        phenotypes.columns.str.fullmatch(r"(?i)fam(ily)?_?(id)?|site(_?id)?")
    ]:
        if options.cv != 0 and 1 < phenotypes[name].nunique() < phenotypes[name].count():
            report(
                f"Folds split subjects who share a {name}, so scores may be optimistic. Add "
                f"--groups {name} to keep them together."
            )
    return None
