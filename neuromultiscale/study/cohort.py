"""Who is in the analysis, and why the others are not."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from neuromultiscale.errors import InputError, choose, counted, listing, report
from neuromultiscale.features.layout import Layout
from neuromultiscale.io.subject_tables import read_phenotypes
from neuromultiscale.io.subjects import subject_key
from neuromultiscale.study import layouts
from neuromultiscale.study.covariates import read_covariates, read_groups
from neuromultiscale.study.options import FitOptions
from neuromultiscale.study.sources import Source
from neuromultiscale.study.target import Target, read_target

LEAST_SUBJECTS, LEAST_IN_CLASS = 4, 2


class Cohort(NamedTuple):
    X: pd.DataFrame  # Indexed by subject IDs as the maps spell them, in a fixed order.
    target: Target
    covariates: pd.DataFrame
    groups: pd.Series | None
    exclusions: dict[str, str]  # Subject: reason.
    layout: Layout | None  # If the columns are points in space, and not only an atlas's parcels.

    @property
    def predictors(self) -> pd.DataFrame:
        return pd.concat([self.X, self.covariates], axis=1)


def leave_out(exclusions: dict[str, str], subjects: Iterable[str], reason: str) -> None:
    if new := [subject for subject in subjects if subject not in exclusions]:
        exclusions |= dict.fromkeys(new, reason)
        report(f"Left out {counted(len(new), 'subject')} with {reason}: {listing(new, 3)}.")


def match_subjects(source: Source, phenotypes: pd.DataFrame, files: str) -> pd.DataFrame:
    """The phenotypes, with subjects who have maps under the maps' spelling of their IDs."""
    seen = [*source.subjects, *(source.maps.skipped if source.maps else ())]
    spelling = {subject_key(subject): subject for subject in reversed(seen)}
    phenotypes = phenotypes.rename(index=lambda own: spelling.get(subject_key(own), own))
    if not phenotypes.index.isin(source.subjects).any():
        raise InputError(
            f"No subject of {source.path} ({listing(source.subjects, 3)}) is in {files} "
            f"({listing(phenotypes.index, 3)}). Use the same IDs in both, in a column named "
            "`subject` or `participant_id`."
        )
    return phenotypes.loc[sorted(phenotypes.index, key=subject_key)]


def unusable_maps(X: pd.DataFrame) -> dict[str, pd.Index]:
    """Subjects whose maps failed. Filling them in would invent most of their data."""
    present = X.notna().to_numpy()
    return {
        "no data in over half of the brain": X.index[
            2 * present.sum(axis=1) < present.any(axis=0).sum()
        ],
        "a map that is zero everywhere": X.index[~(present & (X != 0).to_numpy()).any(axis=1)],
    }


def check_size(target: Target, exclusions: dict[str, str]) -> None:
    values = target.values
    smallest = min((values == label).sum() for label in target.classes) if target.classes else None
    if len(values) < LEAST_SUBJECTS or (smallest is not None and smallest < LEAST_IN_CLASS):
        reasons = listing(f"{n:,} with {why}" for why, n in Counter(exclusions.values()).items())
        raise InputError(
            f"Too few subjects are left: {len(values)}. A fit needs {LEAST_SUBJECTS}, and "
            f"{LEAST_IN_CLASS} in each class. {target.describe() if len(values) else ''} "
            f"Left out: {reasons or 'none'}."
        )


def _read_maps(
    source: Source, subjects: list[str], options: FitOptions
) -> tuple[pd.DataFrame, Layout | None]:
    if options.model == "multiscale":
        return source.parcel_means(subjects), None
    layout = layouts.plan(
        source, layouts.layout_name(source, options), options.size, options.resolution
    )
    if source.atlas.sources:
        source.atlas.parcels_on(layout.space)  # It must be able to name the points.
    layouts.require_room(source, layout, len(subjects), options)
    return layouts.read_points(source, subjects, layout)


def build_cohort(source: Source, options: FitOptions) -> Cohort:
    """The phenotypes are checked first, and only the maps that are needed are read."""
    files = listing(options.phenotypes)
    phenotypes = match_subjects(
        source, read_phenotypes(options.phenotypes, coded=options.coded), files
    )
    column = phenotypes[choose(options.target, list(phenotypes), f"column in {files}")]
    mapped = phenotypes.index[phenotypes.index.isin(source.subjects)]
    target = read_target(column, mapped, options.classes, files)
    covariates = read_covariates(phenotypes, options, str(column.name), files)
    groups = read_groups(phenotypes, options, str(column.name), files)

    exclusions = (
        {s: f"no map: {why}" for s, why in source.maps.skipped.items()} if source.maps else {}
    )
    leave_out(exclusions, phenotypes.index.difference(mapped), "no map")
    leave_out(exclusions, pd.Index(source.subjects).difference(mapped), "no phenotype row")
    leave_out(exclusions, mapped[column[mapped].isna()], f"a missing {column.name}")
    leave_out(exclusions, mapped.difference(target.values.index), f"another {column.name} class")
    for name, needed in pd.concat([covariates, groups], axis=1).items():
        leave_out(exclusions, mapped[needed[mapped].isna()], f"a missing {name}")
    target = target._replace(values=target.values.drop(list(exclusions), errors="ignore"))
    check_size(target, exclusions)

    X, layout = _read_maps(source, list(target.values.index), options)
    for reason, subjects in unusable_maps(X).items():
        leave_out(exclusions, subjects, reason)
    kept = ~X.index.isin(list(exclusions))
    target = target._replace(values=target.values[kept])
    check_size(target, exclusions)
    subjects = X.index[kept]
    groups = None if groups is None else groups[subjects]
    return Cohort(X[kept], target, covariates.loc[subjects], groups, exclusions, layout)
