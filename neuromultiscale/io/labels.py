"""Label images, and the names of their labels."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.io.images import join_hemispheres, open_images
from neuromultiscale.io.lookups import LabelNames, find_label_names
from neuromultiscale.io.reading import ImageFile
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.voxels import VoxelGrid

NOT_A_PARCEL = re.compile(r"(?i)\?\?\?|medial[ _.]?wall|(^|[ _.-])(background|unknown)$")
# These could name a parcel, but at label 0 they mean that there is none.
_NAME_OF_ZERO = re.compile(
    r"(?i)[\W_0]*|n/?a|bg|air|none|null|empty|void|outside.*|clear label|no[ _-]?label"
    r"|.*un(label+ed|classified|assigned|defined)"
)


class LabelFile(NamedTuple):
    keys: np.ndarray  # Each column of the space has one. Zero and below are unlabelled.
    space: Space
    names: LabelNames  # Every key above zero has one, as has any that is listed but unused.
    lookups: tuple[Path, ...] = ()  # These are other files that the names came from.


def _read_keys(image: ImageFile) -> np.ndarray:
    path = image.path
    if isinstance(image.space, Grayordinates | tuple):
        if not image.is_labels or isinstance(image.space, tuple):
            raise InputError(f"{path} holds no labels. A CIFTI atlas is a .dlabel.nii file.")
        if len(image.map_names) > 1:
            raise InputError(
                f"{path} holds several parcellations ({listing(image.map_names)}). Extract one "
                "with wb_command -cifti-merge OUT -cifti IN -column N."
            )
    if len(image.map_names) > 1:
        raise InputError(
            f"{path} holds {len(image.map_names):,} maps, and an atlas is one map of labels. For "
            "a probabilistic atlas, give its maximum-probability image."
        )
    values = image.read(0)
    if values.dtype.kind != "f":
        return values.astype(np.int32)
    values = np.nan_to_num(values)
    if np.abs(values - values.round()).max() > 1e-3:
        remedy = "If it was resampled, do that again with nearest-neighbour interpolation."
        raise InputError(f"{path} holds fractions, so it is not a label image. {remedy}")
    return values.round().astype(np.int32)


def _align_names(names: LabelNames, used: set[int], image: Path, lookup: Path | None) -> LabelNames:
    """Names count from 0 if a parcel's name is at 0, and the highest label is one past the last."""
    first = names.get(0, "")
    if not used or _NAME_OF_ZERO.fullmatch(first) or NOT_A_PARCEL.search(first):
        return names
    if max(used) == max(names) + 1 and all(key - 1 in names for key in used):
        report(
            f"The names in {lookup or image} count from 0, and the labels of {image.name} from 1, "
            f"so took label 1 for {first}, and so on."
        )
        return {key + 1: name for key, name in names.items()}
    if lookup is not None:
        raise InputError(
            f"{lookup} names label 0 {first!r}, and {image.name} does not show whether that is the "
            "background or its label 1. If it is the background, name it `background`. If the "
            "names count from 0, add 1 to each number."
        )
    report(f"Label 0 is never a parcel, though {image} names it {first!r}.")
    return names


def _name_keys(image: ImageFile, used: set[int]) -> tuple[LabelNames, Path | None]:
    """Return a name for each label that is used or listed, and any other file that gave them."""
    lookup = None
    names = image.label_names
    if image.path.suffix.lower() == ".annot" and _NAME_OF_ZERO.fullmatch(names.get(1, "")):
        names = names | {1: "background"}  # An annotation's first entry is its label 1.
    if isinstance(image.space, VoxelGrid):
        lookup, names = find_label_names(image.path, used, names)
    names = {key: name.strip() for key, name in names.items() if name.strip()}
    names = _align_names(names, used, image.path, lookup)
    unnamed = sorted(used - names.keys())
    if unnamed and (names or not isinstance(image.space, VoxelGrid)):
        count = counted(len(unnamed), "label")
        report(f"Numbered {count} with no name in {lookup or image.path}: {listing(unnamed)}.")
    names |= {key: str(key) for key in unnamed}
    return {key: name for key, name in sorted(names.items()) if key > 0}, lookup


def read_labels(paths: Sequence[Path], needs_names: bool = True) -> LabelFile:
    """Read one file, or two. Each numbers its own labels, so the right's go past the left's.

    An atlas that knows its parcels by their numbers needs no names, and none are sought for it.
    """
    images = open_images(paths)
    names: LabelNames = {}
    unused: LabelNames = {}
    halves = []
    lookups = []
    shift = 0
    for image in images:
        keys = _read_keys(image)
        used = set(np.unique(keys[keys > 0]).tolist())
        table = {key: image.label_names.get(key, str(key)) for key in sorted(used)}
        lookup = None
        if needs_names:
            table, lookup = _name_keys(image, used)
        names |= {key + shift: name for key, name in table.items() if key in used}
        unused |= {key + shift: name for key, name in table.items() if key not in used}
        halves.append(np.where(keys > 0, keys + shift, 0))
        lookups.append(lookup)
        shift = max(table, default=0)
    # Each hemisphere's table may list the labels of both.
    taken = set(names.values())
    empty = {name: key for key, name in unused.items() if name not in taken}
    names |= {key: name for name, key in empty.items()}
    keys, space = join_hemispheres(images, halves)
    assert not isinstance(space, tuple)
    return LabelFile(keys, space, names, tuple(filter(None, lookups)))
