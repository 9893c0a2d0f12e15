"""Which of the subjects who are to be scored took part in the fit.

A file with the checksum of one of the fit's inputs is proof. An ID alone is not, since many cohorts
number their subjects from 1.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.files import user_path
from neuromultiscale.io.sessions import subject_of
from neuromultiscale.io.subject_tables import TableReader
from neuromultiscale.io.subjects import match_ids
from neuromultiscale.io.tables import read_table
from neuromultiscale.study.inputs.options import PredictOptions
from neuromultiscale.study.inputs.sources import MapSource
from neuromultiscale.study.inputs.study_maps import StudyMaps
from neuromultiscale.study.results.record import Record, checksums


def _fitted_ids(folder: Path, record: Record) -> list[str]:
    """A record may not list them. The out-of-fold predictions then name all who were tested."""
    if isinstance(record.get("subjects"), list):
        return list(map(str, record["subjects"]))
    path = folder / "predictions.tsv"
    return list(read_table(path).cells.iloc[:, 0].unique()) if path.is_file() else []


def _files_of_fit(paths: Sequence[Path], record: Record) -> set[Path]:
    fitted = set(record.get("inputs_sha256", {}).values())
    sums = checksums(paths)
    return {path for path in paths if sums[str(path)] in fitted}


def _with_images_of_fit(source: MapSource, record: Record) -> tuple[set[str], set[Path]]:
    """Return the subjects whose own images the fit read, and the files of many that it read."""
    if source.maps is None:
        return set(), _files_of_fit(source.files(source.subjects), record)
    images = source.maps.files
    owners = {(subject_of(row), path) for row, image in images.items() for path in image.paths}
    n_owners = Counter(path for _, path in owners)
    read = _files_of_fit(list(n_owners), record)
    stacks = {path for path in read if n_owners[path] > 1}
    own = read - stacks
    return {subject_of(row) for row, image in images.items() if own >= set(image.paths)}, stacks


def _read_by_fit(
    record: Record, subjects: list[str], reader: TableReader, maps: StudyMaps | None
) -> tuple[set[str], set[Path]]:
    """Return those subjects whose images the fit read, and the tables and stacks that it read."""
    tables = _files_of_fit([user_path(path) for path in reader.paths], record)
    with_same_image: set[str] = set()
    for source in maps.sources.values() if maps else ():
        found, stacks = _with_images_of_fit(source, record)
        with_same_image |= set(match_ids(subjects, found))
        tables |= stacks
    return with_same_image, tables


def _are_same_people(
    shared: list[str], options: PredictOptions, is_proven: bool, can_differ: bool
) -> bool:
    """Say whether the `shared` IDs mean what they did in the fit, and never guess."""
    if options.shared_ids == "different" and not can_differ:
        raise InputError(
            f"The fit read the same file, so {listing(shared, 3)} are the same people. Leave out "
            "--shared-ids."
        )
    if options.shared_ids is None and not is_proven:
        raise InputError(
            f"The fit in {options.folder} had {counted(len(shared), 'subject')} with the same ID "
            f"as here: {listing(shared)}. If they are the same people, even at another visit, "
            "their scores would flatter the model: add --shared-ids same to leave them out. If the "
            "IDs merely coincide, add --shared-ids different."
        )
    return options.shared_ids != "different"


def subjects_of_fit(
    options: PredictOptions,
    record: Record,
    rows: pd.Index,
    reader: TableReader,
    maps: StudyMaps | None,
) -> set[str]:
    """Return the subjects of these rows who were in the fit, and refuse if that is all of them."""
    folder = options.folder
    subjects = list(dict.fromkeys(map(subject_of, rows)))
    fitted = _fitted_ids(folder, record)
    seen, tables = _read_by_fit(record, subjects, reader, maps)

    # Without IDs, rows are named by their lines, which mean nothing in another table.
    has_ids = bool(maps or (reader.subject_columns and record.get("subject_columns")))
    is_listed = len(fitted) >= record.get("n_subjects", 0)
    if tables and not is_listed:
        raise InputError(
            f"{min(tables)} is an input of the fit, and {folder} does not list who was in that. "
            "Repeat the fit, or give tables of the new subjects alone."
        )
    if not tables and not (has_ids and is_listed):
        report("There are no IDs by which to check that none of these subjects was in the fit.")

    shared = list(match_ids(subjects, fitted)) if has_ids or tables else []
    is_proven = bool(tables or seen.intersection(shared))
    # One table may number each site's subjects from 1, if the fit picked some of its rows.
    can_differ = not tables or bool(record.get("options", {}).get("where"))
    if shared and _are_same_people(shared, options, is_proven, can_differ):
        seen.update(shared)
    if len(seen) == len(subjects):
        raise InputError(
            "Every subject with a target was in the fit, so scores would flatter the model. Give "
            f"new subjects, or see the cross-validated scores in {folder}."
        )
    return seen
