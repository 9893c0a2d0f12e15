"""One map for each subject, found now and read later."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.files import PathLike
from neuromultiscale.io.cifti import is_cifti, read_cifti_map
from neuromultiscale.io.gifti import read_gifti_map
from neuromultiscale.io.nifti import read_mask, read_volume
from neuromultiscale.io.reading import require_file
from neuromultiscale.io.subjects import check_distinct, subject_index, subject_key
from neuromultiscale.io.templates import expand
from neuromultiscale.spaces.maps import BrainMap

Entry = PathLike | Sequence[PathLike]  # A subject has one file, or a GIFTI pair.
Entries = PathLike | Iterable[Entry] | Mapping[Any, Entry]


class MapFile(NamedTuple):
    """This says where one subject's map is: in one file, or in a GIFTI pair."""

    paths: tuple[Path, ...]
    map_name: str | None = None
    mask: Path | None = None

    def read(self) -> BrainMap:
        """Return the map, with NaN outside its mask."""
        first = self.paths[0]
        if first.suffix.lower() != ".gii" and not is_cifti(first):
            values, grid = read_volume(first, self.map_name)
            inside = True if self.mask is None else read_mask(self.mask, grid)
            return BrainMap(np.where(inside, values.astype(float), np.nan), grid)
        if self.mask is not None:
            raise InputError(f"A mask is for volumes, and {first} is not one. Leave it out.")
        if first.suffix.lower() == ".gii":
            return read_gifti_map(self.paths, self.map_name)
        return read_cifti_map(first, self.map_name)


@dataclass(frozen=True, repr=False)
class Maps:
    """A cohort's maps. Nothing is read until `parcellate` or `tensorize` asks for it.

    Attributes
    ----------
    files : dict
        Each subject's file, by the ID as its path spells it.
    skipped : dict
        The subjects who were seen but have no map, with the reason.
    choices : dict
        For an HCP folder, the task, contrast, statistic, space, smoothing and registration.
    """

    files: dict[str, MapFile]
    skipped: dict[str, str] = field(default_factory=dict)
    choices: dict[str, object] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.files)

    def __repr__(self) -> str:
        choices = "".join(f", {name}={value!r}" for name, value in self.choices.items())
        return f"Maps({counted(len(self), 'subject')}{choices})"

    @property
    def subjects(self) -> pd.Index:
        """The IDs, without `sub-` and leading zeros, as every loader gives them."""
        return subject_index(self.files)

    @property
    def first(self) -> MapFile:
        """The first subject's file."""
        return next(iter(self.files.values()))

    def select(self, subjects: Iterable[object]) -> "Maps":
        """Keep only some subjects.

        Parameters
        ----------
        subjects : iterable
            The IDs to keep, in any spelling. Those that have no map are ignored.

        Returns
        -------
        Maps
            It has the maps of these subjects, in their present order.
        """
        keys = set(map(subject_key, subjects))
        return replace(self, files={s: f for s, f in self.files.items() if subject_key(s) in keys})


def check_maps(maps: Maps, source: object) -> Maps:
    """Check and report what a loader found, and return it."""
    check_distinct(maps.files, source)
    if maps.skipped:
        reasons = listing((f"{subject} ({why})" for subject, why in maps.skipped.items()), 3)
        if not maps.files:
            raise InputError(f"No subject in {source} has a whole map: {reasons}.")
        report(f"Left out {counted(len(maps.skipped), 'subject')} with no map: {reasons}.")
    return maps


def _name_subjects(paths: Sequence[Path]) -> list[str]:
    """Use the `sub-` label in each path, or else the first part in which all paths differ."""
    labels = [re.findall(r"\bsub-[A-Za-z0-9]+", path.as_posix()) for path in paths]
    if all(labels):
        return [found[-1] for found in labels]
    for separators in (r"[/_.]", r"[/.]"):
        parts = [re.split(separators, path.absolute().as_posix()) for path in paths]
        for names in zip(*parts, strict=False):
            if len(set(names)) == len(paths) > 1:
                return list(names)
    return [path.name.split(".")[0] for path in paths]


def _as_paths(entry: Entry) -> tuple[Path, ...]:
    return (Path(entry),) if isinstance(entry, str | os.PathLike) else tuple(map(Path, entry))


def _find(source: Entries) -> dict[str, tuple[Path, ...]]:
    if isinstance(source, str | os.PathLike):
        if "{subject}" not in str(source):
            raise InputError(
                f"{source} does not say which subject a map belongs to. Write {{subject}} where "
                "the ID goes, as in 'derivatives/sub-{subject}/tom.dscalar.nii'."
            )
        return expand(str(source))
    if isinstance(source, Mapping):
        return {str(subject): _as_paths(entry) for subject, entry in source.items()}
    entries = [_as_paths(entry) for entry in source]
    subjects = _name_subjects([paths[0] for paths in entries])
    check_distinct(subjects, "the list of maps")
    return dict(zip(subjects, entries, strict=True))


def load_maps(
    source: Entries, *, map_name: str | int | None = None, mask: PathLike | None = None
) -> Maps:
    """Find one CIFTI file, NIfTI file or GIFTI pair for each subject.

    Parameters
    ----------
    source : str, list or dict
        A path with `{subject}` in it, and `{hemi}` for GIFTI pairs; a list of paths or
        (left, right) pairs; or a dict from subject IDs to those.
    map_name : str or int, optional
        For files with several maps, the name of one, or its number counted from 1.
    mask : str or path, optional
        For volumes, the voxels that hold data. It may have `{subject}` in it. Without a mask,
        voxels that are exactly zero are taken to lie outside the brain.

    Returns
    -------
    Maps
        It has one file or pair for each subject, which `parcellate` or `tensorize` reads.

    Examples
    --------
    >>> import nibabel as nib
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> image = nib.Nifti1Image(np.ones((4, 4, 4)), np.eye(4))
    >>> image.to_filename("sub-01_zstat.nii.gz")
    >>> image.to_filename("sub-02_zstat.nii.gz")
    >>> nms.load_maps("sub-{subject}_zstat.nii.gz")
    Maps(2 subjects)
    """
    template = str(source) if isinstance(source, str | Path) else ""
    files = {}
    skipped = {}
    for subject, paths in _find(source).items():
        if len(paths) == 1 and "{hemi}" in template:
            skipped[subject] = "only one hemisphere"
            continue
        mask_path = None if mask is None else Path(str(mask).replace("{subject}", subject))
        for path in (*paths, *filter(None, [mask_path])):
            require_file(path)
        files[subject] = MapFile(paths, None if map_name is None else str(map_name), mask_path)
    if not files and not skipped:
        raise InputError("The list of maps is empty.")
    return check_maps(Maps(files, skipped), template or "the maps")
