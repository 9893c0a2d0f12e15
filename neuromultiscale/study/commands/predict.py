"""The `predict` command."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from neuromultiscale import load_model
from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, counted_rows, listing
from neuromultiscale.io.phenotypes import Phenotypes, read_phenotypes
from neuromultiscale.io.sessions import row_index, with_row_columns
from neuromultiscale.io.subject_tables import TableReader
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.core.interfaces import MapModel, MonomerModel, ScalarModel, require
from neuromultiscale.study.inputs import compatibility, layouts, sources
from neuromultiscale.study.inputs.cohort import CohortBuilder, ImagedSubjects
from neuromultiscale.study.inputs.covariates import read_as_in_training
from neuromultiscale.study.inputs.options import MapOptions, PredictOptions
from neuromultiscale.study.inputs.tables import open_tables_as_in_training
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.results.record import Record, has_maps, read_record
from neuromultiscale.study.results.single_files import (
    TABLE_SUFFIXES,
    check_file,
    holds_predictions,
    refuse_files_of_fit,
)
from neuromultiscale.thresholds import INTERVAL


def _open_as_in_training(
    maps: MapOptions, record: Record, atlas: Atlas, reader: TableReader
) -> sources.MapSource:
    """Find the same contrast of the same analysis, or the same map of each file.

    Volumes get the mask of the fit unless they are given one, since it decides what is averaged.
    """
    kind = sources.source_kind(maps.maps)
    if kind == sources.HCP_FOLDER:
        if not record["maps"]:
            raise InputError(
                f"The model was not fitted on an HCP folder, so it names no contrast to read from "
                f"{maps.maps}. Give a path with {{subject}} in it, or a table from `parcellate`."
            )
        maps = replace(maps, **record["maps"])
    # The --map of a fit on a table named a measure, and no map of a file.
    measures = record.get("measures", [])
    if kind == sources.PATH_TEMPLATE and not maps.subjects and not measures:
        maps = replace(maps, map_name=maps.map_name or record["options"]["map_name"])
    source = sources.open_source(maps, atlas, reader, measures)
    if maps.mask or not record["mask"] or kind != sources.PATH_TEMPLATE:
        return source
    try:
        return sources.open_source(replace(maps, mask=record["mask"]), atlas, reader)
    except InputError as error:
        message = f"The model was fitted with the mask {record['mask']}. {error} Give --mask."
        raise InputError(message) from error


def _read_covariates(
    model: ScalarModel, reader: TableReader, imaged: ImagedSubjects | None
) -> Phenotypes:
    categories = model.covariate_categories_
    table = reader.parcel_table
    own = set() if table is None else set(table.cells.columns.str.casefold())
    lacking = [name for name in categories if name.casefold() not in own]
    if lacking and not reader.paths:
        names = listing(lacking)
        raise InputError(f"The model adjusts for {names}. Give a table of them with --phenotypes.")
    coded = [name for name, known in categories.items() if known is not None]
    subjects = imaged.id_column(reader) if imaged else None
    found = read_phenotypes(reader, categories, subjects, coded=coded, needs_ids=bool(imaged))
    values = read_as_in_training(found.values, categories, listing(reader.sources))
    return found._replace(values=values.reindex(found.values.index))


def _read_maps(
    model: MapModel, source: sources.MapSource, reader: TableReader, layout: Record | None
) -> pd.DataFrame:
    """Read the maps and covariates of the subjects who can be predicted."""
    covariates = pd.DataFrame(index=row_index(source.subjects))
    builder = CohortBuilder(source.subjects)
    if model.covariate_categories_ or (reader.paths and reader.rules.where):
        found = _read_covariates(model, reader, source.imaged)
        covariates = found.values.reindex(covariates.index)
        if reader.rules.where:
            builder.require_picked(covariates.index.difference(found.values.index), reader)
    builder.require_values(covariates, reason="no")
    subjects = list(builder.subjects)
    if layout and subjects:
        points = layouts.make_layout(source, layout["name"], layout["size"], layout["resolution"])
        X = layouts.read_features(source, subjects, points)[0]
        X = X.reindex(columns=model.features_in_use_)
    else:
        X = source.parcel_means(subjects)
    builder.require_usable_maps(X)
    if builder.subjects.empty:
        reasons = listing(set(builder.exclusions.values()))
        raise InputError(f"No subject is left to predict: {reasons}.")
    return X.loc[builder.subjects].join(covariates)


def run_predict(options: PredictOptions, say: Say) -> None:
    """Predict new subjects. For a model of phenotypes, their table takes the place of the maps."""
    folder = options.folder
    out = options.out
    record = read_record(folder)
    model = load_model(folder / "model.nc")
    refuse_files_of_fit(out, folder, record)
    paths = options.phenotypes if has_maps(record) else [Path(options.maps), *options.phenotypes]
    with noting(say):
        if has_maps(record):
            require(model, MapModel, f"The record in {folder} describes a model of maps")
            maps = MapOptions(maps=options.maps, map_name=options.map_name, mask=options.mask)
            maps = replace(maps, subjects=options.subjects)
            atlas = compatibility.training_atlas(record, model, options.atlas)
            known = model.covariate_categories_
            reader = open_tables_as_in_training(options.tables, paths, record, known, say)
            reader.wanted = [*known, record["target"], *filter(None, [record.get("groups")])]
            source = _open_as_in_training(maps, record, atlas, reader)
            inputs = [*paths, *source.files(source.subjects), *source.atlas_files()]
            check_file(out, TABLE_SUFFIXES, inputs, options.overwrite, holds_predictions)
            say(source.describe())
            compatibility.check_space(record, source)
            X = _read_maps(model, source, reader, record["layout"])
            X = compatibility.check_values(model, X, source.path)
        else:
            require(model, MonomerModel, f"The record in {folder} describes a model of phenotypes")
            check_file(out, TABLE_SUFFIXES, paths, options.overwrite, holds_predictions)
            known = model.covariate_categories_
            reader = open_tables_as_in_training(options.tables, paths, record, known, say)
            X = _read_covariates(model, reader, imaged=None).values
            compatibility.check_ranges(model, X)
        write_table(with_row_columns(model.predict_table(X)), out)
    what = record["target"]
    if record["positive_class"] is not None:
        what = f"the probability that {what} is {record['positive_class']}"
    say(f"Wrote {what}, with {INTERVAL} intervals, for {counted_rows(X.index)} to {out}.")
