"""From flags to the reader of a study's tables, and what `run.json` keeps of its decisions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError
from neuromultiscale.io.missing_cells import TrainingColumns
from neuromultiscale.io.subject_tables import TableReader, TableRules
from neuromultiscale.study.inputs.options import TableOptions
from neuromultiscale.study.notes import Say

_LEAST_SUMMARISED = 4  # The mean and SD of fewer values would give them away.


def _parse_rules(options: TableOptions) -> TableRules:
    where: dict[str, list[str]] = {}
    for condition in options.where or ():
        name, sign, value = condition.partition("=")
        if not (name.strip() and sign) or name.endswith(("!", "<", ">")):
            raise InputError(f"--where takes COLUMN=VALUE, as in visit=1, but it has {condition}.")
        where.setdefault(name.strip(), []).append(value.strip())
    return TableRules(options.subject_column, where, options.missing)


def open_tables(options: TableOptions, phenotypes: Sequence[Path], say: Say) -> TableReader:
    return TableReader(phenotypes, _parse_rules(options), say=say)


def open_tables_as_in_training(
    options: TableOptions,
    phenotypes: Sequence[Path],
    record: Mapping[str, Any],
    categories: Mapping[str, list[str] | None],
    say: Say,
) -> TableReader:
    """Take as missing what the fit did, and judge other codes by the values that it saw."""
    rules = _parse_rules(options)
    named = [*record.get("options", {}).get("missing", ()), *rules.missing]
    codes: dict[str, set[str]] = {}
    for cell in record.get("missing_cells", ()):
        codes.setdefault(cell["column"], set()).add(cell["code"])
    labels = {name: known for name, known in categories.items() if known is not None}
    floors = dict.fromkeys(record.get("never_negative", ()), 0.0)
    training = TrainingColumns(record.get("means_and_sds", {}), labels, codes, floors)
    return TableReader(phenotypes, rules._replace(missing=named), training, say)


def table_entries(reader: TableReader, *predictors: pd.DataFrame) -> dict[str, Any]:
    """Say who was who and what was missing, and summarise the predictors for `predict`."""
    columns = {
        name: column
        for table in predictors
        for name, column in table.select_dtypes("number").items()
        if column.count() >= _LEAST_SUMMARISED
    }
    with np.errstate(over="ignore"):
        spreads = {
            name: [float(f"{number:.4g}") for number in (column.mean(), column.std())]
            for name, column in columns.items()
        }
    return {
        "subject_columns": [column._asdict() for column in reader.subject_columns],
        "missing_cells": [cell._asdict() for cell in reader.missing_cells],
        "means_and_sds": {name: pair for name, pair in spreads.items() if np.isfinite(pair).all()},
        "never_negative": [name for name, column in columns.items() if column.min() >= 0],
    }
