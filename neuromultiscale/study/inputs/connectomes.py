"""The predictors and the matrices of a study of connectomes."""

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.features.nodes import parcel_centres, parcels_of_nodes
from neuromultiscale.io.connectomes import Connectomes
from neuromultiscale.io.phenotypes import read_phenotypes
from neuromultiscale.io.sessions import RowKey
from neuromultiscale.io.subject_tables import TableReader
from neuromultiscale.io.subjects import subject_key
from neuromultiscale.study.inputs.cohort import CohortBuilder, ImagedSubjects
from neuromultiscale.study.inputs.covariates import find_columns, kinds_of, read_columns
from neuromultiscale.study.inputs.options import Names

_MOST_TERMS = 8
_LEAST_IN_CATEGORY = 3


def read_predictors(
    reader: TableReader,
    imaged: ImagedSubjects,
    predictors: Names,
    covariates: Names,
    categorical: Names,
) -> tuple[pd.DataFrame, list[str], CohortBuilder]:
    """Return the columns in use, the names of those only adjusted for, and who is left."""
    files = listing(reader.paths)
    subjects = imaged.id_column(reader)
    phenotypes = read_phenotypes(reader, [*predictors, *covariates], subjects, coded=categorical)
    table = phenotypes.values
    mapped = find_columns(table, predictors, files)
    adjusted = find_columns(table, covariates, files)
    coded = find_columns(table, categorical, files)
    both = [name for name in mapped if name in adjusted]
    if both:
        raise InputError(f"{listing(both)} is in --predictors and --covariates. Pick one of them.")
    adjusted += [name for name in coded if name not in mapped + adjusted]
    builder = CohortBuilder(table.index)
    builder.require_picked(phenotypes.unpicked, reader)
    builder.require_images(imaged)
    return read_columns(table, mapped + adjusted, coded, files), adjusted, builder


def name_nodes(connectomes: Connectomes, atlas: Atlas) -> list[str]:
    """Give each node that is a parcel the atlas's name for it."""
    names = connectomes.nodes or [str(index + 1) for index in range(connectomes.matrices.shape[1])]
    parcels = parcels_of_nodes(names, atlas)
    parcel_centres(atlas)  # The atlas must be one that can be drawn.
    return [parcel or name for parcel, name in zip(parcels, names, strict=True)]


def select_subjects(
    table: pd.DataFrame, builder: CohortBuilder, connectomes: Connectomes
) -> tuple[pd.DataFrame, np.ndarray, dict[RowKey, str]]:
    """Return the phenotypes and matrices of those who have both, and why others are left out."""
    subjects = connectomes.subjects
    gaps = (~np.isfinite(connectomes.matrices)).mean(axis=(1, 2))
    is_zero = [not np.nan_to_num(matrix).any() for matrix in connectomes.matrices]
    builder.exclude(subjects[is_zero], "a matrix that is zero everywhere")
    builder.exclude(subjects[gaps > np.median(gaps) + 0.25], "many missing edges")
    builder.require_values(table)
    kept = sorted(builder.subjects, key=subject_key)
    return table.loc[kept], connectomes.matrices[subjects.get_indexer(kept)], builder.exclusions


def check_predictors(X: pd.DataFrame) -> None:
    n_terms = 0
    for name, kind in kinds_of(X).items():
        counts = X[name].astype(object).value_counts()
        n_terms += 1 if kind == "number" else len(counts) - 1
        if kind == "category" and len(counts) and counts.min() < _LEAST_IN_CATEGORY:
            raise InputError(
                f"{name} has {listing(f'{label} ({n:,})' for label, n in counts.items())}, and a "
                f"label needs {_LEAST_IN_CATEGORY} subjects. Empty the rare cells, to leave those "
                "subjects out."
            )
    if not 0 < n_terms <= _MOST_TERMS and len(X):
        raise InputError(
            f"--predictors gives {counted(n_terms, 'effect')} to map, and 1 to {_MOST_TERMS} are "
            "allowed. Each must vary. Those that only need adjusting for go in --covariates."
        )
