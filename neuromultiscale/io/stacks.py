"""One image that holds a map for each subject."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from neuromultiscale.errors import InputError, listing, report
from neuromultiscale.files import user_path
from neuromultiscale.io.images import join_hemispheres, open_images
from neuromultiscale.io.name_lists import Names, read_names
from neuromultiscale.io.reading import ImageFile
from neuromultiscale.io.subjects import check_distinct, subject_key
from neuromultiscale.spaces.maps import BrainMap

# The number in such a name is a position, and not a subject.
_COUNTED_NAME = re.compile(r"(?i)(#|map|column|col|volume|vol|frame|index)[ _#-]*\d+")


def _find_subject(map_name: str, subjects: dict[str, str]) -> str | None:
    """Return the one subject whose ID is the map's name, or a part of it."""
    if subject_key(map_name) in subjects:
        return subjects[subject_key(map_name)]
    if _COUNTED_NAME.fullmatch(map_name):
        return None
    found = {subject_key(part) for part in re.split(r"[\s_./]", map_name)} & subjects.keys()
    return subjects[found.pop()] if len(found) == 1 else None


def _subjects_of_maps(image: ImageFile, listed: Sequence[str]) -> list[str]:
    """Go by the maps' names if they hold every ID, and otherwise by the order of the list."""
    subjects = {subject_key(subject): subject for subject in listed}
    named = [_find_subject(name, subjects) for name in image.map_names]
    if set(named) == set(listed):
        if named != list(listed):
            report(
                f"Took the subjects of {image.path} by its maps' names, not in the listed order."
            )
        return list(map(str, named))
    for name, subject in zip(image.map_names, listed, strict=True):
        if subjects.get(subject_key(name), subject) != subject:
            problem = f"{image.path} has a map named {name} where the list has {subject}."
            raise InputError(f"{problem} List this file's subjects, in the order of its maps.")
    return list(listed)


class MapStack:
    """The file stays open, so a compressed one is unpacked once if its maps are read in order."""

    def __init__(self, paths: Sequence[Path], subjects: Names) -> None:
        self.paths = tuple(paths)
        is_file = isinstance(subjects, str | os.PathLike)
        self.subject_list = user_path(str(subjects)) if is_file else None
        orders = []
        for image in self.images:
            listed = read_names(subjects, len(image.map_names), "subject", str(image.path))
            check_distinct(listed, self.subject_list or "the list of subjects")
            orders.append(_subjects_of_maps(image, listed))
        if orders[0] != orders[-1]:
            raise InputError(f"{listing(paths)} have their subjects in different orders. Sort one.")
        self.subjects = orders[0]

    def __getstate__(self) -> dict[str, object]:
        """Leave out the open files, which a copy opens again."""
        return {name: value for name, value in vars(self).items() if name != "images"}

    @cached_property
    def images(self) -> list[ImageFile]:
        return open_images(self.paths)

    def read(self, position: int) -> BrainMap:
        return join_hemispheres(self.images, [image.read(position) for image in self.images])
