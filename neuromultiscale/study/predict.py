"""The `predict` command."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, choose, counted, listing
from neuromultiscale.io.numbers import require_numbers
from neuromultiscale.io.subject_tables import read_phenotypes
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.loading import load_model
from neuromultiscale.study import layouts, likeness
from neuromultiscale.study.cohort import leave_out, match_subjects, unusable_maps
from neuromultiscale.study.folder import TABLES, check_file
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.options import MapOptions
from neuromultiscale.study.record import read_record
from neuromultiscale.study.sources import Source, open_source, source_kind
from neuromultiscale.study.target import same_label


def _as_in_training(where: MapOptions, record: dict[str, Any]) -> MapOptions:
    """The same contrast of the same analysis, or the same map of each file."""
    kind, choices = source_kind(where.maps), record["maps"]
    if kind == "an HCP folder":
        if not choices:
            raise InputError(
                f"The model was not fitted on an HCP folder, so it names no contrast to read from "
                f"{where.maps}. Give a path with {{subject}} in it, or a table from `parcellate`."
            )
        return replace(where, **choices)
    if kind == "a path template":
        return replace(where, map_name=where.map_name or record["options"]["map_name"])
    return where


def _open(where: MapOptions, record: dict[str, Any], atlas: Atlas) -> Source:
    """Volumes get the mask of the fit unless given their own: it decides what is averaged."""
    where = _as_in_training(where, record)
    source = open_source(where, atlas)
    if where.mask or not record["mask"] or source_kind(where.maps) != "a path template":
        return source
    try:
        return open_source(replace(where, mask=record["mask"]), atlas)
    except InputError as error:
        raise InputError(
            f"The model was fitted with the mask {record['mask']}. {error} Give --mask."
        ) from error


def _read_maps(
    model: Any, source: Source, subjects: list[str], record: dict[str, Any]
) -> pd.DataFrame:
    if not (fitted := record["layout"]) or not subjects:
        return source.parcel_means(subjects)
    layout = layouts.plan(source, fitted["name"], fitted["size"], fitted["resolution"])
    return layouts.read_points(source, subjects, layout)[0].reindex(columns=model.features_in_use_)


def _respelled(column: pd.Series, known: list[str]) -> pd.Series:
    """`male` is the `M` of training, and `site a` its `Site A`."""

    def respell(label: str) -> str:
        return label if label in known else next((k for k in known if same_label(k, label)), label)

    return column.map(respell, na_action="ignore")


def _coded(model: Any) -> list[str]:
    return [name for name, known in model.covariate_categories_.items() if known is not None]


def _as_fitted(table: pd.DataFrame, known: dict[str, Any], files: str) -> pd.DataFrame:
    """The columns that are `known` by their categories, or by None if they were numbers."""
    columns = {}
    for name, categories in known.items():
        column = table[choose(name, list(table), f"column in {files}")]
        if categories is None:
            require_numbers(column, files, "subject")
        columns[name] = column if categories is None else _respelled(column, categories)
    return pd.DataFrame(columns)


def _covariates(model: Any, source: Source, paths: Sequence[Path]) -> pd.DataFrame:
    if not model.covariate_categories_:
        return pd.DataFrame(index=source.subjects)
    if not paths:
        names = listing(model.covariate_categories_)
        raise InputError(f"The model adjusts for {names}. Give a table of them with --phenotypes.")
    phenotypes = match_subjects(
        source, read_phenotypes(paths, True, _coded(model)), files := listing(paths)
    )
    return _as_fitted(phenotypes, model.covariate_categories_, files).reindex(source.subjects)


def _predictions(model: Any, X: pd.DataFrame) -> pd.DataFrame:
    if not hasattr(model, "classes_"):
        lower, upper = model.predict_interval(X)
        return pd.DataFrame(
            {"predicted": model.predict(X), "lower": lower, "upper": upper}, X.index
        )
    lower, upper = model.proba_interval(X)
    columns = {
        "predicted": model.predict_proba(X)[
            :, model.classes_.tolist().index(model.positive_class_)
        ],
        "lower": lower,
        "upper": upper,
        "positive_class": model.positive_class_,
        "likelier_class": model.predict(X),
    }
    return pd.DataFrame(columns, X.index)


def _new_maps(
    model: Any,
    record: dict[str, Any],
    where: MapOptions,
    phenotypes: Sequence[Path],
    check_out: Callable[[list[Path]], None],
    say: Say,
) -> pd.DataFrame:
    source = _open(where, record, likeness.same_atlas(record, model, where.atlas))
    check_out(source.files(source.subjects))
    say(source.describe())
    likeness.check_space(record, source)

    covariates, exclusions = _covariates(model, source, phenotypes), dict[str, str]()
    for name, column in covariates.items():
        leave_out(exclusions, column.index[column.isna()], f"no {name}")
    X = _read_maps(model, source, [s for s in source.subjects if s not in exclusions], record)
    for reason, subjects in unusable_maps(X).items():
        leave_out(exclusions, subjects, reason)
    X = X.drop(list(exclusions), errors="ignore")
    if X.empty:
        raise InputError(f"No subject is left to predict: {listing(set(exclusions.values()))}.")
    likeness.check_values(model, X := X.join(covariates), source.path)
    return X


def run_predict(
    folder: Path, where: MapOptions, phenotypes: Sequence[Path], out: Path, say: Say
) -> None:
    """For a model of phenotypes alone, their table takes the place of the maps."""
    record, model = read_record(folder), load_model(folder / "model.nc")

    def check_out(inputs: list[Path]) -> None:
        ours = [folder / f"{name}.tsv" for name in TABLES]
        check_file(out, (".csv", ".tsv"), [*ours, *phenotypes, *inputs])

    with noting(say):
        if model.model_name == "monomer":
            check_out(paths := [Path(where.maps), *phenotypes])
            table = read_phenotypes(paths, False, _coded(model))
            X = _as_fitted(table, model.covariate_categories_, listing(paths))
            likeness.check_ranges(model, X)
        else:
            X = _new_maps(model, record, where, phenotypes, check_out, say)
        write_table(_predictions(model, X).rename_axis("subject").reset_index(), out)
    positive = record["positive_class"]
    what = (
        record["target"]
        if positive is None
        else f"the probability that {record['target']} is {positive}"
    )
    say(f"Wrote {what}, with 95% intervals, for {counted(len(X), 'subject')} to {out}.")
