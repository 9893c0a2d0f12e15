"""The MAPS argument: an HCP folder, a path template, or a parcel table."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.loading import load_atlas, load_hierarchy
from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.features.parcels import parcellate, read_parcel_table
from neuromultiscale.files import user_path
from neuromultiscale.io.formats import is_image_name, uncompressed
from neuromultiscale.io.hcp import load_hcp
from neuromultiscale.io.maps import Maps, load_maps
from neuromultiscale.io.subject_tables import TableReader
from neuromultiscale.study.inputs.cohort import ImagedSubjects
from neuromultiscale.study.inputs.options import MapOptions

DEFAULT_ATLAS = "gordon333"
NO_ATLAS = Atlas("none", pd.DataFrame())

# These are the kinds of source, and the options that each takes.
HCP_FOLDER = "an HCP folder"
PATH_TEMPLATE = "a path to images"
PARCEL_TABLE = "a parcel table"
_OPTIONS = {
    HCP_FOLDER: ("task", "contrast", "statistic", "space", "smoothing", "registration"),
    PATH_TEMPLATE: ("map_name", "mask", "subjects"),
    PARCEL_TABLE: (),
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".stats")


class MapSource(NamedTuple):
    """The maps that were found. Subject IDs keep the spelling that they have there."""

    atlas: Atlas
    content: Maps | pd.DataFrame  # Maps that are yet to be read, or a parcel table.
    path: str

    @property
    def maps(self) -> Maps | None:
        return self.content if isinstance(self.content, Maps) else None

    @property
    def subjects(self) -> list[str]:
        return list(self.content.files if isinstance(self.content, Maps) else self.content.index)

    @property
    def imaged(self) -> ImagedSubjects:
        skipped = self.maps.skipped if self.maps else {}
        return ImagedSubjects(self.subjects, self.path, "map", skipped)

    def describe(self) -> str:
        choices = self.maps.choices if self.maps else {}
        details = "".join(f", {name} {value}" for name, value in choices.items())
        atlas = "" if self.atlas is NO_ATLAS else f" Atlas: {self.atlas.name}."
        return f"Found {counted(len(self.content), 'subject')}{details}.{atlas}"

    def parcel_means(self, subjects: list[str]) -> pd.DataFrame:
        if not isinstance(self.content, Maps):
            return self.content.loc[subjects]
        maps = self.content.select(subjects)
        return parcellate(maps, self.atlas).set_axis(list(maps.files)).loc[subjects]

    def files(self, subjects: list[str]) -> list[Path]:
        if self.maps is None:
            return [user_path(self.path)]
        files = self.maps.select(subjects).files.values()
        return list(dict.fromkeys(path for file in files for path in file.inputs))

    def atlas_files(self) -> list[Path]:
        """List the user's label files and what names their labels, or those that are bundled."""
        sources = self.atlas.sources.values()
        files = [path for source in sources for path in source.paths(download=False)]
        return files + self.atlas.lookups


def source_kind(maps: str) -> str:
    path = user_path(maps)
    is_template = "{" in maps or "*" in maps
    if is_template and uncompressed(path).suffix.lower() in _TABLE_SUFFIXES:
        raise InputError(
            f"{maps} is a template for tables, and only images are read through one. Join the "
            "tables into one, with a row for each subject and a column for each parcel."
        )
    if is_template or (is_image_name(path) and not path.is_dir()):
        return PATH_TEMPLATE
    if not path.exists():
        raise InputError(
            f"There is no file or folder at {maps}. Give an HCP folder, a path with {{subject}} in "
            "it, or a table of subjects by parcels."
        )
    return HCP_FOLDER if path.is_dir() else PARCEL_TABLE


def open_source(
    options: MapOptions, atlas: Atlas | None = None, reader: TableReader | None = None
) -> MapSource:
    """Find the maps, and load the atlas that the options name unless one is given."""
    kind = source_kind(options.maps)
    known = {name for names in _OPTIONS.values() for name in names}
    given = {k: v for k, v in asdict(options).items() if k in known and v is not None}
    stray = [f"--{name.removesuffix('_name')}" for name in given if name not in _OPTIONS[kind]]
    if stray:
        remedy = "Leave it out."
        raise InputError(f"{options.maps} is {kind}, which takes no {listing(stray)}. {remedy}")
    if atlas is None and options.hierarchy and not options.atlas and kind == PARCEL_TABLE:
        atlas = Atlas(options.hierarchy.name, load_hierarchy(options.hierarchy))
    atlas = atlas or load_atlas(options.atlas or DEFAULT_ATLAS, options.hierarchy)

    if kind == PARCEL_TABLE and atlas is NO_ATLAS:
        raise InputError(f"{options.maps} is a parcel table, but this model needs whole maps.")
    if kind == PARCEL_TABLE:
        return MapSource(atlas, read_parcel_table(options.maps, atlas, reader), options.maps)
    if reader:
        reader.check_rules()
    if kind == PATH_TEMPLATE:
        return MapSource(atlas, load_maps(options.maps, **given), options.maps)
    if list(atlas.sources) == ["volume"]:
        given.setdefault("space", "volume")
    return MapSource(atlas, load_hcp(options.maps, **given), options.maps)
